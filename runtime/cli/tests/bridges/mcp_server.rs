//! `tenon mcp`, driven by the official client and by hand.

use crate::common::*;
use crate::support::*;
use serde_json::{Value, json};
use tenon_tests::{Library, wait_for, wait_until};

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

struct Client(Talk);

impl Client {
    fn of(sandbox: &Sandbox, args: &[&str]) -> Self {
        let folder = std::path::Path::new(TENON).parent().unwrap().display();
        let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
        Self(Talk::to(sandbox.program("node").env("PATH", path).arg(peer("client.js")).args(args)))
    }

    #[track_caller]
    fn ask(&mut self, method: &str, params: Value) -> Value {
        let answer = self.0.ask(json!([method, params]));
        answer.get("error").unwrap_or(&answer["result"]).clone()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("callTool", json!({"name": name, "arguments": arguments}))
    }

    fn greet(&mut self) -> Value {
        self.call("greet", json!({"name": "Ada"}))["content"][0]["text"].clone()
    }

    fn names(&mut self) -> Vec<Value> {
        let list = self.ask("listTools", json!({}));
        list["tools"].as_array().unwrap_or_else(|| panic!("{list}")).iter().map(|tool| tool["name"].clone()).collect()
    }

    fn hears(&mut self, method: &str, change: impl FnOnce()) {
        self.ask("heard", json!({}));
        change();
        wait_until(method, || self.ask("heard", json!({})).as_array().unwrap().contains(&method.into()));
    }

    fn follows_a_library(&mut self, sandbox: &Sandbox) {
        let greet = Library::of("greet-tool");
        assert!(self.names().is_empty());
        self.hears(TOOLS_CHANGED, || sandbox.add("greet-tool", &greet));
        wait_until("the tool", || self.names() == ["greet"]);
        assert_eq!(self.greet(), "Hello, Ada!");
        self.hears(TOOLS_CHANGED, || sandbox.add("greet-tool", &greet.patched("Hello, ", "Howdy, ")));
        wait_until("the new code, with no new list", || self.greet() == "Howdy, Ada!");
        self.hears(TOOLS_CHANGED, || remove(sandbox, "greet-tool"));
        wait_until("the tool to go", || self.names().is_empty());
        assert_contains(self.call("greet", json!({})).as_str().unwrap(), "-32602");
    }
}

/// A host whose token is `KEY`, and its address.
fn serve_http(sandbox: &Sandbox, port: &str) -> (Running, String) {
    let patch = sandbox.write("token.yml", example("mcp-server.md", 1));
    let mut command = sandbox.program(TENON);
    let host = Running::of(
        command.env("TENON_MCP_TOKEN", KEY).args(["mcp", "--patch"]).arg(patch).args(["--http", "--port", port]),
    );
    let url =
        wait_for("the address", || Some(format!("{}/mcp", host.stdout().split_once("/?token=")?.0.lines().last()?)));
    (host, url)
}

#[test]
fn the_official_client_follows_a_library_over_stdio() {
    if lacks_peers() {
        return;
    }
    let (sandbox, config) = (Sandbox::with(&[]), serde_json::from_str::<Value>(&example("mcp-server.md", 0)).unwrap());
    let server = &config["mcpServers"]["tenon"];
    Client::of(&sandbox, &[&server["command"], &server["args"][0]].map(|it| it.as_str().unwrap()))
        .follows_a_library(&sandbox);
}

#[test]
fn the_official_client_follows_a_library_over_http_and_needs_the_token() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&[]);
    let (_host, url) = serve_http(&sandbox, "0");
    let mut stranger = Client::of(&sandbox, &[&url, "not-the-token"]);
    assert_eq!(stranger.0.finish(), Some(1));
    assert_contains(&stranger.0.stderr(), "401");
    Client::of(&sandbox, &[&url, KEY]).follows_a_library(&sandbox);
}

#[test]
fn a_client_over_http_is_served_by_a_host_that_has_never_met_it() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&["greet-tool"]);
    let (host, url) = serve_http(&sandbox, "0");
    let mut client = Client::of(&sandbox, &[&url, KEY]);
    assert_eq!(client.greet(), "Hello, Ada!");
    drop(host);
    let _host = serve_http(&sandbox, url.trim_end_matches("/mcp").rsplit(':').next().unwrap());
    assert_eq!(client.greet(), "Hello, Ada!");
}

