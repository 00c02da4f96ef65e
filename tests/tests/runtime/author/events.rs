//! Events in their five modes.

use crate::support::*;

const NOT_WATERFALL: [Mode; 4] = [Emit, Parallel, Serial, Bail];

#[test]
fn a_listener_hears_until_it_is_removed_and_a_once_listener_once() {
    for mode in [Emit, Parallel, Serial, Bail, Waterfall] {
        let once = Listen { mode, priority: 0, once: true, steps: steps![note("once")] };
        let steps = [listen(mode, steps![note("always")]), named("always"), once, named("once"), Obey];
        let rig = Rig::new([puppet("a1").may_intercept().does(steps)]);
        rig.dispatch(mode).unwrap();
        rig.dispatch(mode).unwrap();
        rig.tell("a1", [dispose("always"), dispose("once")]).unwrap();
        rig.dispatch(mode).unwrap();
        rig.saw(&["a1 always", "a1 once", "a1 always"]);
    }
}

#[test]
fn a_dispatch_succeeds_without_listeners_and_gets_a_listeners_error() {
    let rig = Rig::new([puppet("a1").does([Obey])]);
    assert_eq!(rig.dispatch(Waterfall).unwrap(), "default");
    for mode in NOT_WATERFALL {
        assert_eq!(rig.dispatch(mode).unwrap(), "");
        rig.tell("a1", [listen(mode, steps![Fail])]).unwrap();
        mentions(rig.dispatch(mode).unwrap_err(), &["`a`", "a1 gave up"]);
    }
}

#[test]
fn a_tagged_listener_hears_unfiltered_and_matching_dispatches_only() {
    let listeners = Steps(NOT_WATERFALL.map(|mode| listen(mode, steps![note("heard")])).into());
    let rig = Rig::new([puppet("a1").does([Tagged("agent/7".into(), listeners)])]);
    for mode in NOT_WATERFALL {
        rig.dispatch(mode).unwrap();
        rig.saw(&["a1 heard"]);
        for (tag, hears) in [("agent/7", true), ("agent/7/sub", true), ("agent/70", false), ("agent", false)] {
            block_on(fixture_puppet_api::dispatch(&rig.runtime.context().only_tag(tag).unwrap(), mode)).unwrap();
            assert_eq!(rig.journal().len(), usize::from(hears), "{mode:?} to {tag}");
        }
    }
}

#[test]
fn serial_and_bail_stop_at_the_first_answer() {
    for mode in [Serial, Bail] {
        let listener = |label, steps| puppet(label).does([listen(mode, steps)]);
        let rig = Rig::new([
            listener("a1", steps![note("passed")]),
            listener("b1", steps![Who]),
            listener("c1", steps![note("asked")]),
        ]);
        assert_eq!(rig.dispatch(mode).unwrap(), "b1");
        rig.saw(&["a1 passed"]);
    }
}

#[test]
fn parallel_listeners_run_at_once_and_serial_ones_in_turn() {
    let listener = |label| {
        puppet(label).does([listen(Parallel, steps![wait("all")]), listen(Serial, steps![wait(label), note("done")])])
    };
    let rig = Rig::new([listener("a1"), listener("b1")]);
    rig.during(|| rig.dispatch(Parallel), "b1 at all", || ()).unwrap();
    rig.saw(&["a1 at all", "b1 at all"]);
    rig.open("b1");
    rig.during(|| rig.dispatch(Serial), "a1 at a1", || ()).unwrap();
    rig.saw(&["a1 at a1", "a1 done", "b1 at b1", "b1 done"]);
}

#[test]
fn waterfall_listeners_wrap_each_other_and_the_default() {
    let rig = Rig::new([puppet("a1").gate(), puppet("b1").gate(), puppet("p1").does([Obey])]);
    assert_eq!(rig.dispatch(Waterfall).unwrap(), "a1(b1(default))");
    assert_eq!(rig.tell("p1", [Dispatch(Waterfall)]).unwrap(), "a1(b1(default))");
}

#[test]
fn a_waterfall_listener_that_does_not_go_on_skips_all_inside_it() {
    let listener = |label, steps| puppet(label).may_intercept().does([listen(Waterfall, steps)]);
    let rig = Rig::new([
        puppet("a1").gate(),
        puppet("b1").gate(),
        listener("c1", steps![say("stop")]),
        listener("d1", steps![note("ran")]),
    ]);
    assert_eq!(rig.dispatch(Waterfall).unwrap(), "a1(b1(stop))");
    rig.saw(&[]);
}

#[test]
fn a_listener_that_is_added_during_a_dispatch_misses_it() {
    let adds = Listen { mode: Emit, priority: 0, once: true, steps: steps![listen(Emit, steps![note("late")])] };
    let rig = Rig::new([puppet("a1").does([adds])]);
    rig.dispatch(Emit).unwrap();
    rig.saw(&[]);
    rig.dispatch(Emit).unwrap();
    rig.saw(&["a1 late"]);
}
