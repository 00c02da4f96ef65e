//! The first stage, which needs no model: long tool results lose their middle.

use tenon_harness::message::Block;
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, ToolAnswered};
use tenon_harness::session::Visible;

const LONG: usize = 8192;
const HEAD: usize = 4096;
const TAIL: usize = 1024;

pub fn results(sessions: &Sessions, session: &str) -> Result<()> {
    for Visible { seq, message } in sessions.history(session, 0, u64::MAX)?.messages {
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
