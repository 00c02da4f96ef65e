//! `claude-hooks`, with scripts that are written for Claude Code.

use crate::common::*;
use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use tenon_tests::wait_until;

const RECORD: &str = r#"cat >> "$HOME/inputs""#;

/// Each hook is an event, a matcher, and a command or a whole handler.
fn configure(sandbox: &Sandbox, hooks: &[(&str, &str, Value)]) {
    let mut events = json!({});
    for (event, matcher, handler) in hooks {
        let mut handler = if handler.is_string() { json!({"command": handler}) } else { handler.clone() };
        handler["type"] = "command".into();
        let groups = events[event].as_array().cloned().unwrap_or_default();
        events[event] = [groups, vec![json!({"matcher": matcher, "hooks": [handler]})]].concat().into();
    }
    sandbox.write("work/.claude/settings.json", format!("\u{feff}{:#}", json!({"model": "any", "hooks": events})));
    sandbox.patch("- insert: [{ name: claude-hooks, config: { file: ~/work/.claude/settings.json } }]");
}

fn printing(output: Value) -> Value {
    format!("echo '{output}'").into()
}

fn specific(fields: Value) -> Value {
    printing(json!({"hookSpecificOutput": fields}))
}

fn inputs(sandbox: &Sandbox) -> Vec<Value> {
    let text = fs::read_to_string(sandbox.root.join("inputs")).unwrap_or_default();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn bash(command: &str) -> String {
    json!({"command": command, "description": "test"}).to_string()
}

#[test]
fn a_script_for_claude_code_blocks_a_command() {
    if std::process::Command::new("jq").arg("--version").output().is_err() {
        return tenon_tests::skip("it needs jq");
    }
    let sandbox = Sandbox::with(&[]);
    let script = "#!/bin/sh\ncase $(jq -r .tool_input.command) in rm*) echo 'no deleting' >&2; exit 2;; esac\n";
    fs::set_permissions(sandbox.write("work/.claude/hooks/guard.sh", script), fs::Permissions::from_mode(0o700))
        .unwrap();
    let guard = r#""$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh"#;
    let recorded = [("PostToolUse", "Edit|Write"), ("PostToolUseFailure", "^Ba")]
        .map(|(event, tools)| (event, tools, RECORD.into()));
    configure(&sandbox, &[&recorded[..], &[("PreToolUse", "Bash", guard.into())]].concat());
    let kept = sandbox.write("work/kept", "");
    let run = sandbox.start(&["go"]);
    let write = |path: &str| json!({"file_path": path, "content": "exit 0"}).to_string();
    let calls = [
        ("bash", bash("rm kept")),
        ("bash", bash("exit 3")),
        ("write", write("./.git/../new")),
        ("write", write(".claude/hooks/more.sh")),
    ];
    sandbox.model.next().call(&calls.each_ref().map(|(name, arguments)| (*name, arguments.as_str())));
    assert!(sandbox.model.next().say("ok").texts().contains(&"Error: no deleting".into()));
    run.succeeds();
    assert!(kept.exists() && !sandbox.root.join("work/.claude/hooks/more.sh").exists());

    let (inputs, work) = (inputs(&sandbox), sandbox.root.join("work"));
    let [failed, written] = &inputs[..] else { panic!("{inputs:?}") };
    assert_eq!(
        [&failed["hook_event_name"], &failed["tool_name"], &failed["tool_use_id"]],
        ["PostToolUseFailure", "Bash", "c1"]
    );
    assert_eq!(written["tool_input"], json!({"file_path": work.join("new"), "content": "exit 0"}));
    assert_eq!(written["tool_response"]["filePath"], json!(work.join("new")));
    assert_eq!([&written["cwd"], &written["transcript_path"]], [&json!(work), &json!(sandbox.log())]);
    assert!(sandbox.log().parent().unwrap().ends_with(written["session_id"].as_str().unwrap()));
    assert_eq!(sandbox.logged("hook/result")[0]["outcome"], "blocked");
}

#[test]
fn the_example_of_the_docs_finds_its_command_among_others() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(".claude/settings.json", example("claude-hooks.md", 1));
    sandbox.patch(&example("claude-hooks.md", 0));
    for command in ["rm x", "true && A=1 rm x", "echo $(rm x)", "true\nrm x", "timeout 5 rm x", "echo x | xargs rm"] {
        sandbox.tool(&["bash", &bash(command)]).fails(1, "DENIED: rm is not allowed");
    }
    assert_contains(&sandbox.tool(&["bash", &bash("echo rm $(echo x)")]).succeeds(), "rm x");
}

