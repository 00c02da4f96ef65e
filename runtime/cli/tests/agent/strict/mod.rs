//! The rules by which the providers' servers refuse a request. The test server applies them to every request for a
//! model, and gives each refusal in the real server's words where those are known.
//!
//! The server remembers nothing. What it wants back is signed with [`signature`], and checked by signing it again.

/// Refuses the request unless the condition holds.
macro_rules! require {
    ($condition:expr, $($refusal:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($refusal)+));
        }
    };
}

mod chat;
mod messages;
mod ollama;
mod responses;

use serde_json::Value;
use std::hash::{DefaultHasher, Hash, Hasher};

type Verdict = Result<(), String>;

/// Passes a request that is not for a model.
pub fn check(head: &str, body: &str) -> Verdict {
    let path = head.split(' ').nth(1).unwrap_or_default();
    let rules: fn(&Value) -> Verdict = match path {
        _ if path.ends_with("/gemini/chat/completions") => chat::gemini,
        _ if path.ends_with("/openrouter/chat/completions") => chat::openrouter,
        _ if path.ends_with("/chat/completions") => chat::by_model,
        _ if path.ends_with("/v1/messages") => messages::check,
        _ if path.ends_with("/responses") => responses::check,
        _ if path.ends_with("/api/chat") => ollama::check,
        _ => return Ok(()),
    };
    require!(head.starts_with("POST ") && head.contains("content-type: application/json"), "expected a POST of JSON");
    let body: Value = serde_json::from_str(body).map_err(|error| format!("the body is not JSON: {error}"))?;
    require!(!text(&body["model"]).is_empty(), "you must provide a model parameter");
    rules(&body)
}

pub fn signature(signed: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    signed.hash(&mut hasher);
    format!("sig{:x}", hasher.finish())
}

/// Anthropic's signature for `thinking`, which comes after `earlier` in the reply to `request`.
pub fn thinking_signature(request: &Value, earlier: &[Value], thinking: &str) -> String {
    let sent = list(&request["messages"]).iter().flat_map(|message| list(&message["content"]));
    messages::bound_signature(request, sent.chain(earlier), thinking)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether `name` has 1 to 64 ASCII letters, digits and characters of `punctuation`.
fn is_name(name: &str, punctuation: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(it))
}

/// `known` is a list of words.
fn only_fields(object: &Value, known: &str) -> Verdict {
    for field in object.as_object().ok_or(format!("expected an object: {object}"))?.keys() {
        require!(known.split_whitespace().any(|name| name == field), "Unknown parameter: '{field}'");
    }
    Ok(())
}

fn arguments(written: &Value) -> Verdict {
    let is_object = serde_json::from_str::<Value>(text(written)).is_ok_and(|arguments| arguments.is_object());
    require!(is_object, "a call's arguments must be the text of a JSON object: {written}");
    Ok(())
}

/// What any of the servers asks of tools, since a gateway may lead to each. `schema_field` is where a tool has its schema.
fn tools<'a>(tools: impl Iterator<Item = &'a Value>, schema_field: &str) -> Verdict {
    let mut names = Vec::new();
    for tool in tools {
        let (name, schema) = (text(&tool["name"]), &tool[schema_field]);
        require!(is_name(name, "_-") && !names.contains(&name), "tool names must be unique and match the pattern");
        names.push(name);
        let is_plain = ["oneOf", "anyOf", "allOf", "enum", "not"].iter().all(|key| schema.get(key).is_none());
        require!(
            schema["type"] == "object" && is_plain,
            "{name}: schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level"
        );
        require!(schema["properties"].is_object(), "{name}: object schema missing properties");
        properties(schema).map_err(|refusal| format!("{name}: {refusal}"))?;
    }
    Ok(())
}

fn properties(schema: &Value) -> Verdict {
    require!(schema.is_object(), "cannot unmarshal {schema} into a property");
    require!(schema["type"] != "array" || schema.get("items").is_some(), "array schema missing items");
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        require!(is_name(name, "_.-"), "Property keys should match pattern '^[a-zA-Z0-9_.-]{{1,64}}$'");
        properties(property)?;
    }
    schema.get("items").filter(|items| items.is_object()).map_or(Ok(()), properties)
}
