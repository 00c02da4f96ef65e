//! Each stated limit is refused with its cause, by a process that has little memory and CPU time.

use crate::server::event;
use crate::support::*;
use serde_json::{Value, json};
use std::fs::File;
use std::io::Write;
use std::process::Command;

fn capped(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.program("sh");
    command.args(["-c", "ulimit -d 400000 && ulimit -t 30 && exec \"$@\"", "sh", TENON, "--profile", "headless"]);
    command.args(args);
    command
}

/// Makes a file that starts with `text`, and is far larger than the cap.
fn huge(sandbox: &Sandbox, name: &str, text: &str) {
    File::options().write(true).open(sandbox.write(name, text)).unwrap().set_len(4 << 30).unwrap();
}

#[test]
fn an_endless_task_is_refused() {
    let sandbox = Sandbox::plain(&[]);
    Running::of(capped(&sandbox, &[]).stdin(File::open("/dev/zero").unwrap())).fails(1, "a task may be 16 MiB at most");
}

#[test]
fn an_endless_reply_is_refused_and_not_asked_for_again() {
    let sandbox = Sandbox::plain(&[]);
    let call = |index| event(json!({"tool_calls": [{"index": index, "function": {"name": "f"}}]}), None);
    for (start, again, cause) in [
        ("data: ", "x".repeat(1 << 16), "an event may be 16 MiB at most"),
        ("", event(json!({"content": "x".repeat(1 << 16)}), None), "a reply may have 16 MiB at most"),
        ("", String::from_iter((0..2000).map(call)), "a reply may have 1024 calls at most"),
    ] {
        let run = Running::of(&mut capped(&sandbox, &["go"]));
        let mut reply = sandbox.model.next().begin("200 OK", start);
        while reply.stream.write_all(again.as_bytes()).is_ok() {}
        run.fails(1, cause);
    }
    assert!(sandbox.model.is_unvisited());
}

#[test]
fn huge_skills_and_instructions_are_named_and_the_turn_goes_on() {
    let sandbox = Sandbox::plain(&[]);
    huge(&sandbox, "home/skills/huge.md", "---\ndescription: d\n---\n");
    huge(&sandbox, "work/AGENTS.md", "Be brief.");
    sandbox.write("home/skills/deep.md", format!("---\ndescription: d\nmore: {}\n---\n", "[".repeat(500_000)));
    sandbox.write("home/skills/long.md", format!("---\ndescription: {}\n---\n", "长".repeat(2000)));
    let mut run = Running::of(&mut capped(&sandbox, &["go"]));
    let texts = sandbox.model.next().say("ok").texts();
    run.exits(0);
    assert!(texts[1].len() < 66_000 && texts[1].contains("Be brief.") && texts[1].contains("[the rest is left out]"));
    assert_contains(&texts[2], &format!("<available_skills>\n- long: {}\n</", "长".repeat(1024)));
    for cause in ["huge.md is no skill: it may be 1 MiB at most", "may be 16 KiB at most", "may have 65536 bytes"] {
        assert_contains(&run.stderr(), cause);
    }
}

#[test]
fn a_huge_file_of_keys_is_refused() {
    let sandbox = Sandbox::plain(&[]);
    huge(&sandbox, "work/.env", "DEEPSEEK_API_KEY=key\n");
    Running::of(capped(&sandbox, &["go"]).env_remove("DEEPSEEK_API_KEY")).fails(1, ".env: it may be 1 MiB at most");
}

#[test]
fn too_many_questions_options_and_things_to_do_are_refused() {
    let sandbox = Sandbox::with(&[]);
    let ask = |questions, options| {
        let question = json!({"question": "?", "options": vec![json!({"label": "a"}); options]});
        ("ask_user_question", json!({"questions": vec![question; questions]}))
    };
    let plan = |items| ("todo_write", json!({"todos": vec![json!({"content": "a", "status": "pending"}); items]}));
    let cases: [((&str, Value), &str); 5] = [
        (ask(4, 9), "nobody to ask"),
        (ask(5, 0), "ask 1 to 4 questions"),
        (ask(1, 10), "9 options at most"),
        (plan(100), "100 pending"),
        (plan(101), "100 items at most"),
    ];
    let (run, mut request) = (sandbox.start(&["go"]), sandbox.model.next());
    for ((tool, arguments), expected) in cases {
        request.call(&[(tool, &arguments.to_string())]);
        request = sandbox.model.next();
        assert_contains(&request.last_text(), expected);
    }
    request.say("ok");
    run.succeeds();
}

#[test]
fn tokens_retries_and_waits_have_their_limits() {
    let sandbox = Sandbox::plain(&[]);
    sandbox.patch(
        "- { id: agent-loop, config: { maxTurnTokens: 50 } }\n- { id: llm-retry, merge: { maxRetryAfterMs: 40 } }",
    );
    let run = sandbox.start(&["go"]);
    (0..6).for_each(|_| drop(sandbox.model.next().begin("429 Slow\r\nretry-after: 86400", "{}")));
    run.fails(1, "RATE_LIMIT");
    assert_eq!(Vec::from_iter(sandbox.logged("llm/retry").iter().map(|retry| retry["delayMs"].clone())), [40; 5]);

    let run = sandbox.start(&["go"]);
    let call = event(json!({"tool_calls": [{"id": "c", "function": {"name": "skill"}}]}), Some("tool_calls"));
    sandbox.model.next().ok(&format!("data: {}\n\n{call}", json!({"usage": {"prompt_tokens": 50}})));
    run.fails(1, "TOKEN_LIMIT: the turn reached its limit of 50 tokens");
}
