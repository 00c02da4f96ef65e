//! The limits that the manual states, met by a host that has little memory and processor time.

use crate::jobs::{collect, start};
use crate::rig::*;
use crate::server::Server;
use std::process::Command;

const MIB: usize = 1 << 20;

/// `tenon` with 400 MiB of data, its threads' stacks included, and a minute of processor time.
fn capped(rig: &Rig) -> Command {
    let mut command = rig.command("sh");
    command.args(["-c", r#"ulimit -d 409600 && ulimit -t 60 && exec "$@""#, "sh", TENON]);
    command.env("TOKIO_WORKER_THREADS", "2").env_remove("TENON_LOG");
    command
}

fn tool(rig: &Rig, name: &str, arguments: Value) -> Running {
    Running::of(capped(rig).args(["tool", name, &arguments.to_string()]))
}

#[test]
fn files() {
    let rig = Rig::new();
    rig.sh("seq 5000 > sparse; truncate -s 8G sparse");
    rig.write("short", "a".repeat(100_000));
    rig.write("one-line", "a".repeat(17 * MIB));
    assert_contains(&tool(&rig, "read", json!({"file_path": "sparse", "limit": 9999})).succeeds(), "offset 2001]");
    assert_contains(&tool(&rig, "read", json!({"file_path": "one-line"})).succeeds(), "cut at 2000 characters");
    assert_contains(&tool(&rig, "grep", json!({"pattern": "a", "path": "one-line"})).succeeds(), "searched: 1]");
    tool(&rig, "write", json!({"file_path": "sparse", "content": ""})).fails(1, "over 16 MiB");
    let blow_up =
        json!({"file_path": "short", "old_string": "a", "new_string": "b".repeat(100_000), "replace_all": true});
    tool(&rig, "edit", blow_up).fails(1, "would be over 16 MiB");
    assert_eq!(rig.read("short").len(), 100_000);
    // Each line feed would get a carriage return.
    let grow = json!({"file_path": "crlf", "old_string": "a", "new_string": "\n".repeat(60_000), "replace_all": true});
    rig.write("crlf", format!("{}\r\n", "a".repeat(200)));
    tool(&rig, "edit", grow).fails(1, "the text is over 16 MiB");
}

#[test]
fn commands() {
    let rig = Rig::patched(FULL_ACCESS);
    let text = tool(&rig, "bash", json!({"command": "head -c 450M /dev/zero | tr '\\0' a"})).succeeds();
    assert!(text.starts_with("[… 471795200 bytes left out; the first 67108864 bytes are in"), "{}", &text[..200]);
    rig.patch(&format!("{FULL_ACCESS}\n- {{ id: tool-bash, config: {{ maxTimeoutMs: 50 }} }}"));
    let endless = json!({"command": "sleep 600", "timeoutMs": u64::MAX});
    assert_contains(&tool(&rig, "bash", endless).succeeds(), "[timed out after 50 ms]");
}

#[test]
fn ended_jobs() {
    let rig = Rig::patched(FULL_ACCESS);
    let mut turn = rig.turn();
    for number in 1..=51 {
        start(&mut turn, "true");
        collect(&mut turn, &format!("bash-{number}"));
    }
    assert_contains(&collect(&mut turn, "bash-1"), "there is no job");
    assert_eq!(turn.call("job_list", json!({})).lines().count(), 50);
    turn.end();
}

#[test]
fn repositories() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.sh("seq -f %g/.git 500 | xargs mkdir -p");
    assert_contains(&tool(&rig, "bash", json!({"command": "touch 500/.git/config"})).succeeds(), "Read-only");
    rig.sh("mkdir -p 501/.git");
    tool(&rig, "bash", json!({"command": "true"})).fails(1, "over 500 repositories");
}

#[test]
fn hidden_files() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.sh("seq -f .env.%g 2501 | xargs touch");
    tool(&rig, "bash", json!({"command": "true"})).fails(1, "over 2500 mounts");
    tool(&rig, "read", json!({"file_path": ".env.999"})).fails(1, "denies reading");
}

#[test]
fn code() {
    let limits = "- { id: tools, config: { mode: both } }\n- { id: code-mode, config: { memoryBytes: 2000000 } }";
    let rig = Rig::patched(limits);
    rig.write("file", format!("{}\n", "a".repeat(999)).repeat(50));
    let run = |code: &str| tool(&rig, "run_code", json!({"code": code}));
    let reads = "await Promise.all(Array.from({ length: 500 }, () => tools.read({ file_path: 'file' })))";
    run(reads).fails(1, "2000000 bytes of memory");
    run("Array.prototype.reverse.call({ length: 2 ** 53 - 1 })").fails(1, "elements at most");

    rig.patch("- { id: tools, config: { mode: both } }");
    run("for (const all = []; ; ) all.push(new ArrayBuffer(1e7))").fails(1, "268435456 bytes of memory");
    run("for (;;) console.log('a'.repeat(1e6))").fails(1, "limit of 4194304 bytes");
    run("for (let i = 0; i <= 1e4; i++) tools.job_list({})").fails(1, "limit of 10000 calls");
}

#[test]
fn hooks_and_settings_files() {
    let rig = Rig::patched("- insert: [{ name: claude-hooks, config: { file: ~/settings.json } }]");
    let hook = json!({"type": "command", "command": "head -c 450M /dev/zero", "onFailure": "block"});
    rig.write("../settings.json", json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}).to_string());
    tool(&rig, "job_list", json!({})).fails(1, "it printed over 16 MiB");
    rig.sh("truncate -s 8G ../settings.json");
    tool(&rig, "job_list", json!({})).fails(1, "64 MiB at most");
}

#[test]
fn answers_of_servers() {
    let (rig, server) = (Rig::new(), Server::start());
    let search = json!({"id": "web-search-searxng", "config": {"baseUrl": server.url}});
    rig.patch(&json!([search, {"id": "web", "config": {"searchProvider": "searxng"}}]).to_string());
    let run = tool(&rig, "web_search", json!({"queries": ["a"]}));
    let _unfinished = server.next().begin("200 OK", &"a".repeat(9 * MIB));
    run.fails(1, "more than 8 MiB");

    let connect = |mut config: Value| {
        config["reconnect"] = json!({"maxAttempts": 0});
        rig.patch(&json!([{"insert": [{"id": "s", "name": "mcp-client", "config": config}]}]).to_string());
        tool(&rig, "mcp__s__any", json!({}))
    };
    for kind in ["application/json", "text/event-stream"] {
        let run = connect(json!({"url": server.url}));
        let _unfinished = server.next().begin(&format!("200 OK\r\ncontent-type: {kind}"), &"a".repeat(17 * MIB));
        run.fails(1, "16 MiB at most");
    }
    let script =
        r#"read _; printf '{"jsonrpc":"2.0","id":0,"result":"'; head -c 17M /dev/zero | tr '\0' a; echo '"}'; cat"#;
    connect(json!({"command": "sh", "args": ["-c", script]})).fails(1, "16777216");

    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}});
    let script = r#"id=0; say() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}"; id=$((id + 1)); }
        read _; say "$0"; read _; while read _; do say "{\"tools\":[],\"nextCursor\":\"$id\"}"; done"#;
    connect(json!({"command": "sh", "args": ["-c", script, hello.to_string()]})).fails(1, "64 pages");
}
