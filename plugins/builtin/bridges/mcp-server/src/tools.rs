//! Tools and their results in the protocol's terms.
//!
//! Claude Code and VS Code show their model only the `structuredContent` of a result that has one. So a result has one
//! only if that says everything.

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, MetaObject, Tool};
use std::sync::Arc;
use tenon_harness::prelude::*;
use tenon_harness::tools::{ToolEntry, ToolSpec};

/// The field that takes the texts which are not the value, where a schema has promised structured content.
const NOTES: &str = "_notes";
/// Where programs find a value that is not sent as structured content.
const VALUE: &str = "tenon/value";

fn object_schema(text: &str) -> Option<JsonObject> {
    let schema = serde_json::from_str::<JsonObject>(text).ok()?;
    schema.get("type").is_some_and(|kind| kind == "object").then_some(schema)
}

/// A schema binds every result to have structured content, so a tool that may render its own text declares none.
fn output_schema(tool: &ToolEntry) -> Option<JsonObject> {
    let mut schema = object_schema(tool.output.as_deref().filter(|_| tool.present.is_none())?)?;
    let fields = schema.entry("properties").or_insert(json!({})).as_object_mut()?;
    // A field that takes any value has the schema `true`, where the protocol demands an object.
    for field in fields.values_mut().filter(|field| field.is_boolean()) {
        *field = json!({});
    }
    fields.insert(NOTES.into(), json!({"type": "array", "items": {"type": "string"}}));
    Some(schema)
}

/// A tool with a broken schema is left out, since clients would refuse the whole list over it.
pub fn describe(spec: ToolSpec, entry: Option<&ToolEntry>) -> Option<Tool> {
    let Some(parameters) = object_schema(&spec.parameters) else {
        warn!("the tool `{}` is not served: its arguments' schema is not that of an object", spec.name);
        return None;
    };
    let mut tool = Tool::new(spec.name, spec.description, Arc::new(parameters));
    tool.output_schema = entry.and_then(output_schema).map(Arc::new);
    Some(tool)
}

/// `entries` has the tool `name`, whose result this is.
pub fn answer(entries: &Registry<ToolEntry>, name: &str, result: ToolResult) -> Result<CallToolResult> {
    let mut texts = vec![result.text];
    texts.extend(result.context.iter().map(Message::text));
    let content = texts.iter().map(|text| ContentBlock::text(text.clone())).collect();
    if result.error.is_some() {
        return Ok(CallToolResult::error(content));
    }
    let mut answer = CallToolResult::success(content);
    let mut value = result.value;
    if !value.is_object() {
        return Ok(answer);
    }
    if serde_json::from_str::<Value>(&texts[0]).is_ok_and(|written| written == value) {
        texts.remove(0);
    }
    if texts.is_empty() {
        answer.structured_content = Some(value);
    } else if entries.get(name)?.is_some_and(|tool| output_schema(&tool).is_some()) {
        value[NOTES] = texts.into();
        answer.structured_content = Some(value);
    } else {
        answer.meta = Some(MetaObject(JsonObject::from_iter([(VALUE.into(), value)])));
    }
    Ok(answer)
}