#[test]
fn a_cancel_over_http_ends_only_that_clients_call() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&["fixture-noisy"]);
    let (host, url) = serve_http(&sandbox, "0");
    let count = |text: &str| host.stdout().matches(text).count();
    // Both number their requests alike.
    let mut clients = [(); 2].map(|()| Client::of(&sandbox, &[&url, KEY]));
    for client in &mut clients {
        client.ask("begin", json!({"name": "wait"}));
    }
    wait_until("the calls", || count("noisy waits") == 2);
    for (earlier, client) in clients.iter_mut().enumerate() {
        assert_eq!(client.call("count", json!({"text": ""}))["isError"], false);
        assert_eq!(count("noisy was cancelled"), earlier);
        client.ask("cancel", json!({}));
        wait_until("the cancel", || count("noisy was cancelled") > earlier);
    }
}

#[test]
fn a_client_that_reads_only_structured_content_misses_no_text() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&["fixture-noisy"]);
    sandbox.write("work/note.txt", "written earlier");
    let said = json!({"hookSpecificOutput": {"additionalContext": "Mind the gap"}});
    let hook = json!({"matcher": "count", "hooks": [{"type": "command", "command": format!("echo '{said}'")}]});
    sandbox.write("hooks.json", json!({"hooks": {"PostToolUse": [hook]}}).to_string());
    sandbox.patch("- insert: [{ name: claude-hooks, config: { file: ~/hooks.json } }]");
    let mut client = Client::of(&sandbox, &[TENON, "mcp", "--work-tools"]);
    // From now on the client holds each result to its tool's schema.
    let tools = client.ask("listTools", json!({}))["tools"].as_array().unwrap().clone();
    let schema = |name: &str| tools.iter().find(|tool| tool["name"] == name).unwrap()["outputSchema"].clone();
    assert!(schema("count").is_object() && schema("read").is_null());

    let read = client.call("read", json!({"file_path": "note.txt"}));
    assert_contains(&read["content"].to_string(), "written earlier");
    assert!(read["structuredContent"].is_null() && read["_meta"]["tenon/value"].is_object(), "{read}");
    let counted = client.call("count", json!({"text": "one two"}));
    assert_eq!(counted["structuredContent"]["words"], 2);
    assert_contains(&counted["structuredContent"]["_notes"].to_string(), "Mind the gap");
}

#[test]
fn calls_pass_the_pipeline_and_nothing_that_is_printed_reaches_the_client() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&["greet-tool", "permission-gate", "fixture-noisy"]);
    sandbox.patch("- { id: permission-gate, config: { deny: [greet] } }");
    sandbox.write("home/skills/secret.md", "---\nname: secret\ndescription: x\nuser-invocable: false\n---\nx");
    let mut client = Client::of(&sandbox, &[TENON, "mcp"]);
    assert_eq!(client.names(), ["count", "greet", "wait"]);
    let counted = client.call("count", json!({"text": "北京 today"}));
    assert_eq!(counted["structuredContent"], json!({"words": 2, "stdin": "", "anything": null}));
    let echoed = client.call("count", json!({"text": "", "anything": {KEY: [KEY]}}));
    assert_eq!(echoed["structuredContent"]["anything"], json!({"[redacted]": ["[redacted]"]}));
    let long = "long ".repeat(20_000);
    let whole = client.call("count", json!({"text": "", "anything": long}));
    assert_contains(whole["content"][0]["text"].as_str().unwrap(), &long);
    assert_eq!(client.greet(), "Error: permission-gate denies the tool `greet`");
    assert_eq!(client.call("count", json!({"text": 1}))["isError"], true);

    client.ask("begin", json!({"name": "wait"}));
    wait_until("the call", || client.0.stderr().contains("noisy waits"));
    assert_eq!(client.call("count", json!({"text": ""}))["isError"], false);
    client.ask("cancel", json!({}));
    wait_until("the cancel", || client.0.stderr().contains("noisy was cancelled"));

    assert_eq!(
        client.ask("listPrompts", json!({}))["prompts"],
        json!([{"name": "count-well", "description": "How to count"}])
    );
    assert_eq!(
        client.ask("getPrompt", json!({"name": "count-well"}))["messages"][0]["content"]["text"],
        "Count slowly."
    );
    assert_contains(client.ask("getPrompt", json!({"name": "secret"})).as_str().unwrap(), "no prompt");
    assert!(!client.ask("heard", json!({})).to_string().contains("error"));
    assert_contains(&client.0.stderr(), "noisy starts");
    client.hears("notifications/prompts/list_changed", || remove(&sandbox, "fixture-noisy"));
}

