//! Swaps in the middle of a turn.

use crate::support::*;
use tenon_tests::{Cargo, Library, wait_until};

/// Makes a change, and waits until the host reports one to the row `id`.
fn swap(run: &Running, id: &str, change: impl FnOnce()) {
    let before = run.stderr().len();
    change();
    wait_until(id, || run.stderr()[before..].contains(id));
}

fn start(sandbox: &Sandbox) -> Running {
    Running::of(sandbox.headless(&["go"]).env("TENON_LOG", "info"))
}

#[test]
fn the_next_step_uses_a_tool_that_was_dropped_or_swapped() {
    let (sandbox, greet) = (Sandbox::with(&[]), Library::of("greet-tool"));
    let run = start(&sandbox);
    let first = sandbox.model.next();
    assert_eq!(first.tools(), ["skill"]);
    swap(&run, "greet-tool", || sandbox.add("greet-tool", &greet));
    first.call(&[("greet", ADA)]);

    let second = sandbox.model.next();
    assert_eq!((second.tools(), second.last_text()), (vec!["greet".into(), "skill".into()], "Hello, Ada!".into()));
    swap(&run, "greet-tool", || sandbox.add("greet-tool", &greet.patched("Hello, ", "Howdy, ")));
    let second = second.call(&[("greet", ADA)]);

    let third = sandbox.model.next().say("ok");
    assert_eq!(third.last_text(), "Howdy, Ada!");
    assert!(third.body.starts_with(second.body.strip_suffix("]}").unwrap()));
    run.succeeds();
}

#[test]
fn a_turn_outlives_swaps_of_the_adapter_the_registry_and_the_loop() {
    let (sandbox, agent_loop) = (Sandbox::with(&["greet-tool"]), Cargo::builtin("tenon-agent-loop").library());
    let (run, mut patch) = (start(&sandbox), String::new());
    let mut request = sandbox.model.next();
    swap(&run, "agent-loop", || sandbox.add("agent-loop", &agent_loop));
    for (id, config) in [
        ("llm-deepseek", "contextWindow: 9"),
        ("tools", "spillBytes: 999"),
        ("llm", "provider: deepseek"),
        // The turn would end at once if it moved to this loop.
        ("agent-loop", "maxSteps: 1"),
        ("system-prompt", "persona: ''"),
    ] {
        patch += &format!("- {{ id: {id}, config: {{ {config} }} }}\n");
        swap(&run, id, || sandbox.patch(&patch));
        let earlier = request.call(&[("greet", ADA)]);
        request = sandbox.model.next();
        assert_eq!(request.last_text(), "Hello, Ada!");
        assert!(request.body.starts_with(earlier.body.strip_suffix("]}").unwrap()), "after the swap of {id}");
    }
    request.say("ok");
    assert_eq!(run.succeeds(), "ok\n");
    assert_eq!(sandbox.logged("request/header").len(), 1);

    let run = sandbox.start(&["--resume", "last", "on the library's loop"]);
    sandbox.model.next().call(&[("greet", ADA)]);
    run.fails(1, "STEP_LIMIT");
}

#[test]
fn a_swap_of_the_store_waits_for_the_turn() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    let run = start(&sandbox);
    let request = sandbox.model.next();
    swap(&run, "session", || sandbox.patch("- { id: session, config: { dir: ~/home/sessions } }"));
    request.call(&[("greet", ADA)]);
    sandbox.model.next().say("ok");
    assert_eq!(run.succeeds(), "ok\n");
    assert_eq!(sandbox.logged("turn/end"), [serde_json::json!({"turn": 1, "reason": "completed"})]);
}
