//! Long conversations.

use crate::server::{Request, event};
use crate::support::*;
use serde_json::json;
use std::fs;

const WINDOW: &str = "- { id: llm-deepseek, config: { contextWindow: 10000 } }\n";

fn greet(request: Request, name: &str) -> Request {
    request.call(&[("greet", &json!({"name": name}).to_string())])
}

fn is_for_summary(request: &Request) -> bool {
    request.last_text().contains("replaced by your summary")
}

fn overflow(request: Request) -> Vec<String> {
    request.begin("400 Bad", r#"{"error":{"message":"This model's maximum context length is 9 tokens"}}"#).texts()
}

/// Has the model call `greet` until it is asked for a summary.
fn fill(sandbox: &Sandbox, name: &str) -> (Request, Request) {
    let mut last = greet(sandbox.model.next(), name);
    for _ in 0..20 {
        match sandbox.model.next() {
            request if is_for_summary(&request) => return (last, request),
            request => last = greet(request, name),
        }
    }
    panic!("no summary was asked for");
}

fn talk(sandbox: &Sandbox, turns: usize) {
    for turn in 0..turns {
        let prompt = format!("Question {turn}");
        let run = sandbox.start(&["--resume", "last", &prompt][if turn == 0 { 2 } else { 0 }..]);
        sandbox.model.next().say(&"An answer. ".repeat(100));
        run.succeeds();
    }
}

#[test]
fn pressure_summarises_the_oldest_part_and_keeps_instructions_and_the_log() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    sandbox.patch(WINDOW);
    sandbox.write("work/AGENTS.md", "Be brief.");
    let run = sandbox.start(&["go"]);
    let (last, summary) = fill(&sandbox, &"阿".repeat(400));
    let (before, asked) = (fs::read_to_string(sandbox.log()).unwrap(), summary.texts());
    assert!(last.texts().starts_with(&asked[..asked.len() - 1]), "the prefix must stay cacheable");
    assert_eq!((summary.tools(), &summary.json()["max_tokens"]), (last.tools(), &json!(2500)));
    summary.say("Greeted many.");

    let after = sandbox.model.next().say("ok");
    run.succeeds();
    let roles = Vec::from_iter(after.json()["messages"].as_array().unwrap().iter().map(|it| it["role"].clone()));
    assert_eq!(roles, ["system", "user", "assistant", "tool", "user"]);
    assert_contains(&after.texts()[1], "Greeted many.\n</compacted-summary>");
    assert_contains(&after.last_text(), "Be brief.");
    assert!(fs::read_to_string(sandbox.log()).unwrap().starts_with(&before));
    assert_eq!(sandbox.logged("compaction/start")[0]["trigger"], "pressure");
    assert!(sandbox.resume().starts_with(&after.texts()));
}

