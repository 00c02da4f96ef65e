//! OpenAI's Responses API.

use super::replies::{THOUGHT, call, function_call, items, output_message, reasoning, say};
use super::{ada, turn};
use crate::support::*;
use serde_json::{Value, json};

#[test]
fn items_go_back_as_they_came() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start(&["--model", "openai", "go"]);
    let request = sandbox.model.next();
    let output = [
        reasoning(&request, "msg_a"),
        output_message("msg_a", "One moment.", "commentary"),
        function_call("fc_a", "greet", ADA),
        reasoning(&request, "fc_b"),
        function_call("fc_b", "greet", ADA),
    ];
    let first = items(request, &output, "completed");
    let second = say("openai", sandbox.model.next(), "ok").json();
    run.succeeds();
    assert!(first.head.starts_with("POST /openai/responses "));
    assert_eq!((&second["store"], &second["tools"][0]["strict"]), (&json!(false), &json!(false)));
    assert_eq!(second["input"].as_array().unwrap()[1..6], output);
    assert_eq!(sandbox.logged("assistant/message")[0]["message"]["content"][0]["text"], THOUGHT);
}

#[test]
fn reasoning_that_led_to_nothing_is_left_out() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let mut run = sandbox.start(&["--model", "openai", "go"]);
    let request = sandbox.model.next();
    let output =
        [output_message("msg_a", "So", "commentary"), reasoning(&request, "fc_a"), function_call("fc_a", "greet", "{")];
    items(request, &output, "incomplete");
    run.exits(1);
    let body: Value = serde_json::from_str(&turn(&sandbox, "openai", &["--resume", "last", "again"], "ok")).unwrap();
    let texts = Vec::from_iter(body["input"].as_array().unwrap().iter().map(|item| item["content"].clone()));
    assert_eq!(texts, ["go", "So", "again"]);
}

#[test]
fn an_organisation_that_gets_no_summaries_is_asked_only_once() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start(&["--model", "openai", "go"]);
    let refusal = json!({"error": {"message": "Your organization must be verified to generate reasoning summaries."}});
    assert_eq!(
        sandbox.model.next().begin("400 Bad Request", &refusal.to_string()).json()["reasoning"]["summary"],
        "auto"
    );
    let (second, seal) = call("openai", sandbox.model.next(), "greet", &ada());
    let third = say("openai", sandbox.model.next(), "ok");
    run.succeeds();
    assert!(second.json()["reasoning"].is_null() && third.json()["reasoning"].is_null());
    assert_contains(&third.body, &seal);
}
