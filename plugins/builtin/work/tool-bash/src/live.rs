//! Shows the end of a running command's output in its card.

use std::time::Duration;
use tenon_harness::prelude::*;
use tenon_harness::shell::ShellEvent;
use tenon_harness::unfinished::CallProgress;
use tenon_sdk::tokio::time::{Instant, timeout_at};

/// The longest that output goes unshown. A command that is over sooner costs no event.
const DELAY: Duration = Duration::from_millis(150);
const SHOWN_BYTES: usize = 16 << 10;

pub struct LiveCard<'a> {
    ctx: &'a Context,
    credentials: &'a Optional<Credentials>,
    call: &'a ToolCall,
    card: Card,
    /// Both streams, as they came.
    tail: String,
    is_cut: bool,
    /// When to show `tail`, if it has changed.
    due: Option<Instant>,
}

impl<'a> LiveCard<'a> {
    pub fn new(ctx: &'a Context, credentials: &'a Optional<Credentials>, call: &'a ToolCall, card: Card) -> Self {
        Self { ctx, credentials, call, card, tail: String::new(), is_cut: false, due: None }
    }

    /// The command's next event. Output that falls due during the wait is shown on time.
    pub async fn next(&mut self, events: &mut Stream<ShellEvent>) -> Result<Option<ShellEvent>> {
        while let Some(due) = self.due {
            if Instant::now() >= due {
                self.due = None;
                self.show().unwrap_or_else(|error| warn!("{error:#}"));
            } else if let Ok(event) = timeout_at(due, events.try_next()).await {
                return event;
            }
        }
        events.try_next().await
    }

    pub fn push(&mut self, text: &str) {
        self.tail.push_str(text);
        if self.tail.len() > 2 * SHOWN_BYTES {
            let start = self.tail.ceil_char_boundary(self.tail.len() - SHOWN_BYTES);
            // A cut within a line could leave half of a key, which is no longer known for one.
            let rest_of_line = self.tail[start..].trim_end().find('\n').map_or(0, |end| end + 1);
            self.tail.drain(..start + rest_of_line);
            self.is_cut = true;
        }
        self.due.get_or_insert_with(|| Instant::now() + DELAY);
    }

    fn show(&self) -> Result<()> {
        let Some(agent) = &self.call.agent else { return Ok(()) };
        let mut card = self.card.clone();
        if let Card::Terminal { output, .. } = &mut card {
            let redacted = self.credentials.get().map(|keys| keys.redact(&self.tail)).transpose()?.flatten();
            let ellipsis = if self.is_cut { "…\n" } else { "" };
            *output = Some(format!("{ellipsis}{}", redacted.as_ref().unwrap_or(&self.tail)));
        }
        let progress = CallProgress { session: agent.session.clone(), call_id: self.call.id.clone(), card };
        Agent::view(Some(agent), self.ctx)?.emit(&progress)
    }
}
