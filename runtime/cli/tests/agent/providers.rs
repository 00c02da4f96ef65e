//! What holds for every provider. The server refuses what the real ones refuse.

mod anthropic;
mod ollama;
mod openai;
mod replies;
mod schemas;

use crate::server::strict;
use crate::support::*;
use replies::{call, say};
use serde_json::{Value, json};

/// Each provider, and what `--model` is given for it.
const PROVIDERS: [(&str, &str); 6] = [
    ("deepseek", "deepseek"),
    ("anthropic", "anthropic"),
    ("openai", "openai"),
    ("gemini", "gemini"),
    ("openrouter", "openrouter"),
    ("ollama", "ollama/qwen3:8b"),
];

fn ada() -> Value {
    json!({"name": "Ada"})
}

/// Runs a turn with one call, and gives what has to come back.
fn turn_with_a_call(sandbox: &Sandbox, provider: &str, args: &[&str]) -> String {
    let run = sandbox.start(args);
    let (first, seal) = call(provider, sandbox.model.next(), "greet", &ada());
    assert_eq!(first.head.contains(KEY), provider != "ollama");
    let second = say(provider, sandbox.model.next(), "Done.");
    assert_contains(&second.body, &seal);
    assert_contains(&second.body, "Hello, Ada!");
    assert_eq!(run.succeeds(), "Done.\n");
    seal
}

/// Runs a turn of one step, and gives its request's body.
fn turn(sandbox: &Sandbox, provider: &str, args: &[&str], answer: &str) -> String {
    let run = sandbox.start(args);
    let body = say(provider, sandbox.model.next(), answer).body;
    run.succeeds();
    body
}

#[test]
fn what_a_provider_wants_back_outlives_a_resume_and_a_fork() {
    for (provider, model) in PROVIDERS {
        let sandbox = Sandbox::plain(&["greet-tool"]);
        let seal = turn_with_a_call(&sandbox, provider, &["--model", model, "go"]);
        for how in ["--resume", "--fork"] {
            assert_contains(&turn(&sandbox, provider, &[how, "last", "again"], "ok"), &seal);
        }
    }
}

#[test]
fn what_a_provider_wants_back_outlives_a_compaction() {
    for (provider, model) in PROVIDERS {
        let sandbox = Sandbox::plain(&["greet-tool"]);
        turn(&sandbox, provider, &["--model", model, "go"], &"An answer. ".repeat(1000));
        let seal = turn_with_a_call(&sandbox, provider, &["--resume", "last", "greet"]);
        turn(&sandbox, provider, &["--resume", "last", "/compact"], "The gist.");
        let body = turn(&sandbox, provider, &["--resume", "last", "again"], "ok");
        assert!(body.contains("The gist.") && body.contains("Hello, Ada!") && !body.contains("An answer."), "{body}");
        assert_eq!(body.contains(&seal), provider != "anthropic", "only Anthropic binds it to what came before");
    }
}

#[test]
fn a_conversation_passes_through_all_providers_and_each_gets_only_its_own() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start(&["go"]);
    for _ in 0..2 {
        sandbox.model.next().call(&[("functions.greet 你", ADA), ("greet", "{")]);
    }
    sandbox.model.next().say(" ");
    run.succeeds();
    let seals = PROVIDERS
        .map(|(provider, model)| turn_with_a_call(&sandbox, provider, &["--resume", "last", "--model", model, "more"]));
    for (own, (provider, model)) in seals.iter().zip(PROVIDERS) {
        let body = turn(&sandbox, provider, &["--resume", "last", "--model", model, "again"], "ok");
        for seal in seals.iter().filter(|seal| *seal != replies::THOUGHT) {
            assert_eq!(body.contains(seal), seal == own, "{seal} in {body}");
        }
    }
}

