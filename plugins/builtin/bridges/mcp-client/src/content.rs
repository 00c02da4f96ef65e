//! A server's result as a tool's value, and as text for the model.

use rmcp::model::{CallToolResult, JsonObject};
use tenon_harness::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    content: Vec<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    structured_content: Option<Value>,
}

impl Output {
    pub fn of(result: CallToolResult) -> Result<Self> {
        let content = result.content.iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
        let output = Self { content, structured_content: result.structured_content };
        ensure!(result.is_error != Some(true), "{}", output.text());
        Ok(output)
    }

    pub fn text(&self) -> String {
        let has_text = self.content.iter().any(|block| block["type"] == "text");
        let structured = self.structured_content.as_ref().filter(|_| !has_text).map(Value::to_string);
        let parts = Vec::from_iter(self.content.iter().map(describe).chain(structured));
        if parts.is_empty() { "(no content)".into() } else { parts.join("\n") }
    }
}

/// The model reads only text, so it is told what else there was.
fn describe(block: &Value) -> String {
    let field = |name: &str| block[name].as_str().or(block["resource"][name].as_str());
    match (field("type").unwrap_or_default(), field("uri"), field("text")) {
        (_, None, Some(text)) => text.into(),
        (_, Some(uri), Some(text)) => format!("[resource {uri}]\n{text}"),
        ("resource_link", Some(uri), None) => format!("[link to {}: {uri}]", field("name").unwrap_or("a resource")),
        (kind, uri, None) => format!("[{kind} {}, not shown]", uri.or(field("mimeType")).unwrap_or("of no known type")),
    }
}

/// The schema of an [`Output`] whose structured content has the schema `structured`.
pub fn schema(structured: Option<&JsonObject>) -> Value {
    let block = json!({"type": "object", "properties": {"type": {"type": "string"}, "text": {"type": "string"}}, "required": ["type"]});
    let mut schema = json!({"type": "object", "properties": {"content": {"type": "array", "items": block}}, "required": ["content"]});
    if let Some(mut structured) = structured.cloned() {
        structured.remove("$id");
        if let Some(dialect) = structured.remove("$schema") {
            schema["$schema"] = dialect;
        }
        let mut structured = Value::Object(structured);
        move_references(&mut structured);
        schema["properties"]["structuredContent"] = structured;
        schema["required"] = json!(["content", "structuredContent"]);
    }
    schema
}

/// A pointer starts at the root, which the server's schema no longer is.
fn move_references(schema: &mut Value) {
    if let Some(Value::String(target)) = schema.get_mut("$ref")
        && (target == "#" || target.starts_with("#/"))
    {
        target.insert_str(1, "/properties/structuredContent");
    }
    match schema {
        Value::Array(items) => items.iter_mut().for_each(move_references),
        Value::Object(fields) => fields.values_mut().for_each(move_references),
        _ => {}
    }
}
