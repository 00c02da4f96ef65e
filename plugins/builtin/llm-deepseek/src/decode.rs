//! A reply's bytes as chunks, with allowances for what gateways get wrong.

use crate::failure;
use std::collections::VecDeque;
use tenon_harness::llm::{Chunk, Failure, Finish, Usage};
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_http::{EventReader, excerpt};

/// How much of a body without events is kept, to make sense of it.
const MAX_PLAIN_BODY: usize = 1 << 20;

#[derive(Default)]
pub struct Decoder {
    pub ready: VecDeque<Chunk>,
    /// Whether the last chunk has been made.
    pub has_ended: bool,
    reader: EventReader,
    has_events: bool,
    plain_body: Vec<u8>,
    has_output: bool,
    /// The server's index and id of each call so far.
    calls: Vec<(Option<u64>, String)>,
    finish_reason: Option<String>,
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) {
        if !self.has_events && self.plain_body.len() < MAX_PLAIN_BODY {
            self.plain_body.extend_from_slice(bytes);
        }
        match self.reader.push(bytes) {
            Ok(events) => events.iter().for_each(|event| self.event(event)),
            Err(error) => self.fail(Failure::new("BAD_RESPONSE", error)),
        }
    }

    /// The body has ended. Without `[DONE]`, only a finish reason shows that nothing is missing.
    pub fn close(&mut self) {
        let is_whole = |event: &String| event.trim() == "[DONE]" || serde_json::from_str::<Value>(event).is_ok();
        if let Some(event) = self.reader.finish().filter(is_whole) {
            self.event(&event);
        }
        let body = String::from_utf8_lossy(&self.plain_body).trim().to_owned();
        if !self.has_events && body.starts_with('{') {
            self.event(&body);
        }
        if self.finish_reason.is_some() {
            self.finish();
        } else if self.has_events || body.is_empty() || body.starts_with(':') || body.starts_with("data") {
            self.fail(Failure::new("STREAM_CLOSED", "the server closed the reply before it was complete"));
        } else {
            let cause = format!("the server sent {} and no event stream; check the base URL", excerpt(&body));
            self.fail(Failure::new("BAD_RESPONSE", cause));
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        self.end(Chunk::Failed(failure));
    }

    fn end(&mut self, last: Chunk) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.ready.push_back(last);
        }
    }

    fn finish(&mut self) {
        let failed = |code, cause| Chunk::Failed(Failure::new(code, cause));
        self.end(match self.finish_reason.as_deref() {
            Some("length") => Chunk::Finish(Finish::MaxTokens),
            Some("content_filter") => failed("CONTENT_FILTER", "the provider's content filter stopped the reply"),
            Some("insufficient_system_resource") => failed("INSUFFICIENT_SYSTEM_RESOURCE", "the server is overloaded"),
            Some("error") => failed("SERVER", "the server ended the reply with an error"),
            _ if !self.has_output => failed("EMPTY_RESPONSE", "the reply has neither text nor a tool call"),
            _ => Chunk::Finish(Finish::Stop),
        });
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
        if !event["error"].is_null() {
            return self.fail(failure::classify(None, data));
        }
        let choice = &event["choices"][0];
        // A server that ignores `stream` sends the whole message in the same shape.
        let delta = if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] };
        if let Some(reasoning) = text(&delta["reasoning_content"]).or(text(&delta["reasoning"])) {
            self.ready.push_back(Chunk::Reasoning(reasoning.into()));
        }
        if let Some(content) = text(&delta["content"]).or(text(&delta["refusal"])) {
            self.has_output = true;
            self.ready.push_back(Chunk::Text(content.into()));
        }
        delta["tool_calls"].as_array().into_iter().flatten().for_each(|fragment| self.call(fragment));
        if let Some(reason) = text(&choice["finish_reason"]) {
            self.finish_reason = Some(reason.into());
        }
        if event["usage"].is_object() {
            self.ready.push_back(Chunk::Usage(usage(&event["usage"])));
        }
    }

    /// A fragment goes on with the last call of its index, unless it brings another id.
    fn call(&mut self, fragment: &Value) {
        let (given, id) = (fragment["index"].as_u64(), text(&fragment["id"]).unwrap_or_default());
        let continues = |(index, known): &(Option<u64>, String)| {
            (given.is_none() || *index == given) && (id.is_empty() || known.is_empty() || known == id)
        };
        let index = self.calls.iter().rposition(continues).unwrap_or_else(|| {
            self.calls.push((given, String::new()));
            self.calls.len() - 1
        });
        if !id.is_empty() {
            self.calls[index].1 = id.into();
        }
        let arguments = match &fragment["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let name = text(&fragment["function"]["name"]).unwrap_or_default().into();
        self.has_output = true;
        self.ready.push_back(Chunk::ToolCall { index, part: RequestedCall { id: id.into(), name, arguments } });
    }
}

fn usage(usage: &Value) -> Usage {
    let cached = usage["prompt_cache_hit_tokens"].as_u64().or(usage["prompt_tokens_details"]["cached_tokens"].as_u64());
    Usage {
        input_tokens: usage["prompt_tokens"].as_u64().unwrap_or(0).saturating_sub(cached.unwrap_or(0)),
        output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0),
        cache_read_tokens: cached.unwrap_or(0),
        cache_write_tokens: 0,
        reasoning_tokens: usage["completion_tokens_details"]["reasoning_tokens"].as_u64().unwrap_or(0),
    }
}

#[cfg(test)]
mod tests;
