//! A reply's events as chunks.

use crate::thinking;
use std::collections::VecDeque;
use tenon_adapter::Events;
use tenon_adapter::json::text;
use tenon_adapter::seal::Digest;
use tenon_harness::llm::{Chunk, Failure, Finish, Usage};
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;

/// Reads one reply of the Messages protocol.
#[derive(Default)]
pub struct Blocks {
    request: Digest,
    /// The open block's type, and its signature so far.
    kind: String,
    signature: String,
    usage: Usage,
    stop_reason: Option<String>,
}

impl Blocks {
    pub(crate) fn behind(request: Digest) -> Self {
        Self { request, ..Self::default() }
    }

    fn start(&mut self, index: usize, block: &Value, chunks: &mut VecDeque<Chunk>) {
        self.kind = text(&block["type"]).unwrap_or_default().into();
        if self.kind == "tool_use" {
            let [id, name] = ["id", "name"].map(|key| text(&block[key]).unwrap_or_default().into());
            // While streaming, the input is an empty stand-in.
            let input = block["input"].as_object().filter(|input| !input.is_empty());
            let arguments = input.map(|_| block["input"].to_string()).unwrap_or_default();
            chunks.push_back(Chunk::ToolCall { index, part: RequestedCall { id, name, arguments } });
        }
        self.more(index, block, chunks);
    }

    /// A block's start and its deltas name their fields alike.
    fn more(&mut self, index: usize, fields: &Value, chunks: &mut VecDeque<Chunk>) {
        let field = |key: &str| text(&fields[key]).map(String::from);
        chunks.extend(field("thinking").map(Chunk::Reasoning));
        chunks.extend(field("text").map(Chunk::Text));
        self.signature.extend(field("signature").or(field("data")));
        // The server's own tools have input too, and are not ours to run.
        if let Some(arguments) = field("partial_json").filter(|_| self.kind == "tool_use") {
            chunks.push_back(Chunk::ToolCall { index, part: RequestedCall { arguments, ..RequestedCall::default() } });
        }
    }

    fn stop(&mut self, index: usize, chunks: &mut VecDeque<Chunk>) {
        let signature = std::mem::take(&mut self.signature);
        if self.kind.ends_with("thinking") && !signature.is_empty() {
            chunks.push_back(Chunk::Signature(thinking::seal(self.request, &self.kind, index, &signature)));
        }
    }

    /// Counts are totals so far, and an event may leave some out.
    fn count(&mut self, usage: &Value, chunks: &mut VecDeque<Chunk>) {
        let Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, .. } = &mut self.usage;
        for (count, key) in [
            (input_tokens, "input_tokens"),
            (output_tokens, "output_tokens"),
            (cache_read_tokens, "cache_read_input_tokens"),
            (cache_write_tokens, "cache_creation_input_tokens"),
        ] {
            *count = usage[key].as_u64().unwrap_or(*count);
        }
        chunks.extend(usage.is_object().then_some(Chunk::Usage(self.usage)));
    }

    fn conclude(&mut self, reason: &Value, usage: &Value, chunks: &mut VecDeque<Chunk>) {
        self.stop_reason = text(reason).map(String::from).or(self.stop_reason.take());
        self.count(usage, chunks);
    }
}

impl Events for Blocks {
    fn read(&mut self, event: &Value, chunks: &mut VecDeque<Chunk>) -> bool {
        let index = event["index"].as_u64().unwrap_or(0) as usize;
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.count(&event["message"]["usage"], chunks),
            "content_block_start" => self.start(index, &event["content_block"], chunks),
            "content_block_delta" => self.more(index, &event["delta"], chunks),
            "content_block_stop" => self.stop(index, chunks),
            "message_delta" => self.conclude(&event["delta"]["stop_reason"], &event["usage"], chunks),
            "message_stop" => return true,
            "message" => {
                for (index, block) in event["content"].as_array().into_iter().flatten().enumerate() {
                    self.start(index, block, chunks);
                    self.stop(index, chunks);
                }
                self.conclude(&event["stop_reason"], &event["usage"], chunks);
            }
            _ => {}
        }
        false
    }

    fn ending(&self) -> Option<Result<Finish, Failure>> {
        Some(match self.stop_reason.as_deref()? {
            "max_tokens" => Ok(Finish::MaxTokens),
            "refusal" => Err(Failure::new("CONTENT_FILTER", "the model refused to go on")),
            "model_context_window_exceeded" => {
                Err(Failure::new("CONTEXT_WINDOW_EXCEEDED", "the reply did not fit in the model's context window"))
            }
            _ => Ok(Finish::Stop),
        })
    }
}
