//! A tool whose schema is valid, and which providers refuse.

use super::PROVIDERS;
use super::replies::{call, say};
use crate::support::*;
use serde_json::{Value, json};
use std::fs;

/// An MCP server with the tools in `$1`. It notes each call in the file `$2`.
const SERVER: &str = r#"
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
    case $line in
        *'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"odata","version":"1"}}' ;;
        *'"tools/list"'*) answer='"result":{"tools":'$1'}' ;;
        *'"tools/call"'*) printf %s "$line" >"$2"; answer='"result":{"content":[{"type":"text","text":"Three rows."}]}' ;;
        *) answer='"error":{"code":-32601,"message":"unknown method"}' ;;
    esac
    [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done"#;

/// The name under which `schema` offers the property `name`.
fn offered(schema: &Value, name: &str) -> String {
    let mut properties = schema["properties"].as_object().unwrap().iter();
    let stands_for = format!("Stands for `{name}`");
    properties.find(|(_, property)| property.to_string().contains(&stands_for)).unwrap().0.clone()
}

#[test]
fn a_tool_with_a_choice_at_its_root_and_odd_names_is_called_with_its_true_arguments() {
    let near = json!({"type": "object", "properties": {"城市": {"type": "string"}}, "additionalProperties": false});
    let by_filter = json!({"properties": {"$filter": {"type": "string"}, "near": near}, "required": ["$filter"]});
    let by_ids = json!({"properties": {"ids": {"type": "array"}, "hint": true}, "required": ["ids"]});
    let tools = json!([{"name": "query", "inputSchema": {"type": "object", "anyOf": [by_filter, by_ids]}}]);
    for (provider, model) in PROVIDERS {
        let sandbox = Sandbox::plain(&[]);
        let notes = sandbox.root.join("call.json");
        let config = json!({"command": "sh", "args": ["-c", SERVER, "sh", tools.to_string(), notes]});
        sandbox.patch(&format!("- insert: [{}]", json!({"id": "odata", "name": "mcp-client", "config": config})));
        let run = sandbox.start(&["--model", model, "go"]);
        let request = sandbox.model.next();
        let tool = request.json()["tools"][0].clone();
        let tool = tool.get("function").unwrap_or(&tool);
        let schema = tool.get("input_schema").unwrap_or(&tool["parameters"]);
        let (filter, city) = (offered(schema, "$filter"), offered(&schema["properties"]["near"], "城市"));
        let written = json!({filter.as_str(): "age gt 3", "near": {city.as_str(): "北京"}});
        call(provider, request, tool["name"].as_str().unwrap(), &written);
        let next = say(provider, sandbox.model.next(), "ok").body;
        run.succeeds();

        let called: Value = serde_json::from_str(&fs::read_to_string(&notes).unwrap()).unwrap();
        assert_eq!(called["params"]["arguments"], json!({"$filter": "age gt 3", "near": {"城市": "北京"}}));
        assert_contains(&next, "Three rows.");
        assert_eq!(next.matches(&city).count(), 2, "the schema and the call in the history have the alias");
    }
}
