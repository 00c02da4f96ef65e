//! Guarantee 5: state can be handed over.

use crate::support::*;
use std::time::Duration;

fn counter(label: &str) -> Puppet {
    puppet(label).keeps(Keeps::Count).provides(River)
}

#[track_caller]
fn count(rig: &Rig) -> String {
    rig.ask(River, [Who, Count]).unwrap()
}

#[test]
fn a_count_survives_good_and_bad_builds_and_goes_with_a_removal() {
    let rig = Rig::new([counter("a1")]);
    assert_eq!(count(&rig), "a1 1");
    rig.put(counter("a2"));
    assert_eq!(count(&rig), "a2 2");
    refused(rig.put(counter("a3").does([Count, Fail])));
    assert_eq!(count(&rig), "a2 3");
    rig.remove("a");
    rig.put(counter("a4"));
    assert_eq!(count(&rig), "a4 1");
}

#[test]
fn a_build_that_cannot_read_the_state_or_takes_none_is_refused() {
    let rig = Rig::new([counter("a1")]);
    count(&rig);
    for (keeps, cause) in
        [(Keeps::Text, "cannot read the last build's state"), (Keeps::Nothing, "does not take the state")]
    {
        let problem = refused(rig.put(puppet("a2").noting().keeps(keeps).provides(River)));
        assert_eq!(problem.stage, Stage::State);
        mentions(problem, &[cause]);
        assert_eq!(rig.runtime.status().warnings, [""; 0], "a restart would load it");
    }
    rig.saw(&[]);
    assert_eq!(count(&rig), "a1 2");
}

#[test]
fn state_survives_a_restart_and_a_wait_for_a_service() {
    let rig = Rig::new([puppet("p1").provides(Alpha), counter("a1").injects(Alpha)]);
    count(&rig);
    assert_eq!(changed(rig.put(puppet("p2").provides(Alpha))).restarted, ["a"]);
    assert_eq!(count(&rig), "a1 2");
    let late = rig.during(|| rig.ask(River, [block("late"), Count]), "a1 at late", || drop(rig.remove("p")));
    assert_eq!(late.unwrap(), "3");
    rig.put(counter("a2").injects(Alpha));
    rig.put(puppet("p3").provides(Alpha));
    assert_eq!(count(&rig), "a2 4");
}

#[test]
fn a_swap_waits_for_running_calls_and_the_calls_that_they_make() {
    let rig = Rig::new([counter("a1").does([Retain(River)]), puppet("b1").provides(Tide)]);
    let river = rig.runtime.get::<fixture_puppet_api::River>().unwrap();
    let is_held = || block_on(tenon_sdk::futures_lite::future::poll_once(river.run_async(steps![]))).is_none();
    std::thread::scope(|scope| {
        let call = || rig.ask_async(River, [wait("go"), Sleep(1), CallAsync(River, steps![Who, Count])]);
        let said = rig.during(call, "a1 at go", || {
            scope.spawn(|| changed(rig.put(counter("a2"))));
            wait_until("the swap to hold new calls", is_held);
        });
        assert_eq!(said.unwrap(), "a1 1");
    });
    assert_eq!(count(&rig), "a2 2");
}

#[test]
fn a_drain_gives_up_releases_the_callers_says_so_and_tries_again_when_idle() {
    let rig = Rig::impatient([counter("a1")], |deadlines| deadlines.drain = Duration::from_millis(100));
    let said = rig.during(
        || rig.ask(River, [block("go"), Count]),
        "a1 at go",
        || {
            mentions(refused(rig.put(counter("a2"))), &["was not reloaded yet", "calls into `a` were still running"]);
            assert_eq!(count(&rig), "a1 1");
        },
    );
    assert_eq!(said.unwrap(), "2");
    wait_until("the second try", || rig.who(River) == "a2");
    assert_eq!(count(&rig), "a2 3");
    rig.settle();
    assert_eq!(rig.runtime.status().problems, []);
}

#[test]
fn no_update_from_a_timer_is_lost_or_made_twice() {
    let ticking = |n| counter(&format!("a{n}")).does([Interval(1, steps![Report(steps![Count])])]);
    let rig = Rig::new([ticking(0)]);
    for n in 1..=8 {
        rig.put(ticking(n));
        rig.await_note(&format!("a{n} "));
    }
    rig.remove("a");
    rig.settle();
    let counts = Vec::from_iter(rig.journal().iter().map(|line| line[3..].parse::<usize>().unwrap()));
    assert_eq!(counts, Vec::from_iter(1..=counts.len()));
}

#[test]
fn no_update_from_a_consumers_disposer_is_lost() {
    for (service, exclusive) in [(Alpha, false), (Alpha, true), (River, false), (River, true)] {
        let provider =
            |label| puppet(label).keeps(Keeps::Count).provides(service).declaring(&format!("exclusive={exclusive}"));
        let update = || Call(service, steps![Count]);
        let consumer = |label| puppet(label).injects(service).provides(Beta).does([Defer(steps![update()])]);
        let indirect = puppet("c1").injects(Beta).does([Defer(steps![Call(Beta, steps![update()])])]);
        let rig = Rig::new([provider("a1"), consumer("b1"), indirect]);
        changed(rig.put_all([provider("a2"), consumer("b2")]));
        rig.settle();
        assert_eq!(rig.ask(service, [Count]).unwrap(), "3", "{service:?}, exclusive: {exclusive}");
    }
}

#[test]
fn what_a_disposer_changes_is_handed_over_also_in_a_rollback() {
    let build = |label| counter(label).does([Defer(steps![Count]), DeferAsync(steps![Count])]);
    let rig = Rig::new([build("a1")]);
    changed(rig.put(build("a2")));
    assert_eq!(count(&rig), "a2 3");
    rig.put(build("a3").does([Fail]));
    assert_eq!(count(&rig), "a2 6");
}

#[test]
fn timers_and_tasks_do_not_make_a_plugin_stop_first() {
    let rig = Rig::new([counter("a1").does([Interval(1000, steps![]), Spawn(steps![wait("never")])])]);
    assert_eq!(rig.plugin("a").stops_first, None);
}
