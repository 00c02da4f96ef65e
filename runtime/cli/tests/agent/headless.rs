//! What a user of the command line sees, and what the server receives.

use crate::server::event;
use crate::support::*;
use serde_json::{Value, json};
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use tenon_tests::wait_until;

#[test]
fn the_server_receives_the_snapshot() {
    let sandbox = Sandbox::plain(&["greet-tool", "house-rules", "permission-gate"]);
    sandbox.patch("- { id: permission-gate, config: { deny: [skill] } }");
    sandbox.write("work/AGENTS.md", "Be brief.\n");
    let run = sandbox.start(&["Greet", "Ada"]);
    let calls = [("greet", ADA), ("house_rule_check", r#"{"message":"Fix"}"#), ("skill", r#"{"name":"x"}"#)];
    let first = sandbox.model.next().call(&calls);
    let second = sandbox.model.next().say("Done.");
    assert_eq!(run.succeeds(), "Done.\n");

    assert!(second.head.starts_with("POST /chat/completions "));
    assert_contains(&second.head, &format!("authorization: Bearer {KEY}"));
    assert!(second.body.starts_with(first.body.strip_suffix("]}").unwrap()), "the prefix must stay cacheable");
    let received: Value = serde_json::from_str(&second.body.replace(sandbox.root.to_str().unwrap(), "ROOT")).unwrap();
    let expected: Value = serde_json::from_str(include_str!("request.json")).unwrap();
    assert!(received == expected, "request.json differs from what was received:\n{received:#}");
}

#[test]
fn a_stored_log_replays_without_a_server() {
    let (original, copy) = (Sandbox::plain(&["greet-tool"]), Sandbox::plain(&["greet-tool"]));
    let run = original.start(&["go"]);
    original.model.next().call(&[("greet", ADA)]);
    original.model.next().say("Greeted her.");
    run.succeeds();
    let file = json!(original.log());
    copy.patch(&format!(
        "- {{ id: llm, config: {{ provider: replay }} }}\n- {{ id: llm-replay, config: {{ file: {file} }} }}"
    ));
    assert_eq!(Running::of(copy.headless(&["go"]).env_remove("DEEPSEEK_API_KEY")).succeeds(), "Greeted her.\n");
    assert_eq!(copy.logged("tool/result")[0]["text"], "Hello, Ada!");
    assert!(copy.model.is_unvisited());
}

#[test]
fn a_task_comes_from_stdin_and_json_is_the_log() {
    let sandbox = Sandbox::plain(&[]);
    let task = File::open(sandbox.write("task", "\u{feff}北京\n")).unwrap();
    let run = Running::of(sandbox.headless(&["--json"]).stdin(task));
    assert_eq!(sandbox.model.next().say("ok").last_text(), "北京");
    let without_session = |line: &str| {
        let mut event: Value = serde_json::from_str(line).unwrap();
        event.as_object_mut().unwrap().remove("session").unwrap();
        event
    };
    assert_eq!(Vec::from_iter(run.succeeds().lines().map(without_session)), sandbox.records());
}

#[test]
fn the_list_has_dates_and_first_prompts() {
    let sandbox = Sandbox::plain(&[]);
    let run = sandbox.start(&["北京\nweather\u{1b}[2J"]);
    sandbox.model.next().say("ok");
    run.succeeds();
    sandbox.resume();
    let listed = sandbox.start(&["--list"]).succeeds();
    let [id, date, folder, name] = Vec::from_iter(listed.split('\t'))[..] else { panic!("{listed}") };
    assert!(sandbox.log().parent().unwrap().ends_with(id) && date.ends_with(" GMT") && folder.ends_with("/work"));
    assert_eq!(name, "北京 weather [2J\n");
}

#[test]
fn mistakes_in_the_command_are_named() {
    let sandbox = Sandbox::plain(&[]);
    sandbox.start(&[]).fails(2, "give a task");
    sandbox.start(&["--jsno", "go"]).fails(2, "--json");
    sandbox.start(&["--resume", "last", "go"]).fails(1, "no conversation");
    sandbox.start(&["--resume", "../x", "go"]).fails(1, "is no session id");
    sandbox.start(&["--model", "antropic", "go"]).fails(1, "there are: anthropic, deepseek");
    sandbox.write("home/plugins/broken.so", "no library");
    sandbox.start(&["go"]).fails(1, "broken.so");
    assert!(sandbox.model.is_unvisited());
}

#[test]
fn a_signal_closes_the_turn_and_keeps_what_was_said() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let sandbox = Sandbox::plain(&[]);
        let run = sandbox.start(&["go"]);
        let _open = sandbox.model.next().begin("200 OK", &event(json!({"content": "Half"}), None));
        sandbox.start(&["--resume", "last", "me too"]).fails(1, "in use by another process");
        run.signal(signal);
        run.fails(code, "ABORTED");
        assert_eq!(sandbox.logged("turn/end")[0]["reason"], "aborted");
        assert_eq!(sandbox.resume()[1..], ["go", "Half", "again"]);
    }
}

