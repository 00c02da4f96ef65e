//! Servers, models and disks that go wrong. After each, the conversation can go on.

use crate::server::event;
use crate::support::*;
use serde_json::json;
use std::fs;
use std::io::Write;
use tenon_tests::wait_until;

#[test]
fn passing_failures_are_retried_and_leave_nothing_in_the_history() {
    let sandbox = Sandbox::plain(&[]);
    sandbox.patch("- { id: llm-retry, merge: { maxRetries: 6 } }");
    let (run, half) = (sandbox.start(&["go"]), event(json!({"content": "void"}), None));
    let first = sandbox.model.next().begin("502 Bad Gateway", "<html><title>Bad Gateway</title></html>").body;
    sandbox.model.next().begin("429 Slow\r\nretry-after: 0.02", "{}");
    sandbox.model.next().ok(&half);
    sandbox.model.next().begin("200 OK\r\ncontent-length: 9999", &half);
    sandbox.model.next().ok(&format!("{half}data: {{\"error\":{{\"message\":\"busy\"}}}}\n\n"));
    sandbox.model.next().ok("data: [DONE]\n\n");
    assert_eq!(sandbox.model.next().say("whole").body, first);
    assert_eq!(run.succeeds(), "whole\n");

    let retries = sandbox.logged("llm/retry");
    let codes = Vec::from_iter(retries.iter().map(|retry| retry["failure"]["code"].as_str().unwrap()));
    assert_eq!(codes, ["SERVER", "RATE_LIMIT", "STREAM_CLOSED", "TRANSPORT", "SERVER", "EMPTY_RESPONSE"]);
    assert_eq!(retries[1]["delayMs"], 20);
    assert_eq!(sandbox.resume()[1..], ["go", "whole", "again"]);
}

#[test]
fn a_stalled_stream_times_out() {
    let sandbox = Sandbox::plain(&[]);
    sandbox
        .patch("- { id: llm-retry, merge: { maxRetries: 0 } }\n- { id: llm-deepseek, config: { idleTimeoutMs: 300 } }");
    let run = sandbox.start(&["go"]);
    let _open = sandbox.model.next().begin("200 OK", ": keep-alive\n\n");
    run.fails(1, "TIMEOUT");
    sandbox.patch("");
    assert_eq!(sandbox.resume()[1..], ["go", "again"]);
}

#[test]
fn a_stream_of_keep_alives_times_out() {
    let sandbox = Sandbox::plain(&[]);
    let rows =
        ["deepseek", "anthropic"].map(|name| format!("- {{ id: llm-{name}, config: {{ idleTimeoutMs: 500 }} }}\n"));
    sandbox.patch(&(rows.concat() + "- { id: llm-retry, merge: { maxRetries: 0 } }"));
    let empty_delta = event(json!({"content": ""}), None);
    for (provider, keep_alive) in
        [("deepseek", ": keep-alive\n\n"), ("deepseek", &empty_delta), ("anthropic", "data: {\"type\":\"ping\"}\n\n")]
    {
        let run = sandbox.start(&["--model", provider, "go"]);
        let mut open = sandbox.model.next().begin("200 OK", "");
        wait_until("the client to hang up", || open.stream.write_all(keep_alive.as_bytes()).is_err());
        run.fails(1, "TIMEOUT");
    }
}

#[test]
fn a_limit_by_the_minute_is_waited_out_though_it_mentions_billing() {
    let sandbox = Sandbox::plain(&[]);
    let run = sandbox.start(&["--model", "gemini", "go"]);
    let message = "You exceeded your current quota, please check your plan and billing details.";
    let refusal = json!([{"error": {"code": 429, "message": message, "details": [{"retryDelay": "0.03s"}]}}]);
    sandbox.model.next().begin("429 Too Many Requests", &refusal.to_string());
    sandbox.model.next().say("ok");
    assert_eq!(run.succeeds(), "ok\n");
    assert_eq!(sandbox.logged("llm/retry")[0]["delayMs"], 30);
}

