//! A reply's lines as chunks.

use std::collections::VecDeque;
use tenon_adapter::Events;
use tenon_adapter::json::text;
use tenon_harness::llm::{Chunk, Failure, Finish, Usage};
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_http::EventReader;

/// Reads one reply of Ollama's chat protocol.
#[derive(Default)]
pub struct Lines {
    calls: usize,
    finish: Option<Finish>,
}

impl Events for Lines {
    fn read(&mut self, event: &Value, chunks: &mut VecDeque<Chunk>) -> bool {
        let message = &event["message"];
        chunks.extend(text(&message["thinking"]).map(|thinking| Chunk::Reasoning(thinking.into())));
        chunks.extend(text(&message["content"]).map(|content| Chunk::Text(content.into())));
        // Each call comes whole.
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            let arguments = &call["function"]["arguments"];
            let part = RequestedCall {
                id: text(&call["id"]).unwrap_or_default().into(),
                name: text(&call["function"]["name"]).unwrap_or_default().into(),
                arguments: if arguments.is_null() { String::new() } else { arguments.to_string() },
            };
            chunks.push_back(Chunk::ToolCall { index: self.calls, part });
            self.calls += 1;
        }
        if event["done"] == true {
            let [input_tokens, output_tokens] =
                ["prompt_eval_count", "eval_count"].map(|key| event[key].as_u64().unwrap_or(0));
            chunks.push_back(Chunk::Usage(Usage { input_tokens, output_tokens, ..Usage::default() }));
            self.finish = Some(if event["done_reason"] == "length" { Finish::MaxTokens } else { Finish::Stop });
        }
        self.finish.is_some()
    }

    fn ending(&self) -> Option<Result<Finish, Failure>> {
        self.finish.map(Ok)
    }

    fn reader(&self) -> EventReader {
        EventReader::of_json_lines()
    }
}
