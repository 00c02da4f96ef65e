//! Fibers and children.

use crate::support::*;
use serde_json::json;

#[test]
fn a_mounted_plugin_applies_once_with_its_config() {
    let rig = Rig::new([]);
    let library = rig.load(puppet("a1").does([Report(steps![Word])]));
    assert_eq!(rig.runtime.mount(Mount::library("a", &library).config(json!({"word": "set"}))).unwrap().loaded, ["a"]);
    rig.runtime.mount(Mount::library("b", &library)).unwrap();
    rig.saw(&["a1 set", "a1 plain"]);
}

#[test]
fn what_is_no_plugin_cannot_be_mounted() {
    let rig = Rig::new([]);
    let problem = rig.runtime.load(rig.path("journal")).err().unwrap();
    assert_eq!((problem.stage, problem.file), (Stage::Read, Some(rig.path("journal"))));
}

#[test]
fn of_two_instances_the_one_that_fails_leaves_the_other_listening() {
    let rig = Rig::new([]);
    let library =
        rig.load(puppet("twin1").does([listen(Emit, steps![note("heard")]), IfOpen("fail".into(), steps![Fail])]));
    rig.runtime.mount(Mount::library("first", &library)).unwrap();
    rig.open("fail");
    rig.runtime.mount(Mount::library("second", &library).optional()).unwrap();
    assert_eq!(rig.states(), ["first ACTIVE", "second FAILED"]);
    rig.dispatch(Emit).unwrap();
    rig.saw(&["twin1 heard"]);
    assert_eq!(logged("twin1 gave up").len(), 1);
}

#[test]
fn a_consumer_finishes_loading_then_unloads_then_loads_again_when_its_provider_is_replaced_meanwhile() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    let consumer = puppet("b1").injects(Alpha).does([
        wait("load"),
        Report(steps![who(Alpha)]),
        DeferAsync(steps![wait("unload"), note("down")]),
    ]);
    std::thread::scope(|scope| {
        let meanwhile = || {
            assert_eq!(rig.state("b"), Loading);
            scope.spawn(|| rig.remove("a"));
        };
        rig.during(|| rig.put(consumer), "b1 at load", meanwhile);
    });
    rig.await_note("b1 at unload");
    assert_eq!(rig.states(), ["a UNLOADING", "b PENDING", "b UNLOADING"]);
    assert_eq!(rig.journal(), ["b1 at load", "b1 a1", "b1 at unload"]);

    assert_eq!(changed(rig.put(puppet("a2").provides(Alpha))).started, ["b"]);
    rig.open("unload");
    rig.saw(&["b1 at load", "b1 a2", "b1 down"]);
    assert_eq!(rig.states(), ["a ACTIVE", "b ACTIVE"]);
}

#[test]
fn a_service_that_is_withdrawn_and_provided_again_during_a_load_does_not_reload_its_consumer() {
    let rig = Rig::new([puppet("a1").provides(Alpha).does([named("alpha"), Obey])]);
    let consumer = puppet("b1").injects(Alpha).does([wait("load"), Report(steps![who(Alpha)])]).noting();
    rig.during(
        || rig.put(consumer),
        "b1 at load",
        || drop(rig.tell("a1", [dispose("alpha"), Provide(Alpha)]).unwrap()),
    );
    rig.saw(&["b1 at load", "b1 a1", "b1 up"]);
    assert_eq!(rig.state("b"), Active);
}

fn nested() -> Puppet {
    let hear = || listen(Emit, steps![note("heard")]);
    puppet("a1").does([hear(), child("b", steps![hear(), child("c", steps![hear()])])])
}

