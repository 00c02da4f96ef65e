//! A reply's events as chunks.

use crate::items;
use std::collections::{HashSet, VecDeque};
use tenon_adapter::json::text;
use tenon_adapter::seal::Digest;
use tenon_adapter::{Events, failure};
use tenon_harness::llm::{Chunk, Failure, Finish, Usage};
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;

/// Reads one reply of the Responses protocol.
#[derive(Default)]
pub struct Output {
    model: Digest,
    /// The open items whose content has come in deltas. That of any other comes with its end.
    streamed: HashSet<usize>,
    has_finished_an_item: bool,
    ending: Option<Result<Finish, Failure>>,
}

fn call(index: usize, item: &Value, arguments: &str) -> Chunk {
    let [id, name] = ["call_id", "name"].map(|key| text(&item[key]).unwrap_or_default().into());
    Chunk::ToolCall { index, part: RequestedCall { id, name, arguments: arguments.into() } }
}

fn joined(parts: &Value, separator: &str) -> Option<String> {
    let parts = parts.as_array()?.iter().filter_map(|part| text(&part["text"]).or(text(&part["refusal"])));
    Some(Vec::from_iter(parts).join(separator)).filter(|all| !all.is_empty())
}

fn usage(usage: &Value) -> Usage {
    let count = |pointer: &str| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let cache_read_tokens = count("/input_tokens_details/cached_tokens");
    let cache_write_tokens = count("/input_tokens_details/cache_write_tokens");
    Usage {
        input_tokens: count("/input_tokens").saturating_sub(cache_read_tokens).saturating_sub(cache_write_tokens),
        output_tokens: count("/output_tokens"),
        cache_read_tokens,
        cache_write_tokens,
        reasoning_tokens: count("/output_tokens_details/reasoning_tokens"),
    }
}

impl Output {
    pub(crate) fn from_model(model: Digest) -> Self {
        Self { model, ..Self::default() }
    }

    fn delta(&mut self, index: usize, kind: &str, delta: &str) -> Option<Chunk> {
        let chunk = match kind {
            "response.output_text.delta" | "response.refusal.delta" => Chunk::Text(delta.into()),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => Chunk::Reasoning(delta.into()),
            "response.function_call_arguments.delta" => call(index, &Value::Null, delta),
            _ => return None,
        };
        self.streamed.insert(index);
        Some(chunk)
    }

    fn finish_item(&mut self, index: usize, item: &Value, chunks: &mut VecDeque<Chunk>) {
        self.has_finished_an_item = true;
        let was_streamed = self.streamed.remove(&index);
        chunks.extend(match item["type"].as_str().unwrap_or_default() {
            "function_call" if was_streamed => Some(call(index, item, "")),
            "function_call" => Some(call(index, item, text(&item["arguments"]).unwrap_or_default())),
            _ if was_streamed => None,
            "message" => joined(&item["content"], "").map(Chunk::Text),
            "reasoning" => joined(&item["summary"], "\n\n").or(joined(&item["content"], "")).map(Chunk::Reasoning),
            _ => None,
        });
        chunks.extend(items::seal(self.model, item).map(Chunk::Signature));
    }

    fn conclude(&mut self, status: &str, response: &Value, chunks: &mut VecDeque<Chunk>) {
        if !self.has_finished_an_item {
            for (index, item) in response["output"].as_array().into_iter().flatten().enumerate() {
                self.finish_item(index, item, chunks);
            }
        }
        chunks.extend(response["usage"].is_object().then(|| Chunk::Usage(usage(&response["usage"]))));
        self.ending = Some(match status {
            "completed" => Ok(Finish::Stop),
            "incomplete" if response["incomplete_details"]["reason"] == "content_filter" => {
                Err(Failure::new("CONTENT_FILTER", "the provider's content filter stopped the reply"))
            }
            "incomplete" => Ok(Finish::MaxTokens),
            _ => Err(failure::classify(None, &json!({"error": response["error"]}).to_string())),
        });
    }
}

impl Events for Output {
    fn read(&mut self, event: &Value, chunks: &mut VecDeque<Chunk>) -> bool {
        let index = event["output_index"].as_u64().unwrap_or(0) as usize;
        match event["type"].as_str().unwrap_or_default() {
            "response.output_item.added" if event["item"]["type"] == "function_call" => {
                chunks.push_back(call(index, &event["item"], ""));
            }
            "response.reasoning_summary_part.added" if self.streamed.contains(&index) => {
                chunks.push_back(Chunk::Reasoning("\n\n".into()));
            }
            "response.output_item.done" => self.finish_item(index, &event["item"], chunks),
            "response.completed" => self.conclude("completed", &event["response"], chunks),
            "response.incomplete" => self.conclude("incomplete", &event["response"], chunks),
            "response.failed" => self.conclude("failed", &event["response"], chunks),
            // The whole reply, from a server that does not stream.
            _ if event["object"] == "response" => {
                self.conclude(text(&event["status"]).unwrap_or_default(), event, chunks)
            }
            kind => chunks.extend(text(&event["delta"]).and_then(|delta| self.delta(index, kind, delta))),
        }
        self.ending.is_some()
    }

    fn ending(&self) -> Option<Result<Finish, Failure>> {
        self.ending.clone()
    }
}
