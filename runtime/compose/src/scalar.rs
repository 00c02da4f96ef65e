//! Plain scalars under the YAML 1.2 core schema, in both directions.

use std::borrow::Cow;

use serde_json::Number;

use crate::node::Value;

/// What unquoted `text` means, or `None` for a number that JSON cannot hold.
pub(crate) fn resolve(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_digits = |digits: &str, radix| !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    let number = match (text, unsigned) {
        ("" | "~" | "null" | "Null" | "NULL", _) => return Some(Value::Null),
        ("true" | "True" | "TRUE", _) => return Some(Value::Bool(true)),
        ("false" | "False" | "FALSE", _) => return Some(Value::Bool(false)),
        (".nan" | ".NaN" | ".NAN", _) | (_, ".inf" | ".Inf" | ".INF") => return None,
        _ if is_digits(unsigned, 10) => Number::from_i128(text.parse().ok()?),
        _ if text.starts_with("0x") && is_digits(&text[2..], 16) => {
            Some(u64::from_str_radix(&text[2..], 16).ok()?.into())
        }
        _ if text.starts_with("0o") && is_digits(&text[2..], 8) => {
            Some(u64::from_str_radix(&text[2..], 8).ok()?.into())
        }
        _ => match text.parse() {
            // Rust also reads the words `inf` and `nan` as floats.
            Ok(float) if !unsigned.starts_with(char::is_alphabetic) => Number::from_f64(float),
            _ => return Some(Value::Text(text.into())),
        },
    };
    number.map(Value::Number)
}

/// `text` as a one-line scalar that reads back the same, as a key or a value, in block or flow style.
pub(crate) fn quote(text: &str) -> Cow<'_, str> {
    let is_plain = text.starts_with(|first: char| first.is_alphabetic() || "/_".contains(first))
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && text.chars().all(|c| c.is_alphanumeric() || "/_-.: ".contains(c))
        && matches!(resolve(text), Some(Value::Text(_)));
    if is_plain {
        return text.into();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
                quoted += &format!("\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
    }
    (quoted + "\"").into()
}
