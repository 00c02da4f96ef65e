//! Ollama's protocol.

use super::replies::{call, say};
use super::{ada, turn};
use crate::support::*;
use serde_json::json;

#[test]
fn the_newest_local_model_that_can_call_tools_is_chosen_once() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start(&["--model", "ollama", "go"]);
    let installed = json!([{"name": "big:cloud", "remote_host": "elsewhere"}, {"name": "embed"}, {"name": "qwen3:8b"}]);
    assert!(sandbox.model.next().ok(&json!({"models": installed}).to_string()).head.starts_with("GET /api/tags "));
    assert_eq!(sandbox.model.next().ok(r#"{"capabilities":["embedding"]}"#).json()["model"], "embed");
    sandbox.model.next().ok(r#"{"capabilities":["completion","tools"]}"#);
    call("ollama", sandbox.model.next(), "greet", &ada());
    let body = say("ollama", sandbox.model.next(), "ok").json();
    run.succeeds();
    assert_eq!((&body["model"], &body["options"]["num_ctx"]), (&json!("qwen3:8b"), &json!(32_768)));
    assert_eq!(body["messages"][3]["tool_name"], "greet");
}

#[test]
fn a_request_that_does_not_fit_is_compacted_and_never_truncated() {
    let sandbox = Sandbox::plain(&[]);
    sandbox.patch("- { id: llm-ollama-api, config: { models: [small], contextWindow: 8000 } }");
    turn(&sandbox, "ollama", &["--model", "ollama", "go"], &"An answer. ".repeat(500));
    let run = sandbox.start(&["--resume", "last", "more"]);
    let refusal = r#"{"error":"the input length exceeds the context length"}"#;
    let body = sandbox.model.next().begin("400 Bad Request", refusal).json();
    assert_eq!(json!([body["truncate"], body["shift"], body["options"]["num_ctx"]]), json!([false, false, 8000]));
    say("ollama", sandbox.model.next(), "The gist.");
    assert_contains(&say("ollama", sandbox.model.next(), "ok").body, "The gist.");
    run.succeeds();
}

#[test]
fn what_is_missing_is_named_with_its_remedy() {
    let sandbox = Sandbox::plain(&[]);
    sandbox.patch("- { id: llm-retry, merge: { maxRetries: 0 } }");
    let run = sandbox.start(&["--model", "ollama", "go"]);
    sandbox.model.next().ok(r#"{"models":[]}"#);
    run.fails(1, "NO_MODEL: Ollama has no model that can call tools");
    let run = sandbox.start(&["--model", "ollama/absent", "go"]);
    sandbox.model.next().begin("404 Not Found", r#"{"error":"model 'absent' not found"}"#);
    run.fails(1, "`ollama pull`");
    let run = sandbox.start(&["--model", "ollama", "go"]);
    drop(sandbox.model.next());
    run.fails(1, "start `ollama serve`");
}
