//! What `tenon dev` follows, and what it tells.

use crate::studio::{has, studio};
use crate::support::{Sandbox, assert_says};
use std::fs;
use tenon_tests::{skip, wait_until};

#[test]
fn status_tells_of_the_first_build_and_of_compile_errors() {
    if !has("make") {
        return skip("there is no make");
    }
    let sandbox = studio();
    sandbox.scaffold("slow", "c");
    sandbox.change("slow/Makefile", "\tmkdir", "\t@echo waiting; until test -e go; do sleep 0.05; done\n\tmkdir");
    let mut host = sandbox.spawn("dev slow");
    host.expect("waiting");
    for command in ["status", "tool slow", "call tools.list"] {
        sandbox.fails(command, &["has not started yet", "is building"]);
    }
    sandbox.write("slow/go", "");
    host.expect("follows the sources");

    sandbox.change("slow/plugin.c", "return status;", "return statsu;");
    host.expect("the last good build stays");
    wait_until("the error to show", || sandbox.ok("status").contains("statsu"));
    wait_until("the error to show in JSON", || host.status()["dev"]["state"] == "failed");
    assert_eq!(sandbox.ok("tool slow"), "Hello from C!\n");

    sandbox.write("slow/plugin.c", sandbox.read("slow/plugin.c").replace("statsu", "status").replace("Hello", "Bye"));
    host.expect("swapped slow");
    assert_eq!(sandbox.ok("tool slow"), "Bye from C!\n");
    wait_until("the error to go", || host.status()["dev"]["state"] == "built");
    drop(host);
    sandbox.fails("status", &["no host is running"]);
}

#[test]
fn saves_are_noticed_by_polling() {
    if !has("make") {
        return skip("there is no make");
    }
    let sandbox = studio();
    sandbox.scaffold("polled", "c");
    let mut host = sandbox.spawn("dev polled --poll");
    host.expect("follows the sources");
    sandbox.change("polled/plugin.c", "Hello", "Bye");
    host.expect("swapped polled");
    assert_eq!(sandbox.ok("tool polled"), "Bye from C!\n");
}

#[test]
#[ignore = "compiles the SDK"]
fn a_workspace_is_followed_as_its_plugins_come_change_and_go() {
    let sandbox = studio();
    sandbox.scaffold("suite", "service");
    sandbox.ok("new suite/badge --kind card");
    assert!(!sandbox.path("suite/badge/sdk").exists());
    let mut host = sandbox.start("dev suite");
    assert_eq!(host.tree(), "badge suite");
    assert_eq!(host.call(r#"suite.add {"amount":2}"#), "2");

    sandbox.change("suite/badge/client.js", "letters`", "characters`");
    host.expect("swapped badge");

    sandbox.change("suite/badge/src/lib.rs", "chars().count()", "chars().cuont()");
    sandbox.change("suite/src/lib.rs", "(amount)", "(amount * 10)");
    host.expect("swapped suite");
    assert_eq!(host.call(r#"suite.add {"amount":2}"#), "22");
    wait_until("the error to show", || sandbox.ok("status").contains("no method named `cuont`"));

    sandbox.change("suite/Cargo.toml", "\"badge\"", "");
    fs::remove_dir_all(sandbox.path("suite/badge")).unwrap();
    sandbox.ok("new suite/late");
    host.expect("loaded late");
    host.becomes("late suite");
    assert_eq!(sandbox.ok(r#"tool late {"name":"Ada"}"#), "Hello, Ada!\n");
}

fn place_of(sandbox: &Sandbox, text: &str) -> String {
    let line = sandbox.read("buggy/src/lib.rs").lines().position(|line| line.contains(text)).unwrap() + 1;
    format!("src/lib.rs:{line}")
}

#[test]
#[ignore = "compiles the SDK"]
fn a_backtrace_and_gdb_name_the_source_lines() {
    let mut sandbox = studio();
    sandbox.environment.push(("RUST_BACKTRACE", "1".into()));
    sandbox.scaffold("buggy", "tool");
    sandbox.change("buggy/src/lib.rs", "args.name))", "check(args.name)))");
    let check = "fn check(name: String) -> String {\n    assert!(name != \"Bug\");\n    name\n}\n";
    sandbox.write("buggy/src/lib.rs", sandbox.read("buggy/src/lib.rs") + check);
    let (caller, callee) = (place_of(&sandbox, "check(args"), place_of(&sandbox, "assert!"));
    let host = sandbox.start("dev buggy");
    sandbox.fails(r#"tool buggy {"name":"Bug"}"#, &["TOOL_PANICKED"]);
    assert_says(host.log().split_once("stack backtrace").unwrap().1, &[&caller, &callee]);
    drop(host);

    if !has("gdb") {
        return skip("there is no gdb");
    }
    sandbox.ok("plugin add ./buggy");
    let script =
        "set breakpoint pending on\nbreak buggy::check\nrun tool buggy '{\"name\":\"Ada\"}'\nbacktrace 2\ncontinue";
    sandbox.write("script", script);
    sandbox.environment.extend([("TENON_HOME", sandbox.home.clone().into()), ("DEBUGINFOD_URLS", "".into())]);
    let tenon = sandbox.command("").get_program().to_string_lossy().into_owned();
    let printed = sandbox.shell(".", &format!("gdb -nx -batch -x script {tenon}"));
    assert_says(&printed, &[&caller, &callee, "Hello, Ada!"]);
}
