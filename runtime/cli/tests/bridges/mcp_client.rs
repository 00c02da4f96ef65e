//! `mcp-client`, against the official servers and an awkward one.

use crate::common::*;
use crate::server::{Request, Server};
use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use tenon_tests::{wait_for, wait_until};

/// A running host, whose tools are called from outside.
struct Host<'a>(&'a Sandbox, Running);

impl<'a> Host<'a> {
    fn start(sandbox: &'a Sandbox, variables: &[(&str, &str)]) -> Self {
        let path = format!("{}:{}", peer("node_modules/.bin").display(), std::env::var("PATH").unwrap());
        let host = Running::of(sandbox.program(TENON).arg("run").env("PATH", path).envs(variables.iter().copied()));
        wait_until("the boot", || host.stderr().contains("runs the profile"));
        Self(sandbox, host)
    }

    fn call(&self, tool: &str, arguments: Value) -> Value {
        let output = self.0.program(TENON).args(["tool", "--json", tool, &arguments.to_string()]).output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn text(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments)["text"].as_str().unwrap().into()
    }

    fn tools(&self) -> Vec<String> {
        let list = self.0.tool(&["--host", &self.1.child.id().to_string()]).succeeds();
        list.lines().filter_map(|line| line.split(' ').next()?.strip_prefix("mcp__")).map(Into::into).collect()
    }
}

fn awkward(sandbox: &Sandbox, id: &str, manner: &str, mut config: Value) -> String {
    config["command"] = "node".into();
    config["args"] = json!([peer("awkward.js"), sandbox.root.join(format!("{id}.notes")), manner]);
    format!("- insert: [{}]\n", json!({"id": id, "name": "mcp-client", "config": config}))
}

fn notes(sandbox: &Sandbox, id: &str) -> String {
    fs::read_to_string(sandbox.root.join(format!("{id}.notes"))).unwrap_or_default()
}

#[test]
fn the_filesystem_server_works_as_the_docs_configure_it() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&[]);
    let note = sandbox.write("notes/北京.txt", "sunny");
    sandbox.patch(&example("mcp-client.md", 0));
    let host = Host::start(&sandbox, &[]);
    let read = host.call("mcp__files__read_text_file", json!({"path": note}));
    assert_eq!((&read["text"], &read["value"]["structuredContent"]), (&json!("sunny"), &json!({"content": "sunny"})));
    host.call("mcp__files__write_file", json!({"path": note, "content": "rainy"}));
    assert_eq!(fs::read_to_string(&note).unwrap(), "rainy");
    assert_eq!(host.call("mcp__files__read_text_file", json!({}))["error"], "INVALID_ARGS");
    assert_contains(
        &host.text("mcp__files__read_text_file", json!({"path": note.with_extension("no")})),
        "Error: ENOENT",
    );
}

#[test]
fn a_model_uses_the_everything_server_of_an_existing_file_in_its_first_step() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&[]);
    let servers = json!({"mcpServers": {
        "all": {"type": "stdio", "command": peer("node_modules/.bin/mcp-server-everything"), "autoApprove": []},
        "old": {"type": "sse", "url": sandbox.model.url},
        "off": {"command": "missing", "disabled": true},
    }});
    sandbox.write("work/.mcp.json", format!("\u{feff}{servers:#}").replace('\n', "\r\n"));
    sandbox.patch(&example("mcp-client.md", 2).replace(" }", ", startupWaitMs: 60000 }"));
    let run = sandbox.start(&["go"]);
    let first = sandbox.model.next();
    assert!(first.tools().contains(&"mcp__all__echo".into()), "{:?}", first.tools());
    first.call(&[
        ("mcp__all__get-sum", r#"{"a":2,"b":3}"#),
        ("mcp__all__get-structured-content", r#"{"location":"Chicago"}"#),
        ("mcp__all__get-tiny-image", "{}"),
    ]);
    let seen = sandbox.model.next().say("ok").texts().join("\n");
    ["is 5", "\"temperature\":", "[image image/png, not shown]"].iter().for_each(|part| assert_contains(&seen, part));
    assert_contains(&run.stderr(), "`sse` is not supported");
    run.succeeds();
}

#[test]
fn the_everything_server_works_over_http_and_after_a_restart() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&[]);
    let serve =
        |port: &str| Talk::to(sandbox.program("node").arg(peer("everything-http.js")).args([port, "open-sesame"]));
    let server = serve("0");
    let port = server.hear()["port"].to_string();
    let url = format!("http://127.0.0.1:{port}/mcp");
    sandbox.patch(&example("mcp-client.md", 1));
    let refused =
        Running::of(sandbox.program(TENON).arg("tool").envs([("TRACKER_URL", &*url), ("TRACKER_TOKEN", "wrong")]));
    wait_until("the refusal", || refused.stderr().contains("401 Unauthorized with wrong token; check its `headers`"));
    refused.succeeds();

    let host = Host::start(&sandbox, &[("TRACKER_URL", &url), ("TRACKER_TOKEN", "open-sesame")]);
    let echo = || host.text("mcp__tracker__echo", json!({"message": "open-sesame"}));
    assert_eq!(echo(), "Echo: [redacted]");
    drop(server);
    let server = serve(&port);
    server.hear();
    wait_until("the new session", || echo() == "Echo: [redacted]");
}

