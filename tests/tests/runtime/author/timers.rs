//! Timeouts, intervals, sleeps and ticks.

use crate::support::*;

/// Longer than any test.
const NEVER: u64 = 3_600_000;

/// Lets every timer of `a1` that is due within a few milliseconds fire.
fn let_time_pass(rig: &Rig) {
    rig.tell("a1", [Sleep(20)]).unwrap();
}

#[test]
fn a_timeout_fires_once_or_never_if_it_is_cancelled() {
    let cancelled = Timeout(1, steps![note("cancelled")]);
    let rig =
        Rig::new([puppet("a1").does([Obey, cancelled, named("it"), dispose("it"), Timeout(2, steps![note("fired")])])]);
    rig.await_note("a1 fired");
    let_time_pass(&rig);
    rig.saw(&["a1 fired"]);
}

#[test]
fn a_sleep_fails_only_if_it_is_still_pending_at_the_disposal() {
    let sleeps = Detach(steps![Report(steps![Sleep(1), say("slept")]), Report(steps![Sleep(NEVER)])]);
    let rig = Rig::new([puppet("a1").does([Obey, Effect("owner".into(), steps![sleeps]), named("owner")])]);
    wait_until("the long sleep", || serde_json::to_string(&rig.plugin("a").effects).unwrap().contains("sleep 3600s"));
    rig.tell("a1", [dispose_and_wait("owner")]).unwrap();
    rig.await_note("a1 error");
    rig.saw(&["a1 slept", "a1 error: the sleep was ended by a disposal"]);
}

#[test]
fn an_interval_goes_on_after_an_error_and_never_fires_once_it_is_cancelled() {
    let rig = Rig::new([puppet("a1").does([Obey, Interval(1, steps![note("tick"), Fail]), named("it")])]);
    for _ in 0..2 {
        rig.await_note("a1 tick");
        rig.journal();
    }
    rig.tell("a1", [dispose_and_wait("it")]).unwrap();
    rig.journal();
    let_time_pass(&rig);
    rig.saw(&[]);
}

#[test]
fn closing_ticks_ends_their_reader_normally() {
    assert_eq!(Rig::new([puppet("a1").does([Obey])]).tell("a1", [Ticks(Some(2))]).unwrap(), "2");
}

#[test]
fn disposing_ticks_or_their_owner_gives_the_reader_an_error() {
    for effect in ["ticks", "owner"] {
        let reader = Detach(steps![Report(steps![Ticks(None)])]);
        let rig = Rig::new([puppet("a1").does([Obey, Effect("owner".into(), steps![reader]), named("owner")])]);
        rig.await_note("a1 ticking");
        rig.tell("a1", [dispose(effect)]).unwrap();
        rig.await_note("a1 error");
        rig.saw(&["a1 ticking", "a1 error: the ticks were ended by a disposal"]);
    }
}
