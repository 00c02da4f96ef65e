//! JSON Schemas as TypeScript declarations.

use tenon_harness::prelude::*;
use tenon_harness::tools::Declaration;

/// References are written out in place, so a schema that uses each twice would double at every level.
const MAX_TYPES: usize = 2000;
const MAX_DEPTH: usize = 32;

pub fn tools(tools: &[Declaration]) -> String {
    let mut text = String::from("declare const tools: {\n");
    for Declaration { spec, output } in tools {
        let [args, value] = [Some(&spec.parameters), output.as_ref()].map(|schema| {
            let root = schema.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
            Writer { root: &root, open: Vec::new(), budget: MAX_TYPES }.write(&root, 1)
        });
        text += &format!("{}  {}(args: {args}): Promise<{value}>;\n", comment(&spec.description, 1), key(&spec.name));
    }
    text + "};\n"
}

fn comment(text: &str, level: usize) -> String {
    let text = Vec::from_iter(text.split_whitespace()).join(" ").replace("*/", "*\\/");
    if text.is_empty() { text } else { format!("{}/** {text} */\n", "  ".repeat(level)) }
}

fn key(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain && name != "new" { name.into() } else { json!(name).to_string() }
}

struct Writer<'a> {
    root: &'a Value,
    /// The schemas that are being written, outermost first.
    open: Vec<&'a Value>,
    budget: usize,
}

impl<'a> Writer<'a> {
    fn write(&mut self, schema: &'a Value, level: usize) -> String {
        if self.budget == 0 || self.open.len() > MAX_DEPTH || self.open.iter().any(|open| std::ptr::eq(*open, schema)) {
            return "unknown".into();
        }
        self.budget -= 1;
        self.open.push(schema);
        let mut parts = Vec::from_iter(self.own_type(schema, level));
        for choices in ["anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()) {
            parts.push(union(choices.iter().map(|choice| self.write(choice, level))));
        }
        let target = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        parts.extend(list(&schema["allOf"]).iter().chain(target).map(|part| self.write(part, level)));
        self.open.pop();
        parts.retain(|part| part != "unknown");
        match &parts[..] {
            [] => if *schema == false { "never" } else { "unknown" }.into(),
            [only] => only.clone(),
            _ => Vec::from_iter(parts.iter().map(|part| format!("({part})"))).join(" & "),
        }
    }

    fn own_type(&mut self, schema: &'a Value, level: usize) -> Option<String> {
        if let Some(values) = schema.get("const").map(std::slice::from_ref).or(schema.get("enum").map(list)) {
            return Some(union(values.iter().map(Value::to_string)));
        }
        let kinds = match &schema["type"] {
            Value::Null if schema["properties"].is_object() => return Some(self.object(schema, level)),
            Value::Null => return None,
            Value::Array(kinds) => kinds,
            kind => std::slice::from_ref(kind),
        };
        Some(union(kinds.iter().map(|kind| match kind.as_str() {
            Some(kind @ ("string" | "number" | "boolean" | "null")) => kind.into(),
            Some("integer") => "number".into(),
            Some("object") => self.object(schema, level),
            Some("array") => match schema["prefixItems"].as_array().or(schema["items"].as_array()) {
                Some(items) => format!("[{}]", Vec::from_iter(items.iter().map(|it| self.write(it, level))).join(", ")),
                None => format!("Array<{}>", self.write(&schema["items"], level)),
            },
            _ => "unknown".into(),
        })))
    }

    fn object(&mut self, schema: &'a Value, level: usize) -> String {
        let Some(properties) = schema["properties"].as_object().filter(|properties| !properties.is_empty()) else {
            return match &schema["additionalProperties"] {
                Value::Null | Value::Bool(false) if schema["properties"].is_object() => "{}".into(),
                values => format!("Record<string, {}>", self.write(values, level)),
            };
        };
        // Whether maps keep their order depends on the features of the build, and the text must not.
        let mut properties = Vec::from_iter(properties);
        properties.sort_by_key(|(name, _)| *name);
        let (mut text, indent) = (String::from("{\n"), "  ".repeat(level));
        for (name, property) in properties {
            let mark = if list(&schema["required"]).iter().any(|required| required == name) { "" } else { "?" };
            text += &comment(property["description"].as_str().unwrap_or_default(), level + 1);
            text += &format!("{indent}  {}{mark}: {};\n", key(name), self.write(property, level + 1));
        }
        text + &indent + "}"
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn union(choices: impl Iterator<Item = String>) -> String {
    let mut choices = Vec::from_iter(choices);
    choices.dedup();
    if choices.is_empty() { "never".into() } else { choices.join(" | ") }
}
