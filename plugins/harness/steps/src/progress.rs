//! Reports a slow reply as it grows, so that a crash loses only its last moment.

use std::time::Duration;
use tenon_harness::llm::Chunk;
use tenon_harness::prelude::*;
use tenon_harness::unfinished::ReplyProgress;
use tenon_sdk::tokio::time::{Instant, timeout_at};

/// The longest that a piece of text goes unreported.
const DELAY: Duration = Duration::from_millis(500);

pub struct Reporter<'a> {
    events: &'a Context,
    unreported: ReplyProgress,
    /// When to report it, unless it is empty.
    due: Option<Instant>,
}

impl<'a> Reporter<'a> {
    pub fn new(events: &'a Context, session: &str) -> Self {
        let unreported = ReplyProgress { session: session.into(), first: true, ..ReplyProgress::default() };
        Self { events, unreported, due: None }
    }

    /// The next chunk. A report that falls due during the wait is made on time.
    pub async fn next(&mut self, chunks: &mut Stream<Chunk>) -> Result<Option<Chunk>> {
        let chunk = loop {
            let Some(due) = self.due else { break chunks.try_next().await? };
            if Instant::now() >= due {
                self.report();
            } else if let Ok(chunk) = timeout_at(due, chunks.try_next()).await {
                break chunk?;
            }
        };
        match &chunk {
            Some(Chunk::Text(more)) => self.unreported.text.push_str(more),
            Some(Chunk::Reasoning(more)) => self.unreported.reasoning.push_str(more),
            _ => return Ok(chunk),
        }
        self.due.get_or_insert_with(|| Instant::now() + DELAY);
        Ok(chunk)
    }

    fn report(&mut self) {
        if let Err(error) = self.events.emit(&self.unreported) {
            warn!("{error:#}");
        }
        self.unreported.first = false;
        self.unreported.reasoning.clear();
        self.unreported.text.clear();
        self.due = None;
    }
}