#[test]
fn a_refused_signature_is_left_out_from_then_on() {
    let upstream = json!({"error": {"message": "messages.1.content.0: Invalid `signature` in `thinking` block"}});
    for (provider, error) in [
        ("anthropic", upstream["error"].clone()),
        ("openai", json!({"message": "The encrypted content for item rs_1 could not be verified."})),
        ("gemini", json!({"message": "Corrupted thought signature."})),
        ("openrouter", json!({"message": "Provider returned error", "metadata": {"raw": upstream.to_string()}})),
    ] {
        let (sandbox, refusal) = (Sandbox::plain(&["greet-tool"]), json!({"error": error}).to_string());
        let seal = turn_with_a_call(&sandbox, provider, &["--model", provider, "go"]);
        let run = sandbox.start(&["--resume", "last", "again"]);
        assert_contains(&sandbox.model.next().begin("400 Bad Request", &refusal).body, &seal);
        let without = call(provider, sandbox.model.next(), "greet", &json!({"name": "Bo"})).0;
        let next = say(provider, sandbox.model.next(), "ok");
        assert!(!without.body.contains(&seal) && !next.body.contains(&seal), "{}", next.body);
        run.succeeds();

        let run = sandbox.start(&["--resume", "last", "nothing helps"]);
        (0..2).for_each(|_| drop(sandbox.model.next().begin("400 Bad Request", &refusal)));
        run.fails(1, "INVALID_REQUEST");
    }
}

#[test]
fn thinking_is_turned_off_as_far_as_each_provider_allows() {
    let sandbox = Sandbox::plain(&[]);
    for (provider, model, field, expected) in [
        ("deepseek", "", "/max_tokens", json!(65_536)),
        ("deepseek", "local", "/max_tokens", Value::Null),
        ("openai", "", "/reasoning/effort", json!("low")),
        ("openai", "gpt-5.5", "/reasoning", json!({"effort": "none"})),
        ("openai", "gpt-4.1", "/reasoning", Value::Null),
        ("gemini", "", "/reasoning_effort", json!("low")),
        ("openrouter", "", "/reasoning/effort", json!("minimal")),
        ("ollama", "qwen3", "/think", json!(false)),
    ] {
        let settings = json!({"provider": provider, "model": model, "reasoningEffort": "off"});
        sandbox.patch(&format!("- {{ id: llm, config: {settings} }}"));
        let body: Value = serde_json::from_str(&turn(&sandbox, provider, &["go"], "ok")).unwrap();
        assert_eq!(body.pointer(field).unwrap_or(&Value::Null), &expected, "{provider}/{model}");
    }
}

#[test]
fn each_model_has_its_own_window() {
    let sandbox = Sandbox::plain(&[]);
    let host = Running::of(sandbox.program(TENON).arg("run"));
    tenon_tests::wait_until("the host", || host.stderr().contains("runs the profile"));
    let listed = Running::of(sandbox.program(TENON).args(["call", "llm.models"])).succeeds();
    let models: Vec<Value> = serde_json::from_str(&listed).unwrap();
    let window = |id: &str| models.iter().find(|model| model["id"] == id).unwrap()["contextWindow"].clone();
    let windows = ["claude-sonnet-5-5", "claude-haiku-4-5", "gpt-6-sol", "auto"].map(window);
    assert_eq!(windows, [1_000_000, 200_000, 922_000, 32_768]);
    assert!(sandbox.model.is_unvisited(), "no server is asked before a request");
}

#[test]
fn a_row_of_the_users_keeps_the_name_of_a_built_in_provider() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let config = json!({"provider": "openai", "dialect": "openai", "models": ["gpt-5.6-sol"]});
    sandbox.patch(&format!("- insert: [{{ id: llm-openai, name: llm-deepseek, config: {config} }}]"));
    let run = sandbox.start(&["--model", "openai", "go"]);
    let request = sandbox.model.next().say("ok");
    assert!(request.head.starts_with("POST /chat/completions ") && request.json()["model"] == "gpt-5.6-sol");
    run.succeeds();
}

