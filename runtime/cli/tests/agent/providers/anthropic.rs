//! Anthropic's protocol, and conversations that change to it.

use super::replies::{blocks as reply, blocks_ending, signed};
use crate::support::*;
use serde_json::{Value, json};
use std::fs;

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn thinking() -> Value {
    json!({"type": "thinking", "thinking": "Hm."})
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
    let blocks = [thinking(), json!({"type": "redacted_thinking"}), greeting("toolu_1")];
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
    assert_eq!(messages[7]["content"], json!(signed(&first.json(), &blocks)));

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

    let sent = signed(&request, &[thinking()]);
    let request = sandbox.model.next();
    assert_eq!(request.json()["messages"][3]["content"][0], sent[0]);
    let persona = format!("{anthropic}- {{ id: system-prompt, config: {{ persona: Be terse. }} }}");
    run.swap("system-prompt", || sandbox.patch(&persona));
    reply(request, &[greeting("toolu_2")]);
    let request = reply(sandbox.model.next(), &[text("ok")]).json();
    assert_eq!(request["messages"][3]["content"], json!([greeting("toolu_1")]));
    run.succeeds();
}

#[test]
fn thinking_between_calls_goes_back_in_its_place() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start(&["--model", "anthropic", "go"]);
    let blocks = [thinking(), greeting("toolu_1"), thinking(), text("And again."), greeting("toolu_2")];
    let first = reply(sandbox.model.next(), &blocks).json();
    let second = reply(sandbox.model.next(), &[text("ok")]).json();
    run.succeeds();
    assert_eq!(first["thinking"], json!({"type": "adaptive", "display": "summarized"}));
    assert_eq!(second["messages"][1]["content"], json!(signed(&first, &blocks)));
}

#[test]
fn a_reply_that_was_cut_short_goes_back_without_its_thinking() {
    for (blocks, expected) in [
        (vec![thinking()], &[][..]),
        (vec![text("\n\n"), thinking()], &[]),
        (vec![thinking(), text("So"), thinking()], &[text("So")]),
        (vec![thinking(), greeting("toolu_1"), thinking(), text("So")], &[text("So")]),
    ] {
        let sandbox = Sandbox::plain(&["greet-tool"]);
        let mut run = sandbox.start(&["--model", "anthropic", "go"]);
        blocks_ending(sandbox.model.next(), &blocks, "max_tokens");
        run.exits(1);
        let run = sandbox.start(&["--resume", "last", "again"]);
        let request = reply(sandbox.model.next(), &[text("ok")]).json();
        run.succeeds();
        let replies = request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant");
        assert_eq!(Vec::from_iter(replies.flat_map(|it| it["content"].as_array().unwrap().clone())), expected);
    }
}

/// That build logged a reply's calls last, and sealed no place.
#[test]
fn a_log_of_version_0_1_resumes_with_the_thinking_whose_place_is_certain() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start(&["--model", "anthropic", "go"]);
    reply(sandbox.model.next(), &[thinking(), greeting("toolu_1")]);
    reply(sandbox.model.next(), &[thinking(), greeting("toolu_2"), thinking(), greeting("toolu_3")]);
    reply(sandbox.model.next(), &[text("ok")]);
    run.succeeds();
    let as_released = |line: &str| {
        let mut record: Value = serde_json::from_str(&line.replace(":thinking@2:", ":thinking:")).unwrap();
        let Some(blocks) = record.pointer_mut("/data/message/content") else { return format!("{line}\n") };
        blocks.as_array_mut().unwrap().sort_by_key(|block| block["type"] == "tool-call");
        format!("{record}\n")
    };
    let log = fs::read_to_string(sandbox.log()).unwrap();
    fs::write(sandbox.log(), String::from_iter(log.lines().map(as_released))).unwrap();

    let run = sandbox.start(&["--resume", "last", "again"]);
    let messages = reply(sandbox.model.next(), &[text("ok")]).json()["messages"].clone();
    run.succeeds();
    assert_eq!(messages[1]["content"][0]["thinking"], "Hm.");
    assert_eq!(messages[3]["content"], json!([greeting("toolu_2"), greeting("toolu_3")]));
}

#[test]
fn an_older_model_is_given_a_budget_in_place_of_an_effort() {
    let sandbox = Sandbox::plain(&[]);
    for (effort, budget) in [("high", json!(16_000)), ("off", Value::Null)] {
        let model = json!({"provider": "anthropic", "model": "claude-haiku-4-5", "reasoningEffort": effort});
        sandbox.patch(&format!("- {{ id: llm, config: {model} }}"));
        let run = sandbox.start(&["go"]);
        assert_eq!(reply(sandbox.model.next(), &[text("ok")]).json()["thinking"]["budget_tokens"], budget);
        run.succeeds();
    }
}