#[test]
fn lasting_failures_end_the_run_with_their_cause() {
    let (sandbox, elsewhere) = (Sandbox::plain(&[]), crate::server::Server::start());
    let redirect = format!("307 Moved\r\nlocation: {}", elsewhere.url);
    for (status, body, cause) in [
        ("200 OK", "<html><title>Sign in</title></html>", "an HTML page titled \"Sign in\""),
        ("404 Not Found", "<html></html>", "HTTP_404: the server answered 404: an HTML page"),
        ("402 Pay", r#"{"error":{"message":"Insufficient Balance"}}"#, "QUOTA"),
        (&redirect, "", "HTTP_307"),
    ] {
        let run = sandbox.start(&["go"]);
        sandbox.model.next().begin(status, body);
        run.fails(1, cause);
    }
    assert!(elsewhere.is_unvisited());
}

#[test]
fn every_bad_call_gets_an_error_that_the_model_can_act_on() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start(&["go"]);
    sandbox.model.next().call(&[
        ("Greet", ADA),
        ("greet", "{\"name\":"),
        ("greet", r#"{"name":7}"#),
        ("greet", ""),
        ("", "[]"),
    ]);
    let request = sandbox.model.next().say("Sorry.");
    run.succeeds();
    let causes = ["did you mean `greet`?", "not JSON", "/name: ", "\"name\" is a required", "there is no tool"];
    assert_eq!(request.texts().len(), 3 + causes.len());
    request.texts()[3..].iter().zip(causes).for_each(|(text, cause)| assert_contains(text, cause));
    assert_eq!(request.json()["messages"][2]["tool_calls"][1]["function"]["arguments"], "{}");
}

#[test]
fn recorded_reasoning_goes_back_with_its_calls() {
    let Some(reply) = recorded("deepseek-reasoning-two-tool-calls.sse") else { return };
    let sandbox = Sandbox::plain(&[]);
    let run = sandbox.start(&["go"]);
    sandbox.model.next().ok(&reply);
    let messages = sandbox.model.next().say("ok").json()["messages"].clone();
    run.succeeds();
    assert_contains(messages[2]["reasoning_content"].as_str().unwrap(), "Tokyo");
    assert_eq!(messages[2]["content"], "");
    assert_eq!(messages[2]["tool_calls"][1]["id"], messages[4]["tool_call_id"]);
    assert_eq!(sandbox.logged("assistant/message")[0]["usage"]["cacheReadTokens"], 384);
}

#[test]
fn a_full_disk_stops_the_work_and_spares_the_log() {
    let sandbox = Sandbox::plain(&[]);
    // With the signal ignored, writes past the limit fail as they do on a full disk.
    let limited = ["-c", "trap '' XFSZ; ulimit -f 32; exec \"$@\"", "sh", TENON, "--profile", "headless", "go"];
    let run = Running::of(sandbox.program("sh").args(limited));
    sandbox.model.next().call(&[("skill", &json!({"name": "x".repeat(100_000)}).to_string())]);
    run.fails(1, "log.jsonl: File too large");
    assert!(sandbox.logged("tool/call").is_empty());
    assert_eq!(sandbox.resume()[1..], ["go", "again"]);
}

#[test]
fn a_crash_at_any_point_of_a_turn_is_repaired() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start(&["go"]);
    sandbox.model.next().call(&[("greet", ADA), ("greet", ADA)]);
    sandbox.model.next().say("ok");
    run.succeeds();
    let whole = fs::read_to_string(sandbox.log()).unwrap();
    let mut codes = std::collections::BTreeSet::new();
    for (end, _) in whole.match_indices('\n').filter(|(end, _)| end + 1 < whole.len()) {
        fs::write(sandbox.log(), &whole[..end + 10]).unwrap();
        let run = sandbox.start(&["--resume", "last", "again"]);
        while sandbox.model.next().say("resumed").last_text() != "again" {}
        run.succeeds();
        let (results, replies) = (sandbox.logged("tool/result"), sandbox.logged("assistant/message"));
        assert_eq!(results.len(), if replies[0].to_string().contains("tool-call") { 2 } else { 0 });
        assert_eq!(sandbox.logged("turn/start").len(), sandbox.logged("turn/end").len());
        codes.extend(results.iter().filter_map(|result| result["error"].as_str().map(String::from)));
    }
    assert_eq!(Vec::from_iter(codes), ["TOOL_NOT_STARTED", "TOOL_OUTCOME_UNKNOWN"]);

    for (from, to, cause) in [("\"seq\":3", "\"seq\":4", "line 5"), ("\"version\":1", "\"version\":9", "version 9")] {
        let damaged = whole.replacen(from, to, 1);
        fs::write(sandbox.log(), &damaged).unwrap();
        let id = sandbox.log().parent().unwrap().file_name().unwrap().to_str().unwrap().to_owned();
        sandbox.start(&["--resume", &id, "again"]).fails(1, cause);
        assert_eq!(fs::read_to_string(sandbox.log()).unwrap(), damaged);
    }
}