#[test]
fn lists_are_paged_and_followed_in_both_kinds_of_the_protocol() {
    if lacks_peers() {
        return;
    }
    for manner in ["plain", "modern"] {
        let sandbox = Sandbox::with(&[]);
        sandbox.patch(&awkward(&sandbox, "s", manner, json!({"env": {"GIVEN": "${UNSET_NAME:-by default}"}})));
        let host = Host::start(&sandbox, &[]);
        assert_eq!(host.text("mcp__s__fail", json!({})), "Error: it went wrong");
        let tools = host.tools();
        assert_eq!(tools.len(), 8, "{tools:?}");
        let mut renamed = [0, 1].map(|at| host.text(&format!("mcp__{}", tools[at]), json!({})));
        renamed.sort();
        assert_eq!(renamed, ["dot", "slash"]);
        let variables = ["GIVEN", "DEEPSEEK_API_KEY"].map(|name| host.text("mcp__s__variable", json!({"name": name})));
        assert_eq!(variables, ["by default", "unset"]);
        assert_eq!(host.text("mcp__s__tree", json!({})), r#"{"children":[{"children":[]}]}"#);
        host.call("mcp__s__change", json!({}));
        wait_until("the new list", || host.tools().contains(&"s__added".into()));
        assert_eq!(host.call("mcp__s__fail", json!({}))["error"], "UNKNOWN_TOOL");
    }
}

#[test]
fn a_call_times_out_and_a_server_is_started_again_until_it_is_given_up_on() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&[]);
    let reconnecting = json!({"reconnect": {"initialDelayMs": 1, "maxDelayMs": 600_000, "maxAttempts": 1}});
    sandbox.patch(
        &(awkward(&sandbox, "s", "", reconnecting) + &awkward(&sandbox, "t", "", json!({"toolCallTimeoutMs": 500}))),
    );
    let mut host = Host::start(&sandbox, &[]);
    assert_eq!(host.call("mcp__t__hang", json!({}))["error"], "TOOL_TIMEOUT");
    wait_until("the cancel", || notes(&sandbox, "t").contains("cancelled"));

    assert_contains(&host.text("mcp__s__crash", json!({})), "may or may not have run the call");
    assert_eq!(host.text("mcp__s__fail", json!({})), "Error: it went wrong");
    host.call("mcp__s__crash", json!({}));
    wait_until("the end", || host.1.stderr().contains("gave up on the MCP server `s`"));
    assert!(host.tools().iter().all(|tool| tool.starts_with("t__")));
    assert_eq!(notes(&sandbox, "s").lines().count(), 2);

    host.1.signal("TERM");
    host.1.exits(143);
    let pid = notes(&sandbox, "t").split_whitespace().nth(1).unwrap().to_owned();
    wait_until("the server to end", || !is_alive(&pid));
}

#[test]
fn a_server_that_was_given_up_on_is_tried_again_at_the_next_turn() {
    let sandbox = Sandbox::with(&[]);
    let config = r#"{ command: sh, args: [-c, 'echo >> "$HOME/s.notes"'], startupWaitMs: 60000, reconnect: { maxAttempts: 0 } }"#;
    sandbox.patch(&format!("- insert: [{{ name: mcp-client, config: {config} }}]"));
    let mut command = sandbox.headless(&[]);
    let mut run = Running::of(command.stdin(std::process::Stdio::piped()));
    wait_until("the first attempt", || run.stderr().contains("gave up"));
    std::io::Write::write_all(&mut run.child.stdin.take().unwrap(), b"go").unwrap();
    wait_until("the second attempt", || notes(&sandbox, "s") == "\n\n");
    sandbox.model.next().say("ok");
    run.succeeds();
}