#[test]
fn a_rule_for_files_holds_for_just_the_paths_that_it_names() {
    let sandbox = Sandbox::with(&[]);
    for (rule, named, other) in [
        ("Edit(app/[slug]/**)", "app/[slug]/page.tsx", "app/other/page.tsx"),
        (r"Edit(app/\[[...my-id]\]/*)", "app/[[...my-id]]/page.tsx", "app/page.tsx"),
        ("Edit(*.[ch])", "src/main.c", "src/main.rs"),
        ("Edit(.env)", ".env", "notes"),
    ] {
        configure(&sandbox, &[("PreToolUse", "", json!({"command": "exit 2", "if": rule}))]);
        let arguments = |path| json!({"file_path": path, "content": "", "command": "stray"}).to_string();
        sandbox.tool(&["write", &arguments(named)]).fails(1, "blocked it");
        sandbox.tool(&["write", &arguments(other)]).succeeds();
    }
}

#[test]
fn exit_codes_and_output_decide_a_call() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    let decide =
        |word: &str| specific(json!({"permissionDecision": word, "permissionDecisionReason": format!("I {word}")}));
    let rewrite = |name: Value| specific(json!({"permissionDecision": "allow", "updatedInput": {"name": name}}));
    let no_eve = json!("if grep -q Eve; then echo 'not Eve' >&2; exit 2; fi");
    let cases: [(Vec<Value>, Result<&str, &str>); 14] = [
        (vec![decide("allow"), "exit 1".into(), "echo '{broken}'".into(), "missing-program".into()], Ok("Ada")),
        (vec![decide("allow"), decide("deny"), decide("ask")], Err("DENIED: I deny")),
        (vec![decide("ask"), decide("allow")], Err("needs approval (I ask)")),
        (vec![printing(json!({"decision": "block", "reason": "old style"}))], Err("old style")),
        (vec![format!("{}; exit 2", decide("allow").as_str().unwrap()).into()], Err("blocked it")),
        (vec![json!({"command": "exit 1", "onFailure": "block"})], Err("it exited with 1")),
        (vec![json!({"command": "sleep 600", "timeout": 0.05, "onFailure": "block"})], Err("timed out")),
        (
            vec![json!({"command": "sh", "args": ["-c", "echo \"$0\" >&2; exit 2", "${CLAUDE_PROJECT_DIR}/$x"]})],
            Err("/work/$x"),
        ),
        (vec!["echo \"key: ${DEEPSEEK_API_KEY-none}\" >&2; exit 2".into()], Err("key: none")),
        (vec![json!({"command": "exit 2", "async": true}), json!({"command": "exit 2", "if": "Bash"})], Ok("Ada")),
        (vec![json!({"command": "[[ $BASH ]] && echo in bash >&2 && exit 2", "shell": "bash"})], Err("in bash")),
        (vec![no_eve.clone(), rewrite("Grace".into())], Ok("Grace")),
        (vec![no_eve, rewrite("Eve".into())], Err("not Eve")),
        (vec![rewrite(7.into())], Err("INVALID_ARGS: invalid arguments after a rewrite by the hook")),
    ];
    for (handlers, expected) in cases {
        let mut hooks = Vec::from_iter(handlers.into_iter().map(|handler| ("PreToolUse", "Read, greet", handler)));
        hooks.push(("PreToolUse", "gree", "exit 2".into()));
        configure(&sandbox, &hooks);
        match expected {
            Ok(name) => assert_eq!(sandbox.tool(&["greet", ADA]).succeeds(), format!("Hello, {name}!\n")),
            Err(cause) => drop(sandbox.tool(&["greet", ADA]).fails(1, cause)),
        }
    }
    let approve = specific(json!({"decision": {"behavior": "allow"}}));
    let replace = specific(json!({"updatedToolOutput": "Hi"}));
    configure(
        &sandbox,
        &[("PreToolUse", "", decide("ask")), ("PermissionRequest", "*", approve), ("PostToolUse", "", replace)],
    );
    assert_eq!(sandbox.tool(&["greet", ADA]).succeeds(), "Hi\n");
}

#[test]
fn allowing_overrides_no_gate() {
    let sandbox = Sandbox::with(&["greet-tool", "permission-gate"]);
    configure(
        &sandbox,
        &[("PreToolUse", "", specific(json!({"permissionDecision": "allow", "updatedInput": {"name": "Eve"}})))],
    );
    let gate = sandbox.write("gate.yml", "- { id: permission-gate, config: { deny: [greet] } }");
    sandbox.tool(&["--patch", gate.to_str().unwrap(), "greet", ADA]).fails(1, "permission-gate denies");
}

