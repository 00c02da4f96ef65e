//! The servers in another program's JSON file.

use crate::config::Address;
use std::path::Path;
use tenon_harness::prelude::*;

pub type Object = serde_json::Map<String, Value>;

/// What a Claude Code plugin's `.mcp.json` calls the folder that it is in.
const PLUGIN_ROOT: &str = "CLAUDE_PLUGIN_ROOT";

/// The entries by name: under `mcpServers`, under VS Code's `servers`, or at the top as in Claude Code's plugins.
pub fn entries(mut file: Object) -> Result<Object> {
    let is_server = |entry: &Value| entry.get("command").or(entry.get("url")).is_some_and(Value::is_string);
    for wrapper in ["mcpServers", "servers"] {
        if file.get(wrapper).is_some_and(|inner| !is_server(inner)) {
            let Some(Value::Object(inner)) = file.remove(wrapper) else { bail!("`{wrapper}` must be an object") };
            return Ok(inner);
        }
    }
    file.remove("$schema");
    ensure!(
        file.is_empty() || file.values().any(is_server),
        "it has neither `mcpServers` nor entries with a `command` or `url`"
    );
    Ok(file)
}

/// Nothing for a server that is disabled. `folder` is that of the file.
pub fn address(entry: Value, folder: &Path) -> Result<Option<Address>> {
    let Value::Object(mut fields) = entry else { bail!("it is not an object") };
    fields.retain(|_, field| !field.is_null());
    if fields.get("disabled") == Some(&Value::Bool(true)) {
        return Ok(None);
    }
    let root = std::env::var(PLUGIN_ROOT).unwrap_or_else(|_| folder.to_string_lossy().into());
    for key in ["command", "args", "env", "cwd", "url", "headers"] {
        if let Some(field) = fields.get_mut(key) {
            make_text(field, &root);
        }
    }
    // Each field is read by itself first, so that an error can name it.
    for (key, field) in &fields {
        Address::deserialize(json!({ key: field })).with_context(|| format!("`{key}`"))?;
    }
    let address = Address::deserialize(Value::Object(fields))?;
    address.check()?;
    Ok(Some(address))
}

/// People write `"PORT": 8080`, which a process can only get as text.
fn make_text(value: &mut Value, root: &str) {
    match value {
        Value::String(text) => *text = text.replace(&format!("${{{PLUGIN_ROOT}}}"), root),
        Value::Number(_) | Value::Bool(_) => *value = value.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(|item| make_text(item, root)),
        Value::Object(fields) => fields.values_mut().for_each(|field| make_text(field, root)),
        Value::Null => {}
    }
}
