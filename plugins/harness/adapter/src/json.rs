//! Pieces of JSON. A body is written piece by piece, so that the same conversation always gives the same bytes.

use serde::de::IgnoredAny;
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_harness::tools::ToolSpec;

/// `text` as a JSON string.
pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The string in `value`, unless it is empty.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// `,"key":value` for each value that is there.
pub fn options<const N: usize>(options: [(&str, Option<Value>); N]) -> String {
    options.into_iter().filter_map(|(key, value)| Some(format!(r#","{key}":{}"#, value?))).collect()
}

/// `,"tools":[…]` if there are any. `encode` gets each one's name, description and schema as JSON.
pub fn tools(tools: &[ToolSpec], encode: fn(&str, &str, &str) -> String) -> String {
    let tool = |ToolSpec { name, description, parameters }: &ToolSpec| {
        encode(&quoted(name), &quoted(description), object_or(parameters, r#"{"type":"object","properties":{}}"#))
    };
    if tools.is_empty() {
        String::new()
    } else {
        format!(r#","tools":[{}]"#, Vec::from_iter(tools.iter().map(tool)).join(","))
    }
}

/// A call's name and arguments as JSON. Servers refuse every later request once the history has arguments that are
/// no object, or a name that no tool could have.
pub fn call(RequestedCall { name, arguments, .. }: &RequestedCall) -> (String, &str) {
    let name = if name.is_empty() { "unnamed".into() } else { identifier(name, 64) };
    (quoted(&name), object_or(arguments, "{}"))
}

/// The first `limit` characters of `text`, with `_` for each that is no ASCII letter, digit or `-`.
pub fn identifier(text: &str, limit: usize) -> String {
    let safe = |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
    text.chars().take(limit).map(safe).collect()
}

/// A tool as chat completions declare it; for [`tools`].
pub fn function(name: &str, description: &str, schema: &str) -> String {
    format!(r#"{{"type":"function","function":{{"name":{name},"description":{description},"parameters":{schema}}}}}"#)
}

pub(crate) fn is_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn object_or<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if is_object(text) { text } else { otherwise }
}