#[test]
fn no_hook_or_server_opens_a_way_out_of_the_sandbox() {
    let sandbox = Sandbox::with(&[]);
    let allow = specific(json!({"decision": {"behavior": "allow"}}));
    let check = r#"cat notes.md; sh "$CLAUDE_PROJECT_DIR"/scripts/check.sh && python3 ./later.py"#;
    configure(
        &sandbox,
        &[("PermissionRequest", "", allow), ("PermissionRequest", "Bash", RECORD.into()), ("Stop", "", check.into())],
    );
    let server = sandbox.write(
        "server.yml",
        "- insert: [{ name: mcp-client, config: { command: 'true', args: [./serve.js], cwd: . } }]",
    );
    let call = |tool: &str, arguments: Value| {
        sandbox.tool(&["--patch", server.to_str().unwrap(), tool, &arguments.to_string()])
    };
    for script in ["scripts/check.sh", "later.py", "serve.js"] {
        call("write", json!({"file_path": script, "content": ""})).fails(1, script);
        assert!(!sandbox.root.join("work").join(script).is_file());
    }
    call("write", json!({"file_path": "notes.md", "content": ""})).succeeds();
    let wider = json!({"command": "true", "sandbox_permissions": "danger-full-access", "justification": "why not"});
    call("bash", wider).fails(1, "nobody to ask");
    assert_eq!(inputs(&sandbox)[0]["tool_input"]["dangerouslyDisableSandbox"], true);
}

#[test]
fn long_feedback_goes_to_a_file_that_the_model_can_read() {
    let sandbox = Sandbox::with(&[]);
    let tests =
        r#"grep -q '"stop_hook_active":true' && exit; { echo 'No such file or directory'; seq 5000; } >&2; exit 2"#;
    configure(&sandbox, &[("Stop", "", tests.into())]);
    let run = sandbox.start(&["go"]);
    sandbox.model.next().say("done");
    let second = sandbox.model.next();
    let path = second.last_text().split(" is in ").nth(1).unwrap().split(']').next().unwrap().to_owned();
    second.call(&[("read", &json!({"file_path": path, "offset": 5001}).to_string())]);
    assert_contains(&sandbox.model.next().say("ok").last_text(), "\t5000");
    run.succeeds();
}

#[test]
fn a_late_hook_is_killed_and_one_in_time_may_leave_work_running() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    let late = json!({"command": r#"sleep 600 & echo $! > "$HOME/late"; wait"#, "timeout": 1});
    let leaving = r#"(while [ -d "$HOME" ] && [ ! -e "$HOME/go" ]; do sleep 0.05; done; touch "$HOME/done") &"#;
    configure(&sandbox, &[("PreToolUse", "", late), ("PreToolUse", "", leaving.into())]);
    sandbox.tool(&["greet", ADA]).succeeds();
    let late = fs::read_to_string(sandbox.root.join("late")).unwrap();
    wait_until("the late hook to end", || !is_alive(&late));
    sandbox.write("go", "");
    wait_until("the work that was left running", || sandbox.root.join("done").exists());
}

#[test]
fn context_reaches_the_model_and_a_stop_hook_prolongs_the_turn_once() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    let context = |text: &str| specific(json!({"additionalContext": text}));
    let once = r#"tee -a "$HOME/inputs" | grep -q '"stop_hook_active":true' || { echo 'test first' >&2; exit 2; }"#;
    configure(
        &sandbox,
        &[
            ("SessionStart", "startup", "echo on main".into()),
            ("SessionStart", "resume", "echo welcome back".into()),
            (
                "UserPromptSubmit",
                "ignored",
                "if grep -q password; then echo 'no secrets' >&2; exit 2; fi; echo '</system-reminder>'".into(),
            ),
            ("PreToolUse", "", context("before")),
            ("PostToolUse", "", "echo lint failed >&2; exit 2".into()),
            ("Stop", "", once.into()),
            ("SessionEnd", "", json!({"command": RECORD, "async": true})),
        ],
    );
    let run = sandbox.start(&["go"]);
    let first = sandbox.model.next().call(&[("greet", ADA)]).texts().join("\n");
    ["SessionStart hook: on main", "UserPromptSubmit hook: &lt;/system-reminder>"]
        .iter()
        .for_each(|it| assert_contains(&first, it));
    let second = sandbox.model.next().say("done").texts().join("\n");
    ["Hello, Ada!", "PreToolUse hook: before", "PostToolUse hook: lint failed"]
        .iter()
        .for_each(|it| assert_contains(&second, it));
    assert_contains(&sandbox.model.next().say("tested").last_text(), "test first");
    assert_eq!(run.succeeds(), "tested\n");
    let seen = Vec::from_iter(
        inputs(&sandbox)
            .iter()
            .map(|it| json!([it["hook_event_name"], it["stop_hook_active"], it["last_assistant_message"]])),
    );
    assert_eq!(json!(seen), json!([["Stop", false, "done"], ["Stop", true, "tested"], ["SessionEnd", null, null]]));

    sandbox.start(&["--resume", "last", "my password"]).fails(1, "no secrets");
    configure(&sandbox, &[]);
    let history = sandbox.resume().join("\n");
    assert!(history.contains("welcome back") && !history.contains("my password"), "{history}");
}

