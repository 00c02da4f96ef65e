//! A reply's events as chunks, with allowances for what gateways get wrong.

use super::kept::Kept;
use crate::json::{is_object, text};
use crate::seal::Digest;
use crate::{Events, MAX_HELD};
use std::collections::VecDeque;
use tenon_harness::llm::{Chunk, Failure, Finish, Usage};
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;

/// Reads one reply of the chat completions protocol.
#[derive(Default)]
pub struct Deltas {
    /// The server's index and id of each call so far.
    calls: Vec<(Option<u64>, String)>,
    /// Whether the last fragment was a whole call without an id.
    last_was_whole: bool,
    finish_reason: Option<String>,
    model: Digest,
    kept: Kept,
}

impl Events for Deltas {
    fn read(&mut self, event: &Value, chunks: &mut VecDeque<Chunk>) -> bool {
        let choice = &event["choices"][0];
        // A server that ignores `stream` sends the whole message in the same shape.
        let delta = if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] };
        let either = |one: &str, other: &str| text(&delta[one]).or(text(&delta[other])).map(String::from);
        let detailed = self.kept.read_message(delta);
        chunks.extend(either("reasoning_content", "reasoning").or(detailed).map(Chunk::Reasoning));
        chunks.extend(either("content", "refusal").map(Chunk::Text));
        chunks.extend(delta["tool_calls"].as_array().into_iter().flatten().map(|fragment| self.call(fragment)));
        if let Some(reason) = text(&choice["finish_reason"]) {
            self.finish_reason = Some(reason.into());
        }
        chunks.extend(event["usage"].is_object().then(|| Chunk::Usage(usage(&event["usage"]))));
        if self.kept.size() > MAX_HELD {
            self.close(chunks);
        }
        false
    }

    fn close(&mut self, chunks: &mut VecDeque<Chunk>) {
        chunks.extend(std::mem::take(&mut self.kept).seal(self.model).map(Chunk::Signature));
    }

    fn ending(&self) -> Option<Result<Finish, Failure>> {
        let failed = |code, cause| Err(Failure::new(code, cause));
        Some(match self.finish_reason.as_deref()? {
            "length" | "model_length" => Ok(Finish::MaxTokens),
            "content_filter" => failed("CONTENT_FILTER", "the provider's content filter stopped the reply"),
            "insufficient_system_resource" => failed("INSUFFICIENT_SYSTEM_RESOURCE", "the server is overloaded"),
            "aborted" | "abort" | "error" | "network_error" => failed("SERVER", "the server broke off the reply"),
            _ => Ok(Finish::Stop),
        })
    }
}

impl Deltas {
    pub(super) fn from_model(model: Digest) -> Self {
        Self { model, ..Self::default() }
    }

    /// A fragment goes on with the last call of its index, unless it brings another id or both are whole calls.
    fn call(&mut self, fragment: &Value) -> Chunk {
        let (given, id) = (fragment["index"].as_u64(), text(&fragment["id"]).unwrap_or_default());
        let name = text(&fragment["function"]["name"]).unwrap_or_default();
        let arguments = match &fragment["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let is_whole = id.is_empty() && !name.is_empty() && is_object(&arguments);
        let is_another = std::mem::replace(&mut self.last_was_whole, is_whole) && is_whole;
        let continues = |(index, known): &(Option<u64>, String)| {
            (given.is_none() || *index == given) && (id.is_empty() || known.is_empty() || known == id)
        };
        let index = self.calls.iter().rposition(continues).filter(|_| !is_another).unwrap_or_else(|| {
            self.calls.push((given, String::new()));
            self.calls.len() - 1
        });
        if !id.is_empty() {
            self.calls[index].1 = id.into();
        }
        self.kept.read_call(index, fragment);
        Chunk::ToolCall { index, part: RequestedCall { id: id.into(), name: name.into(), arguments } }
    }
}

fn usage(usage: &Value) -> Usage {
    let cached = usage["prompt_cache_hit_tokens"].as_u64().or(usage["prompt_tokens_details"]["cached_tokens"].as_u64());
    let prompt = usage["prompt_tokens"].as_u64().unwrap_or(0);
    // Gemini counts thinking only in the total.
    let rest = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(prompt);
    Usage {
        input_tokens: prompt.saturating_sub(cached.unwrap_or(0)),
        output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0).max(rest),
        cache_read_tokens: cached.unwrap_or(0),
        cache_write_tokens: 0,
        reasoning_tokens: usage["completion_tokens_details"]["reasoning_tokens"].as_u64().unwrap_or(0),
    }
}