#[test]
fn the_providers_count_decides_and_long_results_shrink_first() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    sandbox.patch(WINDOW);
    sandbox
        .write("home/skills/long.md", format!("---\nname: long\ndescription: d\n---\nSTART{}END", "x".repeat(20_000)));
    let run = sandbox.start(&["go"]);
    sandbox.model.next().call(&[("skill", r#"{"name":"long"}"#)]);
    let request = sandbox.model.next();
    assert!(request.last_text().len() > 20_000);
    let call = json!({"tool_calls": [{"id": "c0", "function": {"name": "greet", "arguments": ADA}}]});
    request.ok(&format!("data: {}\n\n{}", json!({"usage": {"prompt_tokens": 9000}}), event(call, Some("tool_calls"))));
    let texts = sandbox.model.next().say("ok").texts();
    run.succeeds();
    ["START", "characters were left out", "END"].into_iter().for_each(|part| assert_contains(&texts[4], part));
    assert!(texts[4].len() < 5200 && texts[6] == "Hello, Ada!");
}

#[test]
fn a_failed_summary_lets_the_turn_go_on_and_is_not_repeated_at_once() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    sandbox.patch(WINDOW);
    let mut run = sandbox.start(&["go"]);
    fill(&sandbox, &"a".repeat(2000)).1.say(&"Longer than before. ".repeat(3000));
    assert_eq!(greet(sandbox.model.next(), "Ada").texts()[1], "go");
    assert_eq!(sandbox.model.next().say("ok").last_text(), "Hello, Ada!");
    run.exits(0);
    assert_contains(&run.stderr(), "the summary would save nothing");
}

#[test]
fn an_overflow_compacts_in_parts_and_is_retried_once() {
    let sandbox = Sandbox::plain(&[]);
    talk(&sandbox, 6);
    let run = sandbox.start(&["--resume", "last", "too much"]);
    overflow(sandbox.model.next());
    let whole = overflow(sandbox.model.next());
    let half = sandbox.model.next().say("Part one.");
    assert!(is_for_summary(&half) && half.texts().len() < whole.len());
    assert_contains(&sandbox.model.next().say("Both parts.").texts()[1], "Part one.");
    let retry = overflow(sandbox.model.next());
    assert_contains(&retry[1], "Both parts.");
    assert_eq!(retry.last().unwrap(), "too much");
    run.fails(1, "CONTEXT_WINDOW_EXCEEDED");
    assert!(sandbox.model.is_unvisited());

    let fresh = Sandbox::plain(&[]);
    let run = fresh.start(&["one prompt cannot be compacted"]);
    overflow(fresh.model.next());
    run.fails(1, "CONTEXT_WINDOW_EXCEEDED");
}

#[test]
fn the_command_compacts_without_a_turn() {
    let sandbox = Sandbox::plain(&[]);
    talk(&sandbox, 3);
    let run = sandbox.start(&["--resume", "last", "/compact"]);
    sandbox.model.next().begin("401 No", "{}");
    run.fails(1, "AUTH");
    let run = sandbox.start(&["--resume", "last", "/compact", "keep the numbers"]);
    assert_contains(&sandbox.model.next().say("Three questions.").last_text(), "keep the numbers");
    assert_contains(&run.succeeds(), "Compacted from about");
    assert_eq!((sandbox.logged("turn/start").len(), sandbox.logged("command/ran").len()), (3, 2));
    let texts = sandbox.resume();
    assert!(texts.len() == 4 && texts[1].contains("Three questions."), "{texts:?}");
    sandbox.start(&["/compact"]).fails(1, "nothing to compact");
    assert_eq!(sandbox.logs().len(), 1);
}

#[test]
fn a_swap_in_the_middle_of_a_summary_loses_nothing() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    sandbox.patch(WINDOW);
    let (run, name) = (sandbox.start_verbose(&["go"]), "a".repeat(2000));
    let (_, summary) = fill(&sandbox, &name);
    run.swap("compaction", || {
        sandbox.patch(&format!("{WINDOW}- {{ id: compaction, config: {{ maxSummaryTokens: 77 }} }}"))
    });
    summary.say("First.");
    let (_, summary) = fill(&sandbox, &name);
    assert!(summary.texts()[1].contains("First.") && summary.json()["max_tokens"] == 77);
    summary.say("Second.");
    assert_contains(&sandbox.model.next().say("ok").texts()[1], "Second.");
    run.succeeds();
}

#[test]
fn a_call_or_a_long_thought_is_not_taken_for_a_summary() {
    let sandbox = Sandbox::plain(&[]);
    talk(&sandbox, 3);
    let run = sandbox.start(&["--resume", "last", "/compact"]);
    let call = json!({"content": "Let me look.", "tool_calls": [{"id": "c", "function": {"name": "skill"}}]});
    sandbox.model.next().ok(&event(call, Some("tool_calls")));
    assert!(sandbox.model.next().ok(&event(json!({"reasoning_content": "Hm"}), Some("length"))).tools().is_empty());
    assert_eq!(sandbox.model.next().say("The gist.").json()["thinking"]["type"], "disabled");
    run.succeeds();
    assert_contains(&sandbox.resume()[1], "The gist.");
}

#[test]
fn pressure_spares_a_result_that_the_model_has_not_seen() {
    let sandbox = Sandbox::plain(&[]);
    sandbox.patch(WINDOW);
    let text = "x".repeat(33_000);
    sandbox.write("home/skills/long.md", format!("---\nname: long\ndescription: d\n---\n{text}"));
    let run = sandbox.start(&["go"]);
    sandbox.model.next().call(&[("skill", r#"{"name":"long"}"#)]);
    assert!(is_for_summary(&sandbox.model.next().say("Asked.")));
    assert_contains(&sandbox.model.next().say("ok").texts()[3], &text);
    run.succeeds();
}