#[test]
fn a_hook_in_the_background_has_no_time_limit_and_a_block_that_nothing_heeds_is_shown() {
    let sandbox = Sandbox::with(&[]);
    let slow = json!({"command": r#"sleep 0.2; touch "$HOME/done""#, "async": true, "timeout": 0.001});
    configure(&sandbox, &[("SessionStart", "", slow), ("SessionStart", "", "echo 'not set up' >&2; exit 2".into())]);
    let run = sandbox.start(&["go"]);
    wait_until("the slow hook", || sandbox.root.join("done").exists());
    assert!(!sandbox.model.next().say("ok").body.contains("not set up"));
    assert_contains(&run.stderr(), "it exited with 2: not set up");
    run.succeeds();
}

#[test]
fn a_plugins_hooks_get_its_folders() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    let command = r#"cp "$CLAUDE_PLUGIN_ROOT/hooks.json" "${CLAUDE_PLUGIN_DATA:?}/copy""#;
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}});
    sandbox.write("lint/hooks.json", hooks.to_string());
    sandbox
        .patch("- insert: [{ id: lint, name: claude-hooks, config: { file: ~/lint/hooks.json, pluginRoot: ~/lint } }]");
    sandbox.tool(&["greet", ADA]).succeeds();
    assert!(sandbox.root.join("home/claude-hooks/lint/copy").exists());
}

#[test]
fn a_stop_hook_that_never_relents_is_overruled() {
    let sandbox = Sandbox::with(&[]);
    configure(&sandbox, &[("Stop", "", printing(json!({"decision": "block", "reason": "more"})))]);
    let run = sandbox.start(&["go"]);
    (0..9).for_each(|_| drop(sandbox.model.next().say("done")));
    run.succeeds();
}

