//! Swaps in the middle of a turn.

use crate::support::*;
use tenon_tests::{Cargo, Library};

#[test]
fn the_next_step_uses_a_tool_that_was_dropped_or_swapped() {
    let (sandbox, greet) = (Sandbox::plain(&[]), Library::of("greet-tool"));
    let run = sandbox.start_verbose(&["go"]);
    let first = sandbox.model.next();
    assert_eq!(first.tools(), ["skill"]);
    run.swap("greet-tool", || sandbox.add("greet-tool", &greet));
    first.call(&[("greet", ADA)]);

    let second = sandbox.model.next();
    assert_eq!((second.tools(), second.last_text()), (vec!["greet".into(), "skill".into()], "Hello, Ada!".into()));
    run.swap("greet-tool", || sandbox.add("greet-tool", &greet.patched("Hello, ", "Howdy, ")));
    let second = second.call(&[("greet", ADA)]);

    let third = sandbox.model.next().say("ok");
    assert_eq!(third.last_text(), "Howdy, Ada!");
    assert!(third.body.starts_with(second.body.strip_suffix("]}").unwrap()));
    run.succeeds();
}

#[test]
fn a_turn_outlives_swaps_of_the_adapter_the_registry_and_the_loop() {
    let (sandbox, agent_loop) = (Sandbox::plain(&["greet-tool"]), Cargo::builtin("tenon-agent-loop").library());
    let (run, mut patch) = (sandbox.start_verbose(&["go"]), String::new());
    let mut request = sandbox.model.next();
    run.swap("agent-loop", || sandbox.add("agent-loop", &agent_loop));
    for (id, config) in [
        ("llm-deepseek", "contextWindow: 99999"),
        ("tools", "spillBytes: 999"),
        ("llm", "provider: deepseek"),
        // The turn would end at once if it moved to this loop.
        ("agent-loop", "maxSteps: 1"),
        ("system-prompt", "persona: ''"),
    ] {
        patch += &format!("- {{ id: {id}, config: {{ {config} }} }}\n");
        run.swap(id, || sandbox.patch(&patch));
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
    let sandbox = Sandbox::plain(&["greet-tool"]);
    let run = sandbox.start_verbose(&["go"]);
    let request = sandbox.model.next();
    run.swap("session", || sandbox.patch("- { id: session, config: { dir: ~/home/sessions } }"));
    request.call(&[("greet", ADA)]);
    sandbox.model.next().say("ok");
    assert_eq!(run.succeeds(), "ok\n");
    assert_eq!(sandbox.logged("turn/end"), [serde_json::json!({"turn": 1, "reason": "completed"})]);
}

#[test]
fn a_dropped_in_loop_plans_the_next_turn_and_gives_way_again() {
    let (sandbox, planner) = (Sandbox::plain(&["greet-tool"]), Library::of("plan-loop"));
    let run = sandbox.start_verbose(&["go"]);
    let request = sandbox.model.next();
    run.swap("agent-loop", || sandbox.add("plan-loop", &planner));
    request.say("1. This turn\n2. is not planned");
    run.succeeds();

    let run = sandbox.start_verbose(&["--resume", "last", "Greet Ada and count"]);
    assert_contains(&sandbox.model.next().call(&[("greet", ADA)]).last_text(), "reply only with a plan");
    assert_contains(&sandbox.model.next().say("1. Greet Ada\n2. Count").last_text(), "no tool runs until");
    let request = sandbox.model.next();
    let file = std::fs::read_dir(sandbox.root.join("home/plugins")).unwrap().map(|entry| entry.unwrap().path());
    let file = file.into_iter().find(|file| file.file_stem().unwrap() == "plan-loop").unwrap();
    run.swap("agent-loop", || std::fs::remove_file(file).unwrap());
    assert_eq!(request.call(&[("greet", ADA)]).last_text(), "Do item 1 of 2, and only that: Greet Ada");
    assert_eq!(sandbox.model.next().say("Greeted.").last_text(), "Hello, Ada!");
    assert_contains(&sandbox.model.next().say("One.").last_text(), "item 2 of 2");
    assert_contains(&sandbox.model.next().say("All done.").last_text(), "The plan is done");
    assert_eq!(run.succeeds(), "All done.\n");
    assert_eq!(sandbox.resume().last().unwrap(), "again");
}
