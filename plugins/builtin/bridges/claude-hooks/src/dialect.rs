//! Tenon's tools under the names and fields that Claude Code's have.

use std::path::{Component, Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;

const NAMES: [(&str, &[&str]); 12] = [
    ("ask_user_question", &["AskUserQuestion"]),
    ("bash", &["Bash"]),
    ("edit", &["Edit"]),
    ("glob", &["Glob"]),
    ("grep", &["Grep"]),
    ("read", &["Read"]),
    ("skill", &["Skill"]),
    ("subagent", &["Agent", "Task"]),
    ("todo_write", &["TodoWrite"]),
    ("web_fetch", &["WebFetch"]),
    ("web_search", &["WebSearch"]),
    ("write", &["Write"]),
];

/// A tool, one of its fields, and Claude Code's name for that.
const FIELDS: [(&str, &str, &str); 3] =
    [("bash", "timeoutMs", "timeout"), ("grep", "include", "glob"), ("skill", "name", "skill")];

/// All names of a tool, the one that a script is given first.
pub fn names(tool: &str) -> Vec<&str> {
    let theirs = NAMES.iter().find(|(ours, _)| *ours == tool).map_or(&[][..], |(_, theirs)| theirs);
    [theirs, &[tool]].concat()
}

/// Refuses what looks like a slip in the name of one of Claude Code's tools, since its hook would guard nothing. Plugins'
/// tools are in lower case, and may come later.
pub fn check_spelling(name: &str) -> Result<()> {
    /// A tool of Claude Code's that Tenon lacks, and that looks like a slip for `WebSearch`.
    const LOOKALIKE: &str = "MCPSearch";
    let theirs = || NAMES.iter().flat_map(|(_, theirs)| theirs.iter().copied());
    let mut known = theirs().chain(NAMES.iter().map(|(ours, _)| *ours)).chain([LOOKALIKE]);
    if !name.starts_with(char::is_uppercase) || known.any(|known| known.eq_ignore_ascii_case(name)) {
        return Ok(());
    }
    match tenon_suggest::nearest(name, theirs()) {
        Some(meant) => bail!("there is no tool `{name}`; did you mean `{meant}`?"),
        None => Ok(()),
    }
}

/// Whether `name` is that of a built-in tool, to Claude Code or to Tenon.
pub fn is_built_in(name: &str) -> bool {
    NAMES.iter().flat_map(|(ours, _)| names(ours)).any(|known| known.eq_ignore_ascii_case(name))
}

fn rename(value: &mut Value, from: &str, to: &str) {
    if let Some(field) = value.as_object_mut().and_then(|fields| fields.remove(from)) {
        value[to] = field;
    }
}

/// `tool_input`. A file's path is absolute and plain, so that no other spelling gets past a script's pattern.
pub fn input(call: &ToolCall, cwd: &Path) -> Value {
    let mut input = call.arguments.clone();
    FIELDS
        .iter()
        .filter(|(tool, ..)| *tool == call.name)
        .for_each(|(_, ours, theirs)| rename(&mut input, ours, theirs));
    if call.name == "bash" && !input["sandbox_permissions"].is_null() {
        input["dangerouslyDisableSandbox"] = true.into();
    }
    if let Some(queries) = input["queries"].as_array().filter(|_| call.name == "web_search") {
        input["query"] = Vec::from_iter(queries.iter().filter_map(Value::as_str)).join("\n").into();
    }
    if let Some(path) = input["file_path"].as_str().filter(|_| has_file(call)).map(Path::new) {
        let path =
            paths::expand(&if path.starts_with("~") { path.into() } else { cwd.join(path) }).unwrap_or(path.into());
        let mut plain = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                // After a link, `..` is the parent of its target.
                plain = plain.canonicalize().ok().filter(|_| plain.is_symlink()).unwrap_or(plain);
                plain.pop();
            } else {
                plain.push(part);
            }
        }
        input["file_path"] = plain.to_string_lossy().into();
    }
    input
}

fn has_file(call: &ToolCall) -> bool {
    ["read", "write", "edit"].contains(&call.name.as_str())
}

/// The arguments that an `updatedInput` stands for.
pub fn arguments(tool: &str, mut input: Value) -> Value {
    if let Some(query) = input["query"].as_str().filter(|_| tool == "web_search") {
        input = json!({"queries": Vec::from_iter(query.lines())});
    }
    input.as_object_mut().filter(|_| tool == "bash").map(|fields| fields.remove("dangerouslyDisableSandbox"));
    FIELDS.iter().filter(|(name, ..)| *name == tool).for_each(|(_, ours, theirs)| rename(&mut input, theirs, ours));
    input
}

/// `tool_response`: the tool's value, with the fields added that scripts read.
pub fn response(call: &ToolCall, input: &Value, value: &Value) -> Value {
    let added = match call.name.as_str() {
        "bash" => json!({"interrupted": value["timedOut"] == true, "isImage": false}),
        _ if has_file(call) => json!({"filePath": input["file_path"], "success": true}),
        _ => return value.clone(),
    };
    let mut response = if value.is_object() { value.clone() } else { json!({"content": value}) };
    added.as_object().into_iter().flatten().for_each(|(name, field)| response[name] = field.clone());
    response
}

/// The value that an `updatedToolOutput` stands for. One of the wrong shape fails the call, which hides the original.
pub fn value(call: &ToolCall, mut value: Value, output: Value) -> Value {
    let is_mcp = call.name.starts_with("mcp__");
    match (output, value.as_object_mut()) {
        (Value::String(text), _) if is_mcp => json!({"content": [{"type": "text", "text": text}]}),
        (blocks @ Value::Array(_), _) if is_mcp => json!({"content": blocks}),
        (Value::Object(output), Some(fields)) if !is_mcp && output.keys().any(|name| fields.contains_key(name)) => {
            fields
                .iter_mut()
                .for_each(|(name, field)| output.get(name).into_iter().for_each(|new| field.clone_from(new)));
            value
        }
        (output, _) => output,
    }
}

/// `error`, for a call that Claude Code counts as failed, as it does a command that exits with an error.
pub fn failure<'a>(call: &ToolCall, result: &'a ToolResult) -> Option<&'a str> {
    let has_failed = result.error.is_some()
        || (call.name == "bash" && result.value["exitCode"].as_i64().is_some_and(|code| code != 0));
    has_failed.then(|| result.text.trim_start_matches("Error: "))
}
