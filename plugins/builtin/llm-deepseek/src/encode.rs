//! A request's body. It is written piece by piece, so that the same conversation always gives the same bytes.

use serde::de::IgnoredAny;
use tenon_harness::llm::RequestHeader;
use tenon_harness::message::{Block, RequestedCall, Role};
use tenon_harness::prelude::*;
use tenon_harness::tools::ToolSpec;

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn is_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn call(RequestedCall { id, name, arguments }: &RequestedCall) -> String {
    // Some servers refuse every later request once the history has arguments that are no JSON, or an empty name.
    let arguments = quoted(if is_object(arguments) { arguments } else { "{}" });
    let (id, name) = (quoted(id), quoted(if name.is_empty() { "unnamed" } else { name }));
    format!(r#"{{"id":{id},"type":"function","function":{{"name":{name},"arguments":{arguments}}}}}"#)
}

/// Adds a message, with a comma before it.
pub fn message(text: &mut String, message: &Message, send_reasoning: bool) {
    match message.role {
        Role::User => *text += &format!(r#",{{"role":"user","content":{}}}"#, quoted(&message.text())),
        Role::Assistant => {
            *text += &format!(r#",{{"role":"assistant","content":{}"#, quoted(&message.text()));
            if send_reasoning {
                // DeepSeek wants it even when it is empty.
                *text += &format!(r#","reasoning_content":{}"#, quoted(&message.reasoning()));
            }
            let calls = Vec::from_iter(message.calls().map(call));
            if !calls.is_empty() {
                *text += &format!(r#","tool_calls":[{}]"#, calls.join(","));
            }
            text.push('}');
        }
        Role::Tool => {
            for block in &message.content {
                if let Block::ToolResult { call_id, text: result, .. } = block {
                    let (id, result) = (quoted(call_id), quoted(result));
                    *text += &format!(r#",{{"role":"tool","tool_call_id":{id},"content":{result}}}"#);
                }
            }
        }
    }
}

fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> String {
    let (name, description) = (quoted(name), quoted(description));
    let parameters = if is_object(parameters) { parameters } else { r#"{"type":"object","properties":{}}"# };
    format!(
        r#"{{"type":"function","function":{{"name":{name},"description":{description},"parameters":{parameters}}}}}"#
    )
}

/// The whole body, around what [`message`] has made.
pub fn body(RequestHeader { settings, system, tools }: &RequestHeader, messages: &str) -> String {
    let effort = settings.reasoning_effort.as_deref();
    let options = [
        ("max_tokens", settings.max_tokens.map(Value::from)),
        ("temperature", settings.temperature.map(Value::from)),
        ("stop", (!settings.stop.is_empty()).then(|| json!(settings.stop))),
        ("thinking", (effort == Some("off")).then(|| json!({"type": "disabled"}))),
        ("reasoning_effort", effort.filter(|effort| *effort != "off").map(Value::from)),
    ];
    let mut head =
        format!(r#"{{"model":{},"stream":true,"stream_options":{{"include_usage":true}}"#, quoted(&settings.model));
    head.extend(options.into_iter().filter_map(|(key, value)| Some(format!(r#","{key}":{}"#, value?))));
    if !tools.is_empty() {
        head += &format!(r#","tools":[{}]"#, Vec::from_iter(tools.iter().map(tool)).join(","));
    }
    let (system, messages) = match system.as_str() {
        "" => (String::new(), messages.trim_start_matches(',')),
        system => (format!(r#"{{"role":"system","content":{}}}"#, quoted(system)), messages),
    };
    [&head, r#","messages":["#, &system, messages, "]}"].concat()
}