#[test]
fn the_shell_and_file_tools_are_served_when_asked_for() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&[]);
    sandbox.write("work/note.txt", "written earlier");
    let mut client = Client::of(&sandbox, &[TENON, "mcp", "--work-tools"]);
    assert!(client.names().contains(&"bash".into()));
    assert_contains(&client.call("read", json!({"file_path": "note.txt"}))["content"].to_string(), "written earlier");
}

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn greet(id: u32) -> Value {
    request(id, "tools/call", json!({"name": "greet", "arguments": {"name": "Ada"}}))
}

#[test]
fn bad_lines_get_errors_and_the_connection_goes_on() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    let mut server = Talk::to(sandbox.program(TENON).arg("mcp"));
    let hello =
        json!({"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "hand", "version": "1"}});
    server.send(format!("\u{feff}{}\r\n", request(1, "initialize", hello)));
    assert_eq!(server.hear()["result"]["protocolVersion"], "2024-11-05");
    let lines = [
        (b"{".to_vec(), -32700),
        (b"\"\xff\"".to_vec(), -32700),
        (vec![b'1'; 17 << 20], -32700),
        (br#"{"id":2}"#.to_vec(), -32600),
        (request(3, "tools/dance", json!({})).to_string().into(), -32601),
        (request(4, "tools/call", json!({"arguments": 1})).to_string().into(), -32602),
    ];
    for (line, code) in lines {
        server.send(line);
        assert_eq!(server.hear()["error"]["code"], code);
    }
    (10..510).for_each(|id| server.send(greet(id).to_string()));
    assert_eq!(server.finish(), Some(0));
    (10..510).for_each(|_| assert_eq!(server.hear()["result"]["content"][0]["text"], "Hello, Ada!"));

    let input = std::fs::File::open(sandbox.write("input", greet(1).to_string())).unwrap();
    assert_contains(&Running::of(sandbox.program(TENON).arg("mcp").stdin(input)).succeeds(), "Hello, Ada!");
    assert_contains(&Running::of(sandbox.program(TENON).args(["mcp", "--help"])).succeeds(), "--work-tools");
    Running::of(sandbox.program(TENON).args(["mcp", "--port", "1"])).fails(2, "unexpected argument `--port`");
}

#[test]
fn a_client_stays_connected_while_the_server_and_the_pipeline_are_swapped() {
    if lacks_peers() {
        return;
    }
    let sandbox = Sandbox::with(&[]);
    let mut client =
        Client(Talk::to(sandbox.program("node").env("TENON_LOG", "info").arg(peer("client.js")).args([TENON, "mcp"])));
    assert!(client.names().is_empty());
    let before = client.0.stderr().len();
    sandbox.patch("- { id: mcp-server, config: { path: /other } }\n- { id: tools, config: { spillBytes: 999 } }");
    wait_until("the swap", || client.0.stderr()[before..].contains("mcp-server"));
    client.follows_a_library(&sandbox);
}

#[test]
fn a_client_with_no_handshake_can_subscribe_to_changes_and_hears_when_a_swap_ends_that() {
    let sandbox = Sandbox::with(&[]);
    let mut server = Talk::to(sandbox.program(TENON).arg("mcp"));
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let found = server.ask(request(1, "server/discover", json!({"_meta": meta})));
    assert_eq!(found["result"]["capabilities"]["tools"]["listChanged"], true);
    let listen =
        request(2, "subscriptions/listen", json!({"_meta": meta, "notifications": {"toolsListChanged": true}}));
    assert_eq!(server.ask(listen)["method"], "notifications/subscriptions/acknowledged");
    sandbox.add("greet-tool", &Library::of("greet-tool"));
    assert_eq!(server.hear()["method"], TOOLS_CHANGED);
    sandbox.patch("- { id: mcp-server, config: { path: /other } }");
    let ended = std::iter::repeat_with(|| server.hear()).find(|message| message["method"] != TOOLS_CHANGED).unwrap();
    assert_eq!((&ended["id"], &ended["error"]["code"]), (&json!(2), &json!(-32603)));
    assert_eq!(server.ask(request(3, "tools/list", json!({"_meta": meta})))["result"]["tools"][0]["name"], "greet");
}
