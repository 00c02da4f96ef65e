//! Whole tasks.

use crate::jobs::{collect, start};
use crate::rig::*;
use std::env;
use tenon_tests::Library;

const SCRIPT: &str = r#"
- id: llm
  config: { provider: replay }
- id: llm-replay
  config:
    replies:
      - calls: [{ name: bash, arguments: { command: "cc -o check *.c && ./check", description: Run the test } }]
      - calls: [{ name: glob, arguments: { pattern: "add.*" } }, { name: grep, arguments: { pattern: "a - b" } }]
      - calls: [{ name: read, arguments: { file_path: add.c } }]
      - calls: [{ name: edit, arguments: { file_path: add.c, old_string: "a - b", new_string: "a + b" } }]
      - calls: [{ name: write, arguments: { file_path: .gitignore, content: "check\n" } }]
      - calls: [{ name: bash, arguments: { command: "cc -o check *.c && ./check && git status --short" } }]
      - text: Fixed.
"#;
const TEST: &str = r#"#include <stdio.h>
int add(int, int);
int main(void) { return printf("2 + 2 = %d\n", add(2, 2)), add(2, 2) != 4; }"#;

#[test]
fn a_scripted_model_fixes_a_failing_test() {
    needs_bubblewrap!();
    let rig = Rig::patched(SCRIPT);
    rig.write("add.c", "// Sums.\n\n\nint add(int a, int b)\n{\n    return a - b;\n}\n");
    rig.write("test.c", TEST);
    rig.sh("git init -q; git add .; git -c user.name=A -c user.email=a@b.invalid commit -qm Start");
    assert_eq!(Running::of(rig.command(TENON).args(["--profile", "headless", "fix the test"])).succeeds(), "Fixed.\n");
    assert_eq!(rig.sh("cc -o check *.c; ./check"), "2 + 2 = 4\n");

    let (calls, results) = (rig.logged("tool/call"), rig.logged("tool/result"));
    let kinds = calls.iter().map(|call| call["card"]["kind"].as_str().or(call["card"]["card"].as_str()).unwrap());
    assert_eq!(Vec::from_iter(kinds), ["terminal", "search", "search", "read", "diff", "edit", "terminal"]);
    let failed = json!({
        "card": "terminal", "title": "cc -o check *.c && ./check", "description": "Run the test", "cwd": null,
        "output": "2 + 2 = 0\n", "exitCode": 1, "signal": null,
    });
    assert_eq!(results[0]["card"], failed);
    assert_eq!([&results[1]["text"], &results[2]["text"]], ["add.c", "add.c:6:    return a - b;"]);
    let around = |operator| format!("\nint add(int a, int b)\n{{\n    return a {operator} b;\n}}\n");
    assert_eq!(results[4]["card"]["diffs"], json!([{"path": "add.c", "oldText": around('-'), "newText": around('+')}]));
    assert_eq!(results[5]["card"]["diffs"], json!([{"path": ".gitignore", "oldText": null, "newText": "check\n"}]));
    assert_eq!(results[6]["text"], "2 + 2 = 4\n M add.c\n?? .gitignore\n");
}

#[test]
fn the_agent_builds_a_plugin_in_the_sandbox_and_uses_it_in_the_same_turn() {
    needs_bubblewrap!();
    let homes = [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")].map(|(name, default)| {
        (name, env::var_os(name).map_or_else(|| env::home_dir().unwrap().join(default), Into::into))
    });
    // The sandbox has a `/tmp` of its own.
    let readable = Vec::from_iter(homes.iter().map(|(_, home)| home).filter(|home| home.starts_with("/tmp")));
    let rig =
        Rig::patched(&json!([{"id": "sandbox-policy", "config": {"readable": readable}}]).to_string()).with_user();
    let mut turn = rig.turn_with(|command| {
        command.envs(homes.clone());
        // These would lead the build out of the workspace.
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"] {
            command.env_remove(name);
        }
    });
    assert!(!turn.bash("tenon new hail").contains("[exit code"));
    turn.read("hail/src/lib.rs");
    assert_eq!(turn.edit("hail/src/lib.rs", "Hello", "Hail"), "Edited hail/src/lib.rs");
    start(&mut turn, "cd hail && cargo build --offline --quiet");
    let built = std::iter::repeat_with(|| collect(&mut turn, "bash-1")).find(|text| !text.ends_with("running]"));
    assert_contains(&built.unwrap(), "[status: completed, exit code: 0]");

    turn.begin("plugin_install", json!({"file_path": "hail/target/debug/libhail.so"}));
    assert_contains(&turn.question(), "install the plugin hail");
    assert_contains(&turn.decide("allowed-once"), "New tools: hail.");
    assert_contains(&turn.call("hail", json!({"name": "Ada"})), "Hail, Ada");
    turn.end();
}

#[test]
fn only_the_build_that_the_user_approved_is_installed() {
    let (rig, greet) = (Rig::patched(FULL_ACCESS).with_user(), Library::of("greet-tool"));
    let (install, ada) = (json!({"file_path": "greet.so"}), json!({"name": "Ada"}));
    rig.write("greet.so", greet.bytes());
    rig.write("broken.so", "no library");
    let mut turn = rig.turn();
    assert_contains(&turn.call("plugin_install", json!({"file_path": "broken.so"})), "Error: ");

    turn.begin("plugin_install", install.clone());
    let question = turn.question();
    ["greet-tool 0.1.0", rig.path("greet.so").to_str().unwrap(), "BLAKE3: ", "uses: tools"]
        .iter()
        .for_each(|part| assert_contains(&question, part));
    assert_contains(&turn.decide("rejected"), "it was refused");

    turn.begin("plugin_install", install.clone());
    turn.question();
    rig.write("greet.so", greet.patched("Hello, ", "Howdy, ").bytes());
    assert_contains(&turn.decide("allowed-for-session"), "changed");
    assert_contains(&turn.call("greet", ada.clone()), "there is no tool `greet`");

    turn.begin("plugin_install", install.clone());
    assert_ne!(turn.question(), question);
    assert_eq!(turn.decide("allowed-once"), "greet-tool 0.1.0 is installed and running. New tools: greet.");
    assert_eq!(turn.call("greet", ada.clone()), "Howdy, Ada!");

    rig.write("greet.so", greet.patched("Hello, ", "Ahoy,  ").bytes());
    assert_eq!(turn.call("greet", ada.clone()), "Howdy, Ada!");
    turn.begin("plugin_install", install);
    assert_contains(&turn.question(), "replaces the running plugin");
    turn.decide("allowed-once");
    assert_eq!(turn.call("greet", ada), "Ahoy,  Ada!");
    turn.end();

    let later = |words: &str| Running::of(rig.command(TENON).args(words.split(' ')).args(["--profile", "headless"]));
    assert_eq!(later(r#"tool greet {"name":"Ada"}"#).succeeds(), "Ahoy,  Ada!\n");
    later("plugin remove greet-tool").succeeds();
    later("tool greet").fails(1, "UNKNOWN_TOOL");
}
