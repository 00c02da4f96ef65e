//! Replies in each provider's protocol, with all that it wants back.

use crate::server::strict::{signature, thinking_signature};
use crate::server::{Request, event};
use serde_json::{Value, json};

pub const THOUGHT: &str = "A greeting is due.";

fn stream(request: Request, events: &[Value]) -> Request {
    request.ok(&String::from_iter(events.iter().map(|event| format!("data: {event}\n\n"))))
}

/// Anthropic's `blocks` as the reply to `request`, with their signatures.
pub fn signed(request: &Value, blocks: &[Value]) -> Vec<Value> {
    let mut blocks = blocks.to_vec();
    for place in 0..blocks.len() {
        let thinking = blocks[place]["thinking"].as_str().unwrap_or_default();
        let signature = thinking_signature(request, &blocks[..place], thinking);
        match blocks[place]["type"].as_str().unwrap() {
            "thinking" => blocks[place]["signature"] = signature.into(),
            "redacted_thinking" => blocks[place]["data"] = signature.into(),
            _ => {}
        }
    }
    blocks
}

pub fn blocks(request: Request, blocks: &[Value]) -> Request {
    blocks_ending(request, blocks, "end_turn")
}

/// Streams whole blocks, as Anthropic's protocol allows.
pub fn blocks_ending(request: Request, blocks: &[Value], reason: &str) -> Request {
    let mut events = Vec::new();
    for (index, block) in signed(&request.json(), blocks).iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}}));
    events.push(json!({"type": "message_stop"}));
    stream(request, &events)
}

/// OpenAI's reasoning that leads to the item `next`.
pub fn reasoning(request: &Request, next: &str) -> Value {
    let encrypted = signature(&(request.json()["model"].as_str().unwrap(), next));
    let summary = [json!({"type": "summary_text", "text": THOUGHT})];
    json!({"type": "reasoning", "id": format!("rs_{next}"), "summary": summary, "encrypted_content": encrypted})
}

pub fn output_message(id: &str, text: &str, phase: &str) -> Value {
    let content = [json!({"type": "output_text", "text": text, "annotations": []})];
    json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "phase": phase, "content": content})
}

pub fn function_call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"type": "function_call", "id": id, "call_id": format!("call_{id}"), "name": name, "arguments": arguments})
}

/// Streams the items of the Responses API, and ends with `status`.
pub fn items(request: Request, items: &[Value], status: &str) -> Request {
    let mut events = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let (kind, delta) = match item["type"].as_str().unwrap() {
            "reasoning" => ("reasoning_summary_text", &item["summary"][0]["text"]),
            "message" => ("output_text", &item["content"][0]["text"]),
            _ => ("function_call_arguments", &item["arguments"]),
        };
        let opening = json!({"type": item["type"], "id": item["id"], "call_id": item["call_id"], "name": item["name"]});
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": opening}));
        events.push(json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": delta}));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    events.push(json!({"type": format!("response.{status}"), "response": {"output": items, "error": null}}));
    stream(request, &events)
}

/// Ollama's reply.
pub fn lines(request: Request, message: Value) -> Request {
    request.ok(&format!("{}\n{}\n", json!({"message": message, "done": false}), json!({"done": true})))
}

pub fn say(provider: &str, request: Request, text: &str) -> Request {
    match provider {
        "anthropic" => blocks(request, &[json!({"type": "text", "text": text})]),
        "openai" => items(request, &[output_message("msg_1", text, "final_answer")], "completed"),
        "ollama" => lines(request, json!({"content": text})),
        _ => request.say(text),
    }
}

/// Thinks and makes one call. It gives the request, and something that has to come back in the next.
pub fn call(provider: &str, request: Request, name: &str, arguments: &Value) -> (Request, String) {
    let (id, written) = (signature(&request.body), arguments.to_string());
    let mut call = json!({"index": 0, "id": id, "function": {"name": name, "arguments": written}});
    let last = |call: &Value| event(json!({"tool_calls": [call]}), Some("tool_calls"));
    match provider {
        "anthropic" => {
            let thinking = json!({"type": "thinking", "thinking": THOUGHT});
            let tool_use = json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": arguments});
            let seal = thinking_signature(&request.json(), &[], THOUGHT);
            (blocks(request, &[thinking, tool_use]), seal)
        }
        "openai" => {
            let reasoning = reasoning(&request, &id);
            let seal = reasoning["encrypted_content"].to_string();
            (items(request, &[reasoning, function_call(&id, name, &written)], "completed"), seal)
        }
        "gemini" => {
            call["extra_content"] = json!({"google": {"thought_signature": signature(&written)}});
            (request.ok(&last(&call)), signature(&written))
        }
        "openrouter" => {
            let (start, rest) = THOUGHT.split_at(4);
            let piece = |key: &str, value: &str| {
                let detail = json!({"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1", key: value});
                event(json!({"reasoning_details": [detail]}), None)
            };
            let pieces = [piece("text", start), piece("text", rest), piece("signature", &signature(&THOUGHT))];
            (request.ok(&(pieces.concat() + &last(&call))), signature(&THOUGHT))
        }
        "ollama" => {
            let calls = [json!({"function": {"name": name, "arguments": arguments}})];
            (lines(request, json!({"thinking": THOUGHT, "tool_calls": calls})), THOUGHT.into())
        }
        _ => (request.ok(&(event(json!({"reasoning_content": THOUGHT}), None) + &last(&call))), THOUGHT.into()),
    }
}