#[test]
fn limits_fail_the_run() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    sandbox.patch("- { id: agent-loop, config: { maxSteps: 2 } }");
    let run = sandbox.start(&["go"]);
    (0..2).for_each(|_| drop(sandbox.model.next().call(&[("greet", ADA)])));
    run.fails(1, "STEP_LIMIT");

    let mut run = sandbox.start(&["--resume", "last", "more"]);
    let cut = json!({"content": "Cut", "tool_calls": [{"id": "c", "function": {"name": "greet", "arguments": "{"}}]});
    sandbox.model.next().ok(&event(cut, Some("length")));
    run.exits(1);
    assert_eq!((run.stdout().as_str(), sandbox.logged("tool/call").len()), ("Cut\n", 2));
    assert_contains(&run.stderr(), "MAX_TOKENS");
}

#[test]
fn a_tool_runs_without_a_model() {
    let sandbox = Sandbox::plain(&["greet-tool", "house-rules", "permission-gate"]);
    assert_eq!(sandbox.tool(&["greet", ADA]).succeeds(), "Hello, Ada!\n");
    assert_eq!(sandbox.tool(&["house_rule_check", r#"{"message":"Fix #123"}"#]).succeeds(), "{\"ok\":true}\n");
    assert_contains(&sandbox.tool(&["--profile", "headless"]).succeeds(), "Greet someone by name.");
    sandbox.tool(&["greet"]).fails(1, "INVALID_ARGS");
    sandbox.tool(&["gret"]).fails(1, "did you mean `greet`?");

    // Only the running host has this patch.
    let patch = sandbox.write("deny.yml", "- { id: permission-gate, config: { deny: [greet] } }");
    let host = Running::of(sandbox.program(TENON).args(["run", "--patch"]).arg(patch));
    wait_until("the host", || host.stderr().contains("runs the profile"));
    sandbox.tool(&["greet", ADA]).fails(1, "DENIED");
}

#[test]
fn keys_come_from_files_in_order_and_a_dotenv_cannot_redirect_them() {
    let (sandbox, elsewhere) = (Sandbox::plain(&[]), crate::server::Server::start());
    let keyless = || Running::of(sandbox.headless(&["go"]).env("DEEPSEEK_API_KEY", ""));
    let expect_key = |key: &str| {
        let run = keyless();
        assert_contains(&sandbox.model.next().say("ok").head, &format!("Bearer {key}\n"));
        run.succeeds();
    };
    keyless().fails(1, "export DEEPSEEK_API_KEY=");
    sandbox.write(
        "work/.env",
        format!("\u{feff}export DEEPSEEK_API_KEY=\"from-work\"\r\nDEEPSEEK_BASE_URL={}\r\n", elsewhere.url),
    );
    expect_key("from-work");
    sandbox.write("home/.env", "DEEPSEEK_API_KEY=from-home # mine\n");
    expect_key("from-home");
    let file = sandbox.write("home/.credentials.yaml", "version: 1\nrefs:\n  DEEPSEEK_API_KEY: from-file\n");
    fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    keyless().fails(1, "chmod 600");
    fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    expect_key("from-file");
    fs::write(&file, "version: 1\nrefs: from-file\n").unwrap();
    assert!(!keyless().fails(1, "line 2").contains("from-file"));
    assert!(elsewhere.is_unvisited());
}

#[test]
fn a_key_reaches_no_log_error_or_dump() {
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = Running::of(sandbox.headless(&["go"]).env("TENON_LOG", "trace"));
    sandbox.model.next().begin("401 No", &json!({"error": {"message": format!("bad key {KEY}")}}).to_string());
    let stderr = run.fails(1, "AUTH: the server answered 401: bad key [redacted]");
    let dump = sandbox.start(&["--dump-config"]).succeeds();
    assert!([stderr, dump, fs::read_to_string(sandbox.log()).unwrap()].iter().all(|text| !text.contains(KEY)));
    assert_eq!(sandbox.tool(&["greet", &json!({"name": KEY}).to_string()]).succeeds(), "Hello, [redacted]!\n");
}

#[test]
fn the_docs_show_a_real_tool_and_a_log_that_opens() {
    let block = |page: &str, language: &str| {
        let text = fs::read_to_string(tenon_tests::checkout().join("docs").join(page)).unwrap();
        text.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap().to_owned()
    };
    assert!(include_str!("../../../../plugins/examples/greet-tool/src/lib.rs").ends_with(&block("agent.md", "rust")));

    let sandbox = Sandbox::plain(&[]);
    sandbox.write("home/sessions/1a/log.jsonl", block("session-log.md", "jsonl"));
    sandbox.patch(&block("models.md", "yaml").replace("http://127.0.0.1:8080", &sandbox.model.url));
    let run = Running::of(sandbox.headless(&["--resume", "1a", "again"]).env_remove("DEEPSEEK_API_KEY"));
    let request = sandbox.model.next().say("ok");
    assert_eq!(request.texts()[1..], ["Hi", "again"]);
    assert!(request.head.starts_with("POST /v1/chat/completions ") && !request.head.contains("authorization"));
    run.succeeds();
}

#[test]
fn the_scripted_model_of_the_manual_calls_a_tool() {
    let page = std::fs::read_to_string(tenon_tests::checkout().join("docs/agent.md")).unwrap();
    let script = page.split_once("# script.yml\n").unwrap().1.split_once("```").unwrap().0;
    let sandbox = Sandbox::with(&["greet-tool"]);
    sandbox.write("work/script.yml", script);
    assert_eq!(sandbox.start(&["--patch", "script.yml", "go"]).succeeds(), "I have greeted Ada.\n");
    assert_eq!(sandbox.logged("tool/result")[0]["text"], "Hello, Ada!");
}
