//! Input whose tree would take many times its size, by each way in. Under a cap on memory it works or is refused, and
//! the host goes on.

use crate::support::*;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

const GREET: &str = r#"greeter.greet {"name":"Ada"}"#;
const TOO_LARGE: &str = "1000000 values at most, and 100000 objects";
const JSON_ITEMS: [&str; 4] = ["0", "[]", r#"{"a":0}"#, r#"{"a":{"a":{"a":{"a":{}}}}}"#];

/// Each process may have 1 GiB of data.
fn capped(packages: &[&str]) -> Sandbox {
    let mut sandbox = Sandbox::with(packages);
    sandbox.caps = &["-d 1048576"];
    sandbox
}

fn list(item: &str, count: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(count - 1))
}

/// A list of a little less than this many MiB.
fn list_of_size(item: &str, mebibytes: usize) -> String {
    list(item, ((mebibytes << 20) - 1000) / (item.len() + 1))
}

fn with_input(sandbox: &Sandbox, arguments: &str, input: &str) -> Ran {
    sandbox.write("input", input);
    sandbox.command(arguments).stdin(File::open(sandbox.path("input")).unwrap()).output().unwrap().into()
}

#[test]
fn a_dense_patch_is_refused_and_the_host_goes_on() {
    let sandbox = capped(&["greeter"]);
    sandbox.write("patch.yml", "");
    let mut host = sandbox.start("run --patch patch.yml");
    let in_block = |config: String| format!("- id: greeter\n  config: {config}");
    let in_flow = |config: String| format!("- {{id: greeter, config: {config}}}");
    let aliases = format!("\n  - &many {}\n  - {}", list("{a: 1}", 1000), list("*many", 200));
    let repeated_expression = format!("\n  - &many !!js 'Array(1000).fill({{a: 0}})'\n  - {}", list("*many", 5000));
    for (patch, words) in [
        (in_block(list_of_size("1", 8)), "1000000 values"),
        (in_block(list_of_size("{a}", 8)), "100000 mappings"),
        (in_block(list_of_size("a: 1", 8)), "100000 mappings"),
        (in_block("\n  -".repeat(2_000_000)), "1000000 values"),
        (in_block(aliases), "100000 mappings"),
        (in_block(repeated_expression), "memory limit of 32 MiB"),
        (in_flow(list_of_size("[]", 8)), "1000000 commas"),
        (in_flow(list_of_size("a: 1", 8)), "1000000 commas"),
        (in_flow(list_of_size(":", 8)), "1000000 commas"),
    ] {
        sandbox.write("patch.next", patch);
        std::fs::rename(sandbox.path("patch.next"), sandbox.path("patch.yml")).unwrap();
        host.expect(words);
        assert_eq!(host.call(GREET), r#""Hello, Ada!""#);
    }
}

#[test]
fn a_config_just_within_the_limits_reaches_its_plugin() {
    let sandbox = capped(&["greeter"]);
    let (mappings, numbers) = (list("{a: 1}", 99_000), list("1", 700_000));
    sandbox.write("patch.yml", format!("- id: greeter\n  config:\n    greeting: {mappings}\n    more: {numbers}"));
    sandbox.fails("check --patch patch.yml", &["greeter", "`greeting`", "expected a string"]);

    // Punctuation inside a text costs nothing.
    let text = list_of_size("0", 3);
    sandbox.write("patch.yml", format!("- {{id: greeter, config: {{greeting: '{text}'}}}}"));
    sandbox.ok("check --patch patch.yml");
}

#[test]
fn a_dense_call_is_refused_and_the_host_goes_on() {
    let sandbox = capped(&["greeter"]);
    let host = sandbox.start("run");
    for (item, mebibytes) in [("0", 40), (r#"{"a":0}"#, 12)] {
        let args = format!(r#"{{"name": {}}}"#, list_of_size(item, mebibytes));
        assert_says(
            &with_input(&sandbox, "call greeter.greet -", &args).stderr,
            &["`name` must be of the type string"],
        );
    }
    assert_eq!(host.call(GREET), r#""Hello, Ada!""#);
}

#[test]
fn a_tool_gets_dense_arguments_up_to_the_limits() {
    let sandbox = capped(&["greet-tool"]);
    let greet = |extra: String| with_input(&sandbox, "tool greet -", &format!(r#"{{"name":"Ada","extra":{extra}}}"#));
    for item in JSON_ITEMS {
        assert_says(&greet(list_of_size(item, 4)).stderr, &["INVALID_ARGS", TOO_LARGE]);
    }
    let ran = greet(format!("[{},{}]", list(r#"{"a":0}"#, 99_000), list("0", 700_000)));
    assert_eq!(ran.stdout, "Hello, Ada!\n", "{}", ran.stderr);
}

fn tool_call(id: Value, extra: &str) -> String {
    let params = format!(r#"{{"name":"greet","arguments":{{"name":"Ada","extra":{extra}}}}}"#);
    format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":{id}}}"#)
}

#[test]
fn a_dense_mcp_request_is_answered_with_an_error() {
    let sandbox = capped(&["greet-tool"]);
    let within = format!("[{},{}]", list(r#"{"a":0}"#, 99_000), list("0", 700_000));
    let lines = [
        tool_call(json!(1), &list_of_size("0", 16)),
        tool_call(json!("two"), &list_of_size(JSON_ITEMS[3], 16)),
        tool_call(json!(3), &within),
    ];
    let mut server = Server(sandbox.command("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let mut input = server.0.stdin.take().unwrap();
    input.write_all((lines.join("\n") + "\n").as_bytes()).unwrap();
    let replies: Vec<Value> = server.lines().take(3).map(|line| serde_json::from_str(&line).unwrap()).collect();
    assert_eq!(Vec::from_iter(replies.iter().map(|reply| reply["id"].clone())), [json!(1), json!("two"), json!(3)]);
    assert_says(&replies[0]["error"].to_string(), &[TOO_LARGE]);
    assert_says(&replies[1]["error"].to_string(), &[TOO_LARGE]);
    assert_says(&replies[2]["result"].to_string(), &["Hello, Ada!"]);
}

#[test]
fn a_dense_body_is_refused_and_the_server_goes_on() {
    let sandbox = capped(&["greet-tool"]);
    let client = reqwest::blocking::Client::builder().no_proxy().timeout(tenon_tests::PATIENCE).build().unwrap();
    for (command, path) in [("web --port 0 --no-open", "/api/chat/send"), ("mcp --http --port 0", "/mcp")] {
        let mut server = Server(sandbox.command(command).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let address = server.lines().next().unwrap();
        let (origin, token) = address.split_once("/?token=").unwrap();
        for item in JSON_ITEMS {
            let request = client.post(format!("{origin}{path}")).bearer_auth(token);
            let request = request.header("content-type", "application/json");
            let request = request.header("accept", "application/json, text/event-stream");
            let response = request.body(tool_call(json!(1), &list_of_size(item, 16))).send().unwrap();
            assert!(!response.status().is_success());
            assert_says(&response.text().unwrap(), &[TOO_LARGE]);
        }
    }
}

/// A `tenon` whose output is piped. Dropping it kills it.
struct Server(Child);

impl Server {
    fn lines(&mut self) -> impl Iterator<Item = String> {
        BufReader::new(self.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