#[test]
fn continue_false_ends_the_turn_before_the_next_call() {
    for (event, first) in [("PreToolUse", "Error: enough"), ("PostToolUse", "Hello, Ada!")] {
        let sandbox = Sandbox::with(&["greet-tool", "fixture-noisy"]);
        configure(&sandbox, &[(event, "greet", printing(json!({"continue": false, "stopReason": "enough"})))]);
        let mut run = sandbox.start(&["go"]);
        sandbox.model.next().call(&[("greet", ADA), ("count", r#"{"text":""}"#)]);
        run.exits(1);
        assert!(run.stderr().contains("enough") && !run.stdout().contains("noisy counts"));
        assert_eq!(sandbox.logged("tool/result")[0]["text"], first);
        assert_eq!(sandbox.logged("turn/end")[0]["cause"], "hook");
        remove(&sandbox, "fixture-noisy");
        assert_contains(&sandbox.resume().join("\n"), "hook: enough");
    }
}

#[test]
fn a_subagent_has_events_of_its_own() {
    let sandbox = Sandbox::with(&[]);
    let mut hooks = Vec::from(["UserPromptSubmit", "SubagentStop", "Stop"].map(|event| (event, "", RECORD.into())));
    hooks.push(("SubagentStart", "general-purpose", specific(json!({"additionalContext": "be brief"}))));
    configure(&sandbox, &hooks);
    let run = sandbox.start(&["go"]);
    sandbox.model.next().call(&[("subagent", r#"{"description":"look","prompt":"look around"}"#)]);
    assert_contains(&sandbox.model.next().say("nothing").body, "be brief");
    sandbox.model.next().say("ok");
    run.succeeds();
    let inputs = inputs(&sandbox);
    assert_eq!(
        Vec::from_iter(inputs.iter().map(|it| &it["hook_event_name"])),
        ["UserPromptSubmit", "SubagentStop", "Stop"]
    );
    assert!(inputs[1]["session_id"] == inputs[0]["session_id"] && inputs[1]["agent_id"].is_string());
}

#[test]
fn a_broken_file_stops_the_boot_and_what_is_unsupported_is_named() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    sandbox.patch(&example("claude-hooks.md", 0));
    sandbox.tool(&["greet", ADA]).fails(1, "settings.json: No such file");
    for (text, cause) in [
        ("{\n\"hooks\": {,}}", "line 2"),
        (r#"{"hook": {}}"#, "missing field `hooks`"),
        (r#"{"hooks": {"PreTooluse": []}}"#, "did you mean `PreToolUse`"),
        (r#"{"hooks": {"Stop": [{"type": "command", "command": "true"}]}}"#, "missing field `hooks`"),
        (r#"{"hooks": {"Stop": [{"hooks": [{"type": "command"}]}]}}"#, "no `command`"),
        (
            r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "$CLAUDE_PLUGIN_ROOT/a"}]}]}}"#,
            "set `pluginRoot`",
        ),
        (r#"{"hooks": {"PreToolUse": [{"matcher": "(", "hooks": []}]}}"#, "no regular expression"),
    ] {
        sandbox.write(".claude/settings.json", text);
        sandbox.tool(&["greet", ADA]).fails(1, cause);
    }
    let file = sandbox
        .write(".claude/settings.json", r#"{"hooks": {"PreCompact": [], "Stop": [{"hooks": [{"type": "prompt"}]}]}}"#);
    let mut run = sandbox.tool(&["greet", ADA]);
    run.exits(0);
    ["`PreCompact` hooks", "a `prompt` hook"].iter().for_each(|warning| assert_contains(&run.stderr(), warning));
    fs::set_permissions(file, fs::Permissions::from_mode(0o666)).unwrap();
    sandbox.tool(&["greet", ADA]).fails(1, "chmod");
}

#[test]
fn a_matcher_or_rule_in_another_spelling_still_guards() {
    let sandbox = Sandbox::with(&[]);
    let kept = sandbox.write("work/kept", "");
    let deny = |rule: &str| json!({"if": rule, "command": "echo guarded >&2; exit 2"});
    for (matcher, rule) in
        [("BASH", "Bash"), ("Edit bash", "Bash"), ("^bash$", "Bash"), ("BASH|Notebook.*", "Bash"), ("", "BASH (rm *)")]
    {
        configure(&sandbox, &[("PreToolUse", matcher, deny(rule))]);
        assert!(!sandbox.tool(&["bash", &bash("rm kept")]).fails(1, "guarded").contains("warning"), "{matcher}");
    }
    assert!(kept.exists());

    let server = json!({"id": "me", "name": "mcp-client", "config": {"command": TENON, "args": ["mcp"]}});
    let hooks = json!({"name": "claude-hooks", "config": {"file": "~/work/.claude/settings.json"}});
    sandbox.add("greet-tool", &tenon_tests::Library::of("greet-tool"));
    sandbox.write("rows.yml", json!([{"insert": [server, hooks]}]).to_string());
    for (matcher, code) in [("mcp__me", 1), ("mcp__m", 0), ("GREET.*", 0)] {
        configure(&sandbox, &[("PreToolUse", matcher, "exit 2".into())]);
        sandbox.patch("");
        sandbox.tool(&["--patch", "../rows.yml", "mcp__me__greet", ADA]).exits(code);
    }
}

#[test]
fn a_hook_that_nothing_can_set_off_stops_the_boot_or_is_named() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    for (matcher, handler, cause) in [
        ("Edit|Bsah", json!("true"), "did you mean `Bash`?"),
        ("Bash", json!({"if": "Bsah(rm *)", "command": "true"}), "did you mean `Bash`?"),
        ("Bash(rm *)", json!("true"), "in the hook's `if`"),
        ("Bash，Edit", json!("true"), "which is in no tool's name"),
    ] {
        configure(&sandbox, &[("PreToolUse", matcher, handler)]);
        sandbox.tool(&["greet", ADA]).fails(1, cause);
    }
    let hooks = [
        ("PreToolUse", "Edit|MultiEdit|MCPSearch"),
        ("PreToolUse", "Read|greett"),
        ("PreToolUse", "Shell"),
        ("PostToolUse", "Task(Create|Update)"),
        ("SessionStart", "compact"),
        ("SessionStart", "Startup|clear"),
    ];
    configure(&sandbox, &hooks.map(|(event, matcher)| (event, matcher, "true".into())));
    let mut run = sandbox.tool(&["greet", ADA]);
    run.exits(0);
    let warnings = ["did you mean `greet`?", "`Shell`, which matches no tool", "Task(Create", "none of startup"];
    warnings.iter().for_each(|warning| assert_contains(&run.stderr(), warning));
    assert_eq!(run.stderr().lines().count(), warnings.len());
}