#[test]
fn dead_mute_and_chatty_servers_hold_up_nothing_else() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&["greet-tool"]);
    let dead =
        "- insert: [{ id: dead, name: mcp-client, config: { command: sh, args: [-c, 'echo no luck >&2; exit 7'] } }]\n";
    let mute = awkward(&sandbox, "mute", "mute", json!({"connectTimeoutMs": 3_600_000, "startupWaitMs": 1}));
    sandbox.patch(&[dead, &mute, &awkward(&sandbox, "chatty", "chatty", json!({}))].concat());
    let host = Host::start(&sandbox, &[]);
    assert_eq!(host.text("greet", json!({"name": "Ada"})), "Hello, Ada!");
    assert_eq!(host.text("mcp__chatty__fail", json!({})), "Error: it went wrong");
    assert_eq!(host.call("mcp__dead__any", json!({}))["error"], "UNKNOWN_TOOL");
    assert_contains(&host.1.stderr(), "exit status: 7; its stderr ends: no luck");
    assert!(!host.1.stderr().contains("no JSON") && !host.1.stderr().contains("noise"));

    let run = sandbox.start(&["go"]);
    sandbox.model.next().say("ok");
    assert_eq!(run.succeeds(), "ok\n");
}

#[test]
fn a_file_that_lists_tenon_itself_does_not_start_it_without_end() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    sandbox.write("work/.mcp.json", json!({"mcpServers": {"me": {"command": TENON, "args": ["mcp"]}}}).to_string());
    sandbox.patch(&example("mcp-client.md", 2));
    assert_eq!(sandbox.tool(&["mcp__me__greet", ADA]).succeeds(), "Hello, Ada!\n");
    let host = Host::start(&sandbox, &[]);
    assert_eq!(wait_for("its tools", || Some(host.tools()).filter(|tools| !tools.is_empty())), ["me__greet"]);
}

