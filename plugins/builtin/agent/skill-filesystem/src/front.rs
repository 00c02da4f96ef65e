//! A skill's front matter. It is meant to be YAML, but other agents accept much that is not, such as
//! `description: Use when: …` or `argument-hint: [a] [b]`.

use serde_yaml::Value;
use std::collections::BTreeMap;
use tenon_harness::prelude::{Result, bail};

/// The text of each field, by its key in lower case.
pub struct FrontMatter(BTreeMap<String, String>);

impl FrontMatter {
    /// A field that is a YAML scalar has that value, and any other is taken as it was written.
    pub fn parse(lines: &[&str]) -> Self {
        let fields = split(lines);
        let mut texts = BTreeMap::from_iter(fields.iter().map(|(key, value)| (plain_key(key), as_written(value))));
        let whole = scalars(&lines.join("\n"));
        texts.extend(whole.unwrap_or_else(|| {
            let alone = fields.iter().filter_map(|(key, value)| scalars(&format!("{key}: {value}")));
            alone.flatten().collect()
        }));
        Self(texts)
    }

    /// Nothing if it is absent or blank.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|text| text.trim()).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        let Some(text) = self.text(key) else { return Ok(None) };
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(Some(true)),
            "false" | "no" | "off" | "0" => Ok(Some(false)),
            _ => bail!("`{key}` must be `true` or `false`, not {text:?}"),
        }
    }
}

fn plain_key(key: &str) -> String {
    key.trim().to_lowercase().replace('_', "-")
}

/// Each key at the left margin, with all that follows until the next.
fn split<'a>(lines: &[&'a str]) -> Vec<(&'a str, String)> {
    let is_key = |key: &str| {
        let is_plain = key.trim_end().chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
        is_plain && key.starts_with(char::is_alphabetic)
    };
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in lines.iter().filter(|line| !line.starts_with('#')) {
        if let Some((key, value)) = line.split_once([':', '：']).filter(|(key, _)| is_key(key)) {
            fields.push((key, value.to_owned()));
        } else if let Some((_, value)) = fields.last_mut() {
            value.push('\n');
            value.push_str(line);
        }
    }
    fields
}

/// On one line, and without the sign of a block.
fn as_written(value: &str) -> String {
    let mut words = value.split_whitespace().peekable();
    words.next_if(|first| matches!(*first, "|" | "|-" | ">" | ">-"));
    Vec::from_iter(words).join(" ")
}

/// Nothing unless `yaml` is a valid mapping.
fn scalars(yaml: &str) -> Option<Vec<(String, String)>> {
    let fields: BTreeMap<String, Value> = serde_yaml::from_str(yaml).ok()?;
    let scalar = |(key, value): (String, Value)| {
        let text = match value {
            Value::String(text) => text,
            Value::Bool(flag) => flag.to_string(),
            Value::Number(number) => number.to_string(),
            Value::Null => String::new(),
            _ => return None,
        };
        Some((plain_key(&key), text))
    };
    Some(fields.into_iter().filter_map(scalar).collect())
}
