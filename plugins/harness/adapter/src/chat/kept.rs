//! The fields of a reply that its server wants back: Gemini's `extra_content` and OpenRouter's `reasoning_details`.

use crate::json::text;
use crate::seal::Digest;
use std::collections::BTreeMap;
use tenon_harness::message::Block;
use tenon_harness::prelude::*;

const KIND: &str = "chat";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Kept {
    /// An empty list has to go back too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_details: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
    /// The `extra_content` of calls, by their place among the reply's.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub calls: BTreeMap<usize, Value>,
    #[serde(skip)]
    size: usize,
}

impl Kept {
    /// What `model` sent with `message`. It is empty if another model wrote that.
    pub fn of(message: &Message, model: Digest) -> Self {
        let open = |block: &Block| {
            let Block::Reasoning { signature: Some(seal), .. } = block else { return None };
            let (KIND, data) = model.open(seal)? else { return None };
            serde_json::from_str::<Self>(data).ok()
        };
        let mut kept = message.content.iter().find_map(open).unwrap_or_default();
        if let Some(details) = &mut kept.reasoning_details {
            details.retain(|detail| !is_unsigned_thinking(detail));
        }
        kept
    }

    pub fn seal(self, model: Digest) -> Option<String> {
        let is_empty = self.reasoning_details.is_none() && self.extra_content.is_none() && self.calls.is_empty();
        (!is_empty).then(|| model.seal(KIND, &json!(self).to_string()))
    }

    /// How many bytes the details have.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn read_call(&mut self, place: usize, fragment: &Value) {
        if fragment["extra_content"].is_object() {
            self.calls.insert(place, fragment["extra_content"].clone());
        }
    }

    /// Gives the readable reasoning in the details of `delta`.
    pub fn read_message(&mut self, delta: &Value) -> Option<String> {
        if delta["extra_content"].is_object() {
            self.extra_content = Some(delta["extra_content"].clone());
        }
        let pieces = delta["reasoning_details"].as_array()?;
        let details = self.reasoning_details.get_or_insert_default();
        let mut readable = String::new();
        for piece in pieces.iter().filter(|piece| piece.is_object()) {
            readable.extend(text_field(piece).and_then(|field| text(&piece[field])));
            match details.last_mut().filter(|last| continues(last, piece)) {
                Some(last) => self.size += join(last, piece),
                None => {
                    self.size += piece.to_string().len();
                    details.push(piece.clone());
                }
            }
        }
        (!readable.is_empty()).then_some(readable)
    }
}

/// Claude refuses it. It comes of a reply that was cut short.
fn is_unsigned_thinking(detail: &Value) -> bool {
    let is_claudes = detail["type"] == "reasoning.text" && detail["format"] == "anthropic-claude-v1";
    is_claudes && text(&detail["signature"]).is_none()
}

/// The field that is streamed in pieces, if the detail has one.
fn text_field(detail: &Value) -> Option<&'static str> {
    match detail["type"].as_str()? {
        "reasoning.text" => Some("text"),
        "reasoning.summary" => Some("summary"),
        _ => None,
    }
}

/// A signature ends a detail, so text after it begins the next even under the same index.
fn continues(last: &Value, piece: &Value) -> bool {
    let Some(field) = text_field(piece) else { return false };
    let agree = |key: &str| last[key].is_null() || piece[key].is_null() || last[key] == piece[key];
    let is_open = text(&last["signature"]).is_none() || text(&piece[field]).is_none();
    last["type"] == piece["type"] && agree("index") && agree("id") && is_open
}

/// Gives the number of bytes of text that `last` has gained.
fn join(last: &mut Value, piece: &Value) -> usize {
    let mut gained = 0;
    for (key, value) in piece.as_object().into_iter().flatten() {
        match (&mut last[key], value) {
            (Value::String(known), Value::String(more)) if text_field(piece) == Some(key.as_str()) => {
                known.push_str(more);
                gained += more.len();
            }
            (known, _) if known.is_null() || *known == "" => *known = value.clone(),
            _ => {}
        }
    }
    gained
}
