//! Guarantee 2: ownership.

use crate::support::*;
use std::time::Duration;

/// One of everything, with a note between each two.
fn hoarder(label: &str) -> Puppet {
    puppet(label).does([undo("1")]).provides(Alpha).gate().does([
        listen(Emit, steps![note("heard")]),
        add("key"),
        undo("2"),
        child("c", steps![undo("3"), add("child")]),
        Ready,
        DeferAsync(steps![note("4")]),
        Interval(3_600_000, steps![]),
        Spawn(steps![NoteDrop(steps![wait("never")])]),
    ])
}

#[track_caller]
fn assert_all_is_gone(rig: &Rig) {
    rig.saw(&["a1 dropped", "a1 4", "a1.c 3", "a1 2", "a1 1"]);
    rig.dispatch(Emit).unwrap();
    assert_eq!((rig.journal(), rig.entries()), (vec![], vec![]));
    assert_eq!(kind_of(rig.ask(Alpha, [Who])), ErrorKind::Unavailable);
}

#[test]
fn all_that_a_plugin_registers_goes_with_it_newest_first() {
    let rig = Rig::new([hoarder("a1")]);
    rig.await_note("a1 at never");
    rig.journal();
    assert_eq!(rig.entries(), ["key=a1", "child=a1.c"]);
    rig.remove("a");
    assert_all_is_gone(&rig);
    assert_eq!(rig.dispatch(Waterfall).unwrap(), "default");
}

#[test]
fn it_goes_too_when_apply_fails_halfway() {
    let rig = Rig::new([]);
    let failing = hoarder("a1").does([wait("fail"), Fail]);
    let task_has_started = || {
        rig.await_note("a1 at never");
        rig.journal();
    };
    refused(rig.during(|| rig.put(failing), "a1 at fail", task_has_started));
    assert_all_is_gone(&rig);
}

#[test]
fn a_disposer_that_fails_panics_or_hangs_does_not_skip_the_others() {
    let bad = [
        Defer(steps![Fail]),
        Defer(steps![Panic]),
        PanicOnDrop,
        DeferAsync(steps![wait("x")]),
        Defer(steps![block("y")]),
    ];
    let plugin = puppet("messy1").does([undo("first")]).does(bad).does([undo("last")]);
    let rig = Rig::impatient([plugin], |deadlines| deadlines.dispose = Duration::from_secs(1));
    rig.remove("messy");
    rig.await_note("messy1 first");
    rig.open("y");
    rig.saw(&["messy1 last", "messy1 at y", "messy1 at x", "messy1 first"]);
    assert_eq!(logged("`messy` failed to dispose `disposer`: it did not finish within 1s").len(), 2);
    // Nothing waits for the thread that was left behind.
    tenon_tests::wait_until("the library to be unmapped", || rig.mapped() == 0);
}

#[test]
fn a_listener_that_fails_or_panics_does_not_skip_the_others() {
    for mode in [Emit, Parallel, Serial, Bail] {
        let listener = |label, step| puppet(label).does([listen(mode, steps![step])]);
        let rig = Rig::new([listener("a1", Fail), listener("b1", Panic), listener("c1", note("heard"))]);
        mentions(rig.dispatch(mode).unwrap_err(), &["a1 gave up", "b1 lost its head"]);
        rig.saw(&["c1 heard"]);
    }
}

#[test]
fn status_shows_every_registration() {
    let rig = Rig::new([hoarder("a1")]);
    let expected = "disposer, service alpha, interceptor wrapped, listener emitted, entry commands[key], disposer, \
                    child a/plain#1, disposer, interval 3600s, task";
    assert_eq!(rig.effects("a").join(", "), expected);
}
