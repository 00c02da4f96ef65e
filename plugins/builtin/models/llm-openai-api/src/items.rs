//! A reply's items, from the server into the log and back.
//!
//! Each item leaves a seal with what its block does not have. The server wants reasoning to be followed by the item that
//! it led to, and that item to have its reasoning before it. So a reply goes back with all its seals or with none.

use tenon_adapter::json::{self, text};
use tenon_adapter::seal::Digest;
use tenon_harness::message::{Block, RequestedCall};
use tenon_harness::prelude::*;

const KIND: &str = "item";

/// What is logged of a finished item, beside its text or call.
pub fn seal(model: Digest, item: &Value) -> Option<String> {
    let keys: &[&str] = match item["type"].as_str()? {
        "reasoning" => &["type", "id", "summary", "encrypted_content"],
        "message" => &["type", "id", "status", "phase"],
        "function_call" => &["type", "id", "call_id"],
        _ => return None,
    };
    let present = keys.iter().filter(|key| !item[**key].is_null());
    let kept: Value = present.map(|key| (*key, item[*key].clone())).collect();
    Some(model.seal(KIND, &kept.to_string()))
}

/// The items of the model's `message`.
pub fn of_reply(model: Digest, message: &Message) -> Vec<Value> {
    as_sent(model, message).unwrap_or_else(|| message.content.iter().filter_map(plain).collect())
}

fn function_call(call: &RequestedCall) -> Value {
    let (name, arguments) = json::call(call);
    json!({"type": "function_call", "call_id": call.id, "name": name.trim_matches('"'), "arguments": arguments})
}

fn plain(block: &Block) -> Option<Value> {
    match block {
        Block::Text { text } => Some(json!({"type": "message", "role": "assistant", "content": text})),
        Block::ToolCall(call) => Some(function_call(call)),
        _ => None,
    }
}

/// Nothing if another model wrote the reply, or if it lacks a part.
fn as_sent(model: Digest, message: &Message) -> Option<Vec<Value>> {
    let mut items = Vec::new();
    // The places of the items whose seals are yet to come.
    let mut unsealed = Vec::new();
    for block in &message.content {
        let item = match block {
            Block::Text { text } => {
                let part = json!({"type": "output_text", "text": text, "annotations": []});
                json!({"type": "message", "role": "assistant", "content": [part]})
            }
            Block::ToolCall(call) => function_call(call),
            Block::Reasoning { signature: Some(seal), .. } => {
                let (KIND, data) = model.open(seal)? else { return None };
                restore(serde_json::from_str(data).ok()?, &mut items, &mut unsealed)?;
                continue;
            }
            _ => return None,
        };
        unsealed.push(items.len());
        items.push(item);
    }
    (unsealed.is_empty() && items.last()?["type"] != "reasoning").then_some(items)
}

/// Adds what was kept of an item: reasoning as an item of its own, and anything else to its item.
fn restore(kept: Value, items: &mut Vec<Value>, unsealed: &mut Vec<usize>) -> Option<()> {
    if kept["type"] == "reasoning" {
        // Without it the server would look the item up, and it has stored nothing.
        text(&kept["encrypted_content"])?;
        items.push(kept);
        return Some(());
    }
    let is_its_item = |place: &usize| ["type", "call_id"].iter().all(|key| items[*place][key] == kept[key]);
    let found = unsealed.iter().position(is_its_item)?;
    let item = &mut items[unsealed.remove(found)];
    for (key, value) in kept.as_object()? {
        item[key] = value.clone();
    }
    Some(())
}