#[test]
fn a_server_runs_in_the_hosts_folder_only_if_that_is_named() {
    let sandbox = Sandbox::with(&[]);
    let server = json!({"command": "sh", "args": ["-c", r#"pwd > "$HOME/s.notes""#]});
    for file in ["project/.mcp.json", "project/other.json"] {
        sandbox.write(file, json!({"mcpServers": {"s": server}}).to_string());
    }
    let mut named = server.clone();
    named["cwd"] = ".".into();
    for (config, folder) in [
        (server, "home/mcp"),
        (named, "work"),
        (json!({"file": "~/project/.mcp.json"}), "project"),
        (json!({"file": "~/project/other.json"}), "home/mcp"),
        (json!({"file": "~/project/other.json", "cwd": "."}), "work"),
    ] {
        sandbox.patch(&format!("- insert: [{}]", json!({"id": "s", "name": "mcp-client", "config": config})));
        sandbox.tool(&["mcp__s__any"]).fails(1, "UNKNOWN_TOOL");
        assert_eq!(notes(&sandbox, "s").trim_end(), sandbox.root.join(folder).to_str().unwrap());
    }
}

#[test]
fn a_server_with_no_handshake_is_reached_over_http_and_only_its_own_redirects_are_followed() {
    let (sandbox, server, other) = (Sandbox::with(&[]), Server::start(), Server::start());
    sandbox.patch(&format!("- insert: [{{ id: s, name: mcp-client, config: {{ url: '{}/mcp' }} }}]", server.url));
    let redirect = |target: &str| drop(server.next().begin(&format!("307 Moved\r\nlocation: {target}"), ""));
    let next = |method: &str| {
        redirect("/mcp/");
        let request = server.next();
        assert!(request.head.starts_with("POST /mcp/ ") && request.json()["method"] == method, "{}", request.body);
        request
    };
    let answer = |request: Request, mut result: Value| {
        (result["resultType"], result["ttlMs"], result["cacheScope"]) = ("complete".into(), 0.into(), "private".into());
        let message = json!({"jsonrpc": "2.0", "id": request.json()["id"], "result": result});
        request.ok(&message.to_string());
    };
    let strays = json!({"jsonrpc": "2.0", "id": "server-error", "error": {"code": -32600, "message": "not now"}});
    for (status, cause) in
        [("500 Oops".into(), "not now"), (format!("307 Moved\r\nlocation: {}", other.url), "its `url`")]
    {
        let run = sandbox.tool(&["mcp__s__it"]);
        let handshake = next("initialize");
        assert_eq!(handshake.json()["params"]["protocolVersion"], "2025-11-25");
        handshake.begin("400 Bad Request", r#"{"jsonrpc": "2.0", "error": {"code": -32020, "message": "no header"}}"#);
        answer(next("server/discover"), json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}));
        answer(next("tools/list"), json!({"tools": [{"name": "it", "inputSchema": {"type": "object"}}]}));
        let call = server.next();
        assert_contains(&call.head, "mcp-name: it");
        call.begin(&status, &strays.to_string());
        run.fails(1, cause);
    }
    assert!(other.is_unvisited());
}

#[test]
fn a_bad_row_or_file_stops_the_boot_and_says_why() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("broken.json", "{\n\"mcpServers\": {,}}");
    sandbox.write("good.json", r#"{"mcpServers": {"a": {"command": "true"}}}"#);
    for (configs, cause) in [
        (&["{}"][..], "give `command`, `url` or `file`"),
        (&["{ url: localhost }"], "http://"),
        (&["{ command: a, serverName: 'a b' }"], "no server's name"),
        (&["{ command: a, serverName: abcdefghijklmnopqrstuvwxyz0123456 }"], "1 to 32 letters"),
        (&["{ file: .mcp.json }"], "must be absolute"),
        (&["{ file: ~/broken.json }"], "line 2"),
        (&["{ file: ~/good.json, serverName: b }"], "it has: a"),
        (&["{ file: ~/good.json }", "{ command: 'true', serverName: a }"], "two rows have an MCP server named `a`"),
    ] {
        let row = |(id, config)| format!("- insert: [{{ id: row{id}, name: mcp-client, config: {config} }}]\n");
        sandbox.patch(&String::from_iter(configs.iter().enumerate().map(row)));
        sandbox.tool(&[]).fails(1, cause);
    }
}

#[test]
fn a_list_that_repeats_never_ends_or_has_a_bad_tool_gives_the_others() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&[]);
    let manners = ["stuck", "circling", "endless", "malformed"];
    sandbox.patch(&manners.map(|manner| awkward(&sandbox, manner, manner, json!({}))).concat());
    let host = Host::start(&sandbox, &[]);
    for manner in manners {
        assert_eq!(host.text(&format!("mcp__{manner}__fail"), json!({})), "Error: it went wrong");
        assert_eq!(host.tools().iter().filter(|tool| tool.starts_with(manner)).count(), 8);
    }
    assert_contains(&host.1.stderr(), "the tool \"bad\" of `malformed` is left out");
    assert_contains(&host.1.stderr(), "only the first 64 pages of the tools of `endless`");
}

#[test]
fn a_file_needs_no_wrapper_and_a_bad_entry_costs_only_itself() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&[]);
    let servers = json!({
        "good": {
            "type": "STDIO",
            "command": "node",
            "args": [peer("awkward.js"), "${CLAUDE_PLUGIN_ROOT}/good.notes"],
            "env": {"PORT": 8080},
            "headers": null,
        },
        "empty": {},
        "text": "a comment",
        "wrong": {"command": "true", "args": "-v"},
        "nowhere": {"url": "localhost"},
    });
    sandbox.patch(&example("mcp-client.md", 2));
    for file in [json!({"mcpServers": servers}), json!({"servers": servers, "inputs": []}), servers] {
        sandbox.write("work/.mcp.json", file.to_string());
        let mut run = sandbox.tool(&["mcp__good__variable", r#"{"name":"PORT"}"#]);
        run.exits(0);
        assert_eq!(run.stdout(), "8080\n");
        assert_eq!(run.stderr().matches("is left out").count(), 4);
        assert_contains(&run.stderr(), "is left out: `args`: invalid type");
    }
    assert_eq!(notes(&sandbox, "work/good").lines().count(), 3);

    sandbox.patch(&example("mcp-client.md", 2).replace(" }", ", serverName: wrong }"));
    sandbox.tool(&[]).fails(1, "the server `wrong`");
    sandbox.write("work/.mcp.json", r#"{"mcpServer": {"a": {"command": "true"}}}"#);
    sandbox.tool(&[]).fails(1, "neither `mcpServers` nor");
}
