//! Anthropic's protocol, and conversations that change provider.

use crate::server::Request;
use crate::support::*;
use serde_json::{Value, json};

/// Streams whole blocks, as the protocol allows.
fn reply(request: Request, blocks: &[Value]) -> Request {
    let block = |(index, block)| {
        let start = json!({"type": "content_block_start", "index": index, "content_block": block});
        [start, json!({"type": "content_block_stop", "index": index})]
    };
    let end = [json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}), json!({"type": "message_stop"})];
    let events = blocks.iter().enumerate().flat_map(block).chain(end);
    request.ok(&String::from_iter(events.map(|event| format!("data: {event}\n\n"))))
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn thinking() -> Value {
    json!({"type": "thinking", "thinking": "Hm.", "signature": "c2ln"})
}

fn greeting(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "greet", "input": {"name": "Ada"}})
}

#[test]
fn a_conversation_changes_provider_between_turns() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start(&["go"]);
    sandbox.model.next().call(&[("greet", ADA), ("greet", "{")]);
    sandbox.model.next().call(&[("greet", ADA)]);
    sandbox.model.next().say("First.");
    run.succeeds();

    let run = sandbox.start(&["--resume", "last", "--model", "anthropic/claude-x", "more"]);
    sandbox.model.next().begin("529 Overloaded", r#"{"type":"error","error":{"type":"overloaded_error"}}"#);
    let blocks = [thinking(), json!({"type": "redacted_thinking", "data": "ZGF0YQ=="}), greeting("toolu_1")];
    let first = reply(sandbox.model.next(), &blocks);
    let second = reply(sandbox.model.next(), &[text("Second.")]);
    assert_eq!(run.succeeds(), "Second.\n");
    assert!(first.head.starts_with("POST /v1/messages ") && !first.head.contains("authorization"));
    [&format!("x-api-key: {KEY}"), "anthropic-version: 2023-06-01"]
        .into_iter()
        .for_each(|line| assert_contains(&first.head, line));
    let (body, messages) = (second.json(), second.json()["messages"].as_array().unwrap().clone());
    assert_eq!((&body["model"], &body["tools"][0]["input_schema"]["type"]), (&json!("claude-x"), &json!("object")));
    assert!(body["max_tokens"].is_u64() && body["system"].is_string());
    assert!(messages.iter().zip(["user", "assistant"].iter().cycle()).all(|(message, role)| message["role"] == *role));
    let ids = |kind: &str| {
        let blocks = messages.iter().flat_map(|message| message["content"].as_array().unwrap());
        Vec::from_iter(blocks.filter_map(|block| block[kind].as_str()))
    };
    assert_eq!(ids("id"), ids("tool_use_id"));
    assert_eq!(std::collections::BTreeSet::from_iter(ids("id")).len(), 4, "the other server repeated its ids");
    assert_eq!(
        (&messages[1]["content"][1]["input"], &messages[2]["content"][1]["is_error"]),
        (&json!({}), &json!(true))
    );
    assert_eq!(messages[7]["content"], json!(blocks));

    let run = sandbox.start(&["--resume", "last", "the choice stays"]);
    assert!(reply(sandbox.model.next(), &[text("ok")]).body.starts_with(second.body.strip_suffix("]}]}").unwrap()));
    run.succeeds();

    let run = sandbox.start(&["--resume", "last", "--model", "deepseek", "back"]);
    let messages = sandbox.model.next().say("Third.").json()["messages"].clone();
    assert_eq!((&messages[9]["reasoning_content"], &messages[10]["tool_call_id"]), (&json!("Hm."), &json!("toolu_1")));
    run.succeeds();
}

#[test]
fn the_provider_is_swapped_in_a_turn_and_stale_thinking_is_left_out() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start_verbose(&["go"]);
    let request = sandbox.model.next();
    let anthropic = "- { id: llm, config: { provider: anthropic, reasoningEffort: high } }\n";
    run.swap("llm", || sandbox.patch(anthropic));
    request.call(&[("greet", ADA)]);
    let request = reply(sandbox.model.next(), &[thinking(), greeting("toolu_1")]).json();
    assert_eq!(request["messages"][2]["content"][0]["content"], "Hello, Ada!");
    assert_eq!(
        (&request["thinking"]["type"], &request["output_config"]["effort"]),
        (&json!("adaptive"), &json!("high"))
    );

    let request = sandbox.model.next();
    assert_eq!(request.json()["messages"][3]["content"][0], thinking());
    let persona = format!("{anthropic}- {{ id: system-prompt, config: {{ persona: Be terse. }} }}");
    run.swap("system-prompt", || sandbox.patch(&persona));
    reply(request, &[greeting("toolu_2")]);
    let request = reply(sandbox.model.next(), &[text("ok")]).json();
    assert_eq!(request["messages"][3]["content"], json!([greeting("toolu_1")]));
    run.succeeds();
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
        let model =
            format!("- {{ id: llm, config: {{ provider: {provider}, maxTokens: 9, reasoningEffort: 'off' }} }}");
        sandbox.patch(&format!("{model}\n- {{ id: llm-{provider}, config: {{ dialect: {dialect} }} }}"));
        let run = sandbox.start(&["go"]);
        let body = if provider == "deepseek" {
            sandbox.model.next().call(&[("skill", "{}")]);
            sandbox.model.next().say("ok").body
        } else {
            reply(sandbox.model.next(), &[text("ok")]).body
        };
        run.succeeds();
        assert_eq!(
            Vec::from_iter(fields.into_iter().filter(|field| body.contains(&format!("\"{field}\":")))),
            expected
        );
    }
}
