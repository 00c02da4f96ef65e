//! The first stage, which needs no model: long tool results lose their middle.

use tenon_harness::message::{Block, Role};
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, ToolAnswered};
use tenon_harness::session::Visible;

const LONG: usize = 8192;
const HEAD: usize = 4096;
const TAIL: usize = 1024;

/// With `spare_unseen`, the results that the model has yet to see stay whole.
pub fn results(sessions: &Sessions, session: &str, spare_unseen: bool) -> Result<()> {
    let mut messages = sessions.history(session, 0, u64::MAX)?.messages;
    if spare_unseen {
        messages.truncate(messages.iter().rposition(|visible| visible.message.role == Role::Assistant).unwrap_or(0));
    }
    for Visible { seq, message } in messages {
        if let [Block::ToolResult { call_id, text, is_error }] = &message.content[..]
            && let Some(text) = shortened(text)
        {
            let error = is_error.then(|| "SHORTENED".into());
            let result = ToolAnswered { call_id: call_id.clone(), text, error, parent: None, meta: None, card: None };
            sessions.append(session, vec![Draft { replaces: Some([seq, seq]), ..Draft::of(&result)? }])?;
        }
    }
    Ok(())
}

fn shortened(text: &str) -> Option<String> {
    let length = Some(text.chars().count()).filter(|length| *length > LONG)?;
    let (head, tail) = (text.char_indices().nth(HEAD)?.0, text.char_indices().nth_back(TAIL - 1)?.0);
    Some(format!(
        "{}\n[{} characters were left out to save room]\n{}",
        &text[..head],
        length - HEAD - TAIL,
        &text[tail..]
    ))
}