#[test]
fn a_bad_variable_fails_only_its_own_provider() {
    let sandbox = Sandbox::plain(&[]);
    let start = |model| {
        Running::of(
            sandbox.headless(&["--model", model, "go"]).env("OPENAI_BASE_URL", "none").env("OLLAMA_HOST", "a b"),
        )
    };
    start("openai").fails(1, "OPENAI_BASE_URL is not usable");
    start("ollama").fails(1, "OLLAMA_HOST is not usable");
    let run = start("deepseek");
    sandbox.model.next().say("ok");
    run.succeeds();
}

#[test]
fn the_test_server_refuses_what_the_providers_refuse() {
    let function = json!({"name": "f", "arguments": "{}"});
    let reply = json!({"role": "assistant", "content": "So", "tool_calls": [{"id": "a", "function": function}]});
    let answered = json!([reply, {"role": "tool", "tool_call_id": "a", "content": ""}]);
    let thought = json!([{"role": "assistant", "content": [{"type": "thinking"}]}, {"role": "user"}]);
    let tools = json!([{"function": {"name": "f", "parameters": {"type": "object", "anyOf": []}}}]);
    for (path, body, refusal) in [
        ("/chat/completions", json!({"model": "local", "messages": [reply]}), "insufficient tool messages"),
        ("/chat/completions", json!({"model": "local", "tools": tools}), "at the top level"),
        ("/chat/completions", json!({"model": "deepseek-flash", "messages": answered}), "must be passed back"),
        ("/gemini/chat/completions", json!({"model": "gemini", "messages": answered}), "missing a thought_signature"),
        ("/openrouter/chat/completions", json!({"model": "gemini", "messages": answered}), "to be preserved"),
        ("/v1/messages", json!({"model": "claude", "max_tokens": 9, "messages": thought}), "The final block"),
        ("/responses", json!({"model": "gpt", "input": [{"type": "reasoning", "summary": []}]}), "not persisted"),
    ] {
        let head = format!("POST {path} HTTP/1.1\ncontent-type: application/json");
        assert_contains(&strict::check(&head, &body.to_string()).unwrap_err(), refusal);
    }
}

#[test]
fn a_long_history_is_sent_whole() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let (run, name) = (sandbox.start(&["go"]), "阿".repeat(7000));
    (0..5).for_each(|_| drop(sandbox.model.next().call(&[("greet", &json!({"name": name}).to_string())])));
    let texts = sandbox.model.next().say("ok").texts();
    assert_eq!(texts.iter().filter(|text| **text == format!("Hello, {name}!")).count(), 5);
    run.succeeds();
}

#[test]
fn a_dialect_leaves_out_what_its_servers_refuse() {
    let sandbox = Sandbox::plain(&[]);
    let fields =
        ["max_tokens", "max_completion_tokens", "thinking", "reasoning_content", "cache_control", "output_config"];
    for (provider, dialect, expected) in [
        ("deepseek", "deepseek", &["max_tokens", "thinking", "reasoning_content"][..]),
        ("deepseek", "openai", &["max_completion_tokens"]),
        ("deepseek", "plain", &["max_tokens"]),
        ("anthropic", "anthropic", &["max_tokens", "cache_control", "output_config"]),
        ("anthropic", "plain", &["max_tokens"]),
    ] {
        let name = if dialect == "openai" { "gpt-5.5" } else { "local" };
        let model = format!(
            "- {{ id: llm, config: {{ provider: {provider}, model: {name}, maxTokens: 9, reasoningEffort: 'off' }} }}"
        );
        sandbox.patch(&format!("{model}\n- {{ id: llm-{provider}, config: {{ dialect: {dialect} }} }}"));
        let run = sandbox.start(&["go"]);
        let body = if provider == "deepseek" {
            sandbox.model.next().call(&[("skill", "{}")]);
            sandbox.model.next().say("ok").body
        } else {
            say("anthropic", sandbox.model.next(), "ok").body
        };
        run.succeeds();
        assert_eq!(
            Vec::from_iter(fields.into_iter().filter(|field| body.contains(&format!("\"{field}\":")))),
            expected
        );
    }
}
