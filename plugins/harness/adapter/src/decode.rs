//! A reply's bytes as chunks, with allowances for what gateways get wrong.

use crate::failure;
use std::collections::VecDeque;
use tenon_harness::llm::{Chunk, Failure, Finish};
use tenon_harness::prelude::*;
use tenon_http::{EventReader, excerpt};

/// How much of a body without events is kept, to make sense of it.
const MAX_PLAIN_BODY: usize = 1 << 20;

/// Reads the events of one reply.
pub trait Events: Send + 'static {
    /// Adds the chunks of an event, or of the whole reply of a server that does not stream. Says if it was the last.
    fn read(&mut self, event: &Value, chunks: &mut VecDeque<Chunk>) -> bool;
    /// Why the reply ended, once the server has said.
    fn ending(&self) -> Option<Result<Finish, Failure>>;
    /// Adds the chunks that were held back until the end.
    fn close(&mut self, _chunks: &mut VecDeque<Chunk>) {}
    /// What finds the events in the body. By default they are server-sent events.
    fn reader(&self) -> EventReader {
        EventReader::default()
    }
}

/// Turns bytes, however they are split, into chunks, of which only the last is `Finish` or `Failed`.
pub struct Decoder {
    /// The chunks that have not been taken.
    pub ready: VecDeque<Chunk>,
    pub(crate) has_ended: bool,
    events: Box<dyn Events>,
    reader: EventReader,
    has_events: bool,
    plain_body: Vec<u8>,
    has_output: bool,
}

impl Decoder {
    /// One for a reply that has not begun.
    pub fn new(events: impl Events) -> Self {
        let reader = events.reader();
        let (ready, plain_body) = Default::default();
        let (has_ended, has_events, has_output) = Default::default();
        Self { ready, has_ended, events: Box::new(events), reader, has_events, plain_body, has_output }
    }

    /// More of the body has come.
    pub fn push(&mut self, bytes: &[u8]) {
        match self.reader.push(bytes) {
            Ok(events) => events.iter().for_each(|event| self.event(event)),
            Err(error) => self.fail(Failure::new("BAD_RESPONSE", error)),
        }
        if !self.has_events && self.plain_body.len() < MAX_PLAIN_BODY {
            self.plain_body.extend_from_slice(bytes);
        }
    }

    /// The body has ended. Without a last event, only a reason for ending shows that nothing is missing.
    pub fn close(&mut self) {
        let is_whole = |event: &String| event.trim() == "[DONE]" || serde_json::from_str::<Value>(event).is_ok();
        if let Some(event) = self.reader.finish().filter(is_whole) {
            self.event(&event);
        }
        let body = String::from_utf8_lossy(&self.plain_body).trim_start_matches('\u{feff}').trim().to_owned();
        if !self.has_events && body.starts_with('{') {
            self.event(&body);
        }
        if self.events.ending().is_some() {
            self.finish();
        } else if self.has_events || body.is_empty() || [":", "data", "event"].iter().any(|it| body.starts_with(it)) {
            self.fail(Failure::new("STREAM_CLOSED", "the server closed the reply before it was complete"));
        } else {
            let cause = format!("the server sent {} and no event stream; check the base URL", excerpt(&body));
            self.fail(Failure::new("BAD_RESPONSE", cause));
        }
    }

    pub(crate) fn fail(&mut self, failure: Failure) {
        self.end(Chunk::Failed(failure));
    }

    fn end(&mut self, last: Chunk) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.ready.push_back(last);
        }
    }

    fn finish(&mut self) {
        if self.has_ended {
            return;
        }
        self.events.close(&mut self.ready);
        match self.events.ending().unwrap_or(Ok(Finish::Stop)) {
            Ok(Finish::Stop) if !self.has_output => {
                self.fail(Failure::new("EMPTY_RESPONSE", "the reply has neither text nor a tool call"))
            }
            ending => self.end(ending.map_or_else(Chunk::Failed, Chunk::Finish)),
        }
    }

    fn event(&mut self, data: &str) {
        self.has_events = true;
        let event: Value = match data.trim() {
            _ if self.has_ended => return,
            "" => return,
            "[DONE]" => return self.finish(),
            json => match serde_json::from_str(json) {
                Ok(event) => event,
                Err(error) => return self.fail(Failure::new("TRANSPORT", format!("an event is not JSON: {error}"))),
            },
        };
        if !event["error"].is_null() || event["object"] == "error" || event["type"] == "error" {
            return self.fail(failure::classify(None, data));
        }
        let old = self.ready.len();
        let is_last = self.events.read(&event, &mut self.ready);
        self.has_output |=
            self.ready.range(old..).any(|chunk| matches!(chunk, Chunk::Text(_) | Chunk::ToolCall { .. }));
        if is_last {
            self.finish();
        }
    }
}