#[test]
fn nested_plugins_go_with_the_outermost_and_come_back_with_it() {
    let rig = Rig::new([nested()]);
    let (heard, calls) = std::sync::mpsc::channel();
    rig.runtime.context().on(move |_: fixture_puppet_api::Emitted| Ok(heard.send(())?)).unwrap();
    let mounted = rig.states();
    assert_eq!(mounted, ["a ACTIVE", "a/plain#1 ACTIVE", "a/plain#1/plain#1 ACTIVE"]);
    rig.dispatch(Emit).unwrap();
    rig.saw(&["a1 heard", "a1.b heard", "a1.b.c heard"]);

    rig.remove("a");
    assert!(rig.runtime.rescan().is_empty());
    rig.dispatch(Emit).unwrap();
    rig.saw(&[]);
    assert!(rig.states().is_empty());

    rig.put(nested());
    rig.dispatch(Emit).unwrap();
    rig.saw(&["a1 heard", "a1.b heard", "a1.b.c heard"]);
    assert_eq!((rig.states(), calls.try_iter().count()), (mounted, 3));
}

#[test]
fn clearing_twice_cleans_up_once_and_leaves_the_runtime_usable() {
    let rig = Rig::new([puppet("a1").noting()]);
    rig.runtime.clear();
    rig.runtime.clear();
    rig.saw(&["a1 up", "a1 down"]);
    assert_eq!(changed(rig.runtime.rescan()).loaded, ["a"]);
}

#[test]
fn a_child_that_is_disposed_straight_after_mounting_never_applies() {
    let rig = Rig::new([puppet("a1").does([child("b", steps![note("up")]), dispose("child"), Report(steps![Ready])])]);
    rig.saw(&["a1 Disposed"]);
    assert_eq!(rig.states(), ["a ACTIVE"]);
}

#[test]
fn clean_up_can_register_nothing() {
    let attempts = [child("b", steps![]), undo("late"), listen(Emit, steps![]), Spawn(steps![]), add("late")];
    let rig = Rig::new([puppet("a1").does([Defer(Steps(attempts.map(|step| Report(steps![step])).into()))])]);
    rig.remove("a");
    rig.settle();
    let journal = rig.journal();
    assert_eq!(journal.len(), 5, "{journal:?}");
    journal.iter().for_each(|line| mentions(line, &["error", "`a` cannot register", "disposed"]));
}

#[test]
fn a_child_starts_after_its_parents_apply_unless_it_is_awaited() {
    let rig = Rig::new([puppet("a1").does([child("b", steps![note("up")]), note("applied")])]);
    rig.saw(&["a1 applied", "a1.b up"]);
    rig.put(puppet("c1").does([child("d", steps![note("up")]), Report(steps![Ready])]));
    rig.saw(&["c1.d up", "c1 Active"]);
    rig.put(puppet("e1").does([Child("f".into(), Role::InjectsAlpha, steps![]), Report(steps![Ready])]));
    rig.saw(&["e1 Pending"]);
}

#[test]
fn a_childs_failure_stops_its_parent_only_if_that_awaits_it() {
    let rig =
        Rig::new([puppet("a1").does([child("b", steps![Fail])]), puppet("c1").does([child("d", steps![Fail]), Ready])]);
    rig.settle();
    assert_eq!(rig.states(), ["a ACTIVE", "a/plain#1 FAILED", "c FAILED"]);
    mentions(rig.plugin("c").failure.as_ref().unwrap(), &["c1.d gave up"]);
}

#[test]
fn a_running_plugin_mounts_and_unmounts_children() {
    let rig = Rig::new([puppet("a1").may_provide(Alpha).does([Obey]), puppet("b1").injects(Alpha).noting()]);
    let provider = Child("p".into(), Role::ProvidesAlpha, steps![undo("down"), Provide(Alpha)]);
    assert_eq!(rig.tell("a1", [provider, Ready]).unwrap(), "Active");
    rig.saw(&["b1 up"]);
    assert_eq!(rig.who(Alpha), "a1.p");
    rig.tell("a1", [dispose("child")]).unwrap();
    rig.saw(&["b1 down", "a1.p down"]);
    assert_eq!(rig.states(), ["a ACTIVE", "b PENDING"]);
}
