//! Effects and their disposers.

use crate::support::*;

fn obedient() -> Rig {
    Rig::new([puppet("a1").does([Obey])])
}

/// Steps A, B and C, each of which waits at its latch, notes its letter and registers its undoing.
fn three_steps() -> Step {
    let step = |letter: &str| [wait(letter), note(letter), undo(&format!("undo {letter}"))];
    EffectAsync("steps".into(), Steps(["A", "B", "C"].into_iter().flat_map(step).collect()))
}

/// The journal once the effect is gone, without latches and errors.
fn after_disposal(rig: &Rig) -> Vec<String> {
    rig.tell("a1", [dispose_and_wait("it")]).unwrap();
    assert_eq!(rig.effects("a"), ["listener order"]);
    let letters = rig.journal().into_iter().filter(|line| !line.contains(" at ") && !line.contains("error"));
    letters.map(|line| line["a1 ".len()..].to_owned()).collect()
}

#[test]
fn a_disposer_runs_once_and_a_synchronous_one_before_dispose_returns() {
    let rig = obedient();
    rig.tell("a1", [undo("undone"), named("it"), dispose("it"), note("returned"), dispose("it")]).unwrap();
    rig.remove("a");
    rig.saw(&["a1 undone", "a1 returned"]);
}

#[test]
fn nested_effects_show_as_a_tree_and_go_newest_first() {
    let rig = obedient();
    let inner = Effect("inner".into(), steps![undo("3")]);
    rig.tell("a1", [Effect("outer".into(), steps![undo("1"), undo("2"), inner]), named("it")]).unwrap();
    assert_eq!(
        serde_json::to_value(&rig.plugin("a").effects[1]).unwrap(),
        serde_json::json!({"label": "outer", "members": [
            {"label": "disposer"}, {"label": "disposer"}, {"label": "inner", "members": [{"label": "disposer"}]},
        ]})
    );
    assert_eq!(after_disposal(&rig), ["3", "2", "1"]);
}

#[test]
fn an_effect_that_is_disposed_at_once_finishes_its_set_up_first() {
    let rig = obedient();
    let effect = EffectAsync("slow".into(), steps![wait("go"), note("set up"), undo("cleaned up")]);
    rig.tell("a1", [effect, named("it"), dispose("it")]).unwrap();
    rig.open("go");
    assert_eq!(after_disposal(&rig), ["set up", "cleaned up"]);
}

#[test]
fn finished_steps_are_undone_in_reverse() {
    let rig = obedient();
    ["A", "B", "C"].iter().for_each(|latch| rig.open(latch));
    rig.tell("a1", [three_steps(), named("it")]).unwrap();
    rig.await_note("a1 C");
    assert_eq!(after_disposal(&rig), ["A", "B", "C", "undo C", "undo B", "undo A"]);
}

#[test]
fn disposal_waits_for_the_running_step_and_skips_the_later_ones() {
    for (running, expected) in [("A", &["A", "undo A"][..]), ("B", &["A", "B", "undo B", "undo A"])] {
        let rig = obedient();
        ["A", "B", "C"].iter().filter(|latch| **latch != running).for_each(|latch| rig.open(latch));
        rig.tell("a1", [three_steps(), named("it")]).unwrap();
        rig.await_note(&format!("a1 at {running}"));
        rig.tell("a1", [dispose("it")]).unwrap();
        rig.open(running);
        assert_eq!(after_disposal(&rig), expected);
    }
}

#[test]
fn a_set_up_that_fails_is_undone_and_its_caller_gets_the_error() {
    let rig = obedient();
    mentions(rig.tell("a1", [Effect("bad".into(), steps![undo("undone"), Fail])]).unwrap_err(), &["a1 gave up"]);
    mentions(rig.tell("a1", [Effect("bad".into(), steps![Fail, undo("never")])]).unwrap_err(), &["a1 gave up"]);
    rig.saw(&["a1 undone"]);
    assert_eq!(rig.effects("a"), ["listener order"]);

    rig.tell("a1", [EffectAsync("bad".into(), steps![Sleep(1), undo("undone"), Fail])]).unwrap();
    rig.await_note("a1 error");
    rig.saw(&["a1 undone", "a1 error: a1 gave up"]);
    wait_until("the failed effect to go", || rig.effects("a") == ["listener order"]);
}

#[test]
fn a_disposer_that_fails_is_logged_once_and_the_removal_succeeds() {
    let rig = Rig::new([puppet("clumsy1").does([Defer(steps![Fail])])]);
    assert_eq!(changed(rig.remove("clumsy")).removed, ["clumsy"]);
    rig.settle();
    let [line] = &logged("clumsy1 gave up")[..] else { panic!("{:?}", logged("clumsy")) };
    mentions(line, &["ERROR", "`clumsy` failed to dispose"]);
}

#[test]
fn a_task_ends_with_its_effect_or_its_plugin() {
    let task = |latch| Spawn(steps![NoteDrop(steps![wait(latch)])]);
    let rig = Rig::new([puppet("a1").does([undo("down"), Obey, task("one"), named("it"), task("two")])]);
    rig.await_note("a1 at one");
    rig.await_note("a1 at two");
    rig.journal();
    rig.tell("a1", [dispose_and_wait("it")]).unwrap();
    rig.saw(&["a1 dropped"]);
    rig.remove("a");
    rig.saw(&["a1 dropped", "a1 down"]);
}

#[test]
fn a_task_that_has_ended_leaves_no_effect() {
    let rig = obedient();
    rig.tell("a1", [Spawn(steps![note("ran")])]).unwrap();
    wait_until("the task's effect to go", || rig.effects("a") == ["listener order"]);
    rig.saw(&["a1 ran"]);
}
