//! Guarantee 4: no gap.

use crate::support::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tenon_sdk::futures_lite::StreamExt;
use tenon_sdk::futures_lite::future::poll_once;

/// Overlapping, pausing and exclusive.
const KINDS: [fn(Puppet) -> Puppet; 3] = [|build| build, |build| build.keeps(Keeps::Count), Puppet::exclusive];

#[test]
fn calls_events_and_reads_meet_exactly_one_build_throughout_good_and_bad_swaps() {
    for kind in KINDS {
        let build = |n: u32| {
            let sound = kind(puppet(&format!("a{n}")))
                .provides(Alpha)
                .provides(River)
                .gate()
                .does([add("key"), listen(Bail, steps![Who])]);
            if n % 3 == 2 { sound.does([Fail]) } else { sound }
        };
        let rig = Rig::new([
            build(0),
            puppet("b1").injects(Alpha).provides(Beta),
            puppet("c1").injects(River).provides(Gamma),
        ]);
        let is_sound = |label: &str| assert!(label[1..].parse::<u32>().is_ok_and(|n| n % 3 != 2), "{label}");
        let probes: [&(dyn Fn() -> String + Sync); 6] = [
            &|| rig.who(Alpha),
            &|| rig.ask(Beta, [who(Alpha)]).unwrap(),
            &|| rig.ask_async(Gamma, [CallAsync(River, steps![Sleep(0), Who])]).unwrap(),
            &|| rig.dispatch(Waterfall).unwrap().replace("(default)", ""),
            &|| rig.dispatch(Bail).unwrap(),
            &|| rig.entries().concat().replacen("key=", "", 1),
        ];
        let done = AtomicBool::new(false);
        std::thread::scope(|scope| {
            for probe in probes {
                scope.spawn(|| {
                    while !done.load(Relaxed) {
                        is_sound(&probe());
                        std::thread::sleep(Duration::from_micros(200));
                    }
                });
            }
            (1..=12).for_each(|n| drop(rig.put(build(n))));
            done.store(true, Relaxed);
        });
        assert_eq!(rig.who(Alpha), "a12");
    }
}

#[test]
fn a_running_call_finishes_on_its_own_code_and_no_swap_waits_for_it() {
    let provider = |label| puppet(label).provides(Alpha).does([undo("down")]);
    let rig = Rig::new([provider("a1"), puppet("b1").injects(Alpha).provides(Beta)]);
    let swap = |label| {
        changed(rig.put(provider(label)));
        assert_eq!(rig.ask(Beta, [who(Alpha)]).unwrap(), label);
        assert_eq!(rig.states(), ["a ACTIVE", "a UNLOADING", "b ACTIVE", "b UNLOADING"]);
        assert_eq!(rig.runtime.status().plugins[3].running_calls, 1);
    };
    assert_eq!(rig.during(|| rig.ask(Beta, [block("one"), who(Alpha)]), "b1 at one", || swap("a2")).unwrap(), "a1");
    rig.saw(&["b1 at one", "a1 down"]);
    assert_eq!(
        rig.during(|| rig.ask_async(Beta, [wait("two"), who(Alpha)]), "b1 at two", || swap("a3")).unwrap(),
        "a2"
    );
    rig.saw(&["b1 at two", "a2 down"]);
}

#[test]
fn a_running_waterfall_keeps_the_gates_that_it_began_with() {
    let outer = puppet("a1").may_intercept().does([listen(Waterfall, steps![wait("go"), Who])]);
    let rig = Rig::new([outer, puppet("b1").gate()]);
    assert_eq!(
        rig.during(|| rig.dispatch(Waterfall), "a1 at go", || drop(rig.put(puppet("b2").gate()))).unwrap(),
        "a1(b1(default))"
    );
}

#[test]
fn a_stream_and_a_found_entry_outlast_a_swap() {
    let build = |label| puppet(label).provides_kit().does([add("key"), undo("down")]);
    let rig = Rig::new([build("a1")]);
    let stream = rig.runtime.get::<Kit>().unwrap().stream(steps![Who, Who]).unwrap();
    rig.put(build("a2"));
    let found = rig.runtime.registry::<fixture_puppet_api::Command>().unwrap().get("key").unwrap().unwrap();
    rig.put(build("a3"));
    assert_eq!(found.0.call(()).unwrap(), "a2");
    assert!(rig.journal().is_empty());
    assert_eq!(block_on(stream.try_collect::<_, _, Vec<_>>()).unwrap(), ["a1", "a1"]);
    rig.await_note("a1 down");
    drop(found);
    rig.saw(&["a1 down", "a2 down"]);
}

#[test]
fn callers_wait_while_a_plugin_is_paused_or_stopped() {
    for kind in &KINDS[1..] {
        let rig = Rig::new([kind(puppet("a1")).provides(Alpha).gate()]);
        let (alpha, ctx) = (rig.runtime.get::<fixture_puppet_api::Alpha>().unwrap(), rig.runtime.context());
        let mut call = Box::pin(alpha.run_async(steps![Who]));
        let mut waterfall = Box::pin(fixture_puppet_api::dispatch(ctx, Waterfall));
        let successor = kind(puppet("a2")).does([wait("commit")]).provides(Alpha).gate();
        rig.during(
            || rig.put(successor),
            "a2 at commit",
            || {
                assert!(block_on(poll_once(&mut call)).is_none() && block_on(poll_once(&mut waterfall)).is_none());
            },
        );
        assert_eq!([block_on(call).unwrap(), block_on(waterfall).unwrap()], ["a2", "a2(default)"]);
    }
}

#[test]
fn the_swaps_own_apply_and_disposers_are_never_held() {
    for kind in KINDS {
        let calls = || steps![who(River), Dispatch(Emit), List];
        let build =
            |label| kind(puppet(label)).provides(River).does([listen(Emit, steps![]), add("key")]).does(calls());
        let last_words = Defer(steps![Dispatch(Emit), List, note("down")]);
        let rig = Rig::new([build("a1").does([last_words])]);
        changed(rig.put(build("a2")));
        rig.saw(&["a1 down"]);
    }
}

#[test]
fn timers_change_over_at_the_commit() {
    let ticking = |label| puppet(label).does([Interval(1, steps![note("tick")])]);
    let rig = Rig::new([ticking("a1")]);
    rig.during(
        || rig.put(ticking("a2").does([wait("commit")])),
        "a2 at commit",
        || {
            for _ in 0..3 {
                assert!(!rig.journal().contains(&"a2 tick".into()));
                rig.await_note("a1 tick");
            }
        },
    );
    rig.await_note("a2 tick");
    rig.skip_journal();
    rig.await_note("a2 tick");
    assert!(!rig.journal().contains(&"a1 tick".into()));
}

#[test]
fn a_running_call_keeps_its_services_when_their_provider_is_removed() {
    for service in [Alpha, River] {
        let rig = Rig::new([puppet("a1").provides(service), puppet("b1").injects(service).provides(Beta)]);
        let call = || rig.ask(Beta, [who(service), block("go"), who(service)]);
        assert_eq!(rig.during(call, "b1 at go", || drop(rig.remove("a"))).unwrap(), "a1 a1");
    }
}
