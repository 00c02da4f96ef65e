//! Each test runs against the same plugin linked in, loaded, and in a child process.

use crate::rig::{Place, Rig, assert_has, labelled, log};
use crate::subject::{Double, Offspring, Settings, Subject, Tool};
use futures_lite::future::poll_once;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use tenon_runtime::{Mount, Stage, block_on};
use tenon_sdk::prelude::*;
use tenon_tests::wait_until;

macro_rules! in_every_place {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;
            #[test]
            fn linked() {
                $test(Rig::new(Place::Linked));
            }
            #[test]
            fn loaded() {
                $test(Rig::new(Place::Loaded));
            }
            #[test]
            fn child() {
                $test(Rig::new(Place::Child));
            }
        }
    )*};
}

in_every_place! {
    answers_calls,
    errors_and_panics_are_results,
    dropping_a_call_cancels_it,
    many_calls_run_at_once,
    events_and_waterfalls_go_both_ways,
    registries_go_both_ways,
    callbacks_go_both_ways,
    calls_are_reentrant,
    a_handle_sent_back_is_the_original,
    streams_go_both_ways,
    a_stream_delays_its_plugins_disposal,
    mounts_children_and_disposes_newest_first,
    registers_on_behalf_of_its_caller,
    no_call_or_update_is_lost_in_swaps,
    a_pause_holds_timers_and_tasks,
    a_draining_swap_does_not_hold_a_nested_call,
    a_bad_config_is_refused,
    logs_reach_the_host,
}

fn answers_calls(rig: Rig) {
    assert_eq!(rig.subject.pid().unwrap() != std::process::id(), rig.place == Place::Child);
    assert_eq!(rig.subject.add(2, 3).unwrap(), 5);
    assert!(rig.subject.repeat(&"é".repeat(1 << 19), 2).unwrap() == "é".repeat(1 << 20));
    assert_eq!(block_on(rig.subject.after(5)).unwrap(), 5);
    let json = block_on(rig.runtime.call_json("subject", "add", r#"{"left":1,"right":2}"#, |_| true));
    assert_eq!(json.unwrap().as_deref(), Some("3"));
}

fn errors_and_panics_are_results(rig: Rig) {
    let kind = |error: &Error| error.downcast_ref::<tenon_sdk::CallError>().map(|error| error.kind());
    let (failed, panicked) = (rig.subject.refuse(false).unwrap_err(), rig.subject.refuse(true).unwrap_err());
    assert_eq!(kind(&panicked), Some(tenon_sdk::ErrorKind::Panicked));
    assert_has(failed, &["not today"]);
    assert_has(panicked, &["`subject`", "out of patience"]);
    assert_eq!(rig.subject.add(1, 1).unwrap(), 2);
}

fn dropping_a_call_cancels_it(rig: Rig) {
    assert!(block_on(poll_once(rig.subject.never())).is_none());
    assert_eq!(rig.notes(), ["cancelled"]);
}

fn many_calls_run_at_once(rig: Rig) {
    let barrier = Arc::new(std::sync::Barrier::new(12));
    thread::scope(|scope| {
        for input in 0..12 {
            let (barrier, subject) = (barrier.clone(), &rig.subject);
            let meet = Callback::new(move |input| Ok((barrier.wait(), input).1));
            scope.spawn(move || assert_eq!(subject.call_back(meet, input).unwrap(), input));
        }
    });
    let mut calls = Vec::from_iter((0..1000).map(|_| Box::pin(rig.subject.after(50))));
    calls.retain_mut(|call| block_on(poll_once(call)).is_none());
    assert!(!calls.is_empty() && calls.into_iter().all(|call| block_on(call).unwrap() == 50));
}

fn events_and_waterfalls_go_both_ways(rig: Rig) {
    assert_eq!(rig.runtime.context().bail(&Double(4)).unwrap(), Some(8));
    assert_eq!(rig.gate(1).unwrap(), 20);
    assert_eq!(block_on(rig.subject.ask(1)).unwrap(), 1020);
}

fn registries_go_both_ways(rig: Rig) {
    let tools = rig.runtime.registry::<Tool>().unwrap();
    tools.add("halve", Tool(Callback::new(|input: u64| Ok(input / 2)))).unwrap();
    assert_eq!(tools.get("square").unwrap().unwrap().0.call(7).unwrap(), 49);
    assert_eq!(rig.subject.run_tool("halve", 8).unwrap(), 4);
    assert_eq!(rig.subject.run_tool("square", 8).unwrap(), 64);
    rig.runtime.unmount("subject").unwrap();
    rig.settle();
    assert_eq!(Vec::from_iter(tools.entries().unwrap().iter().map(|tool| tool.key.clone())), ["halve"]);
}

fn callbacks_go_both_ways(rig: Rig) {
    let alive = Arc::new(());
    let slow = || {
        let (subject, alive) = (rig.subject.clone(), alive.clone());
        Callback::new_async(async move |input| Ok((subject.after(input).await?, alive).0))
    };
    assert_eq!(rig.subject.call_back(slow(), 3).unwrap(), 3);
    assert_eq!(block_on(rig.subject.relay(slow(), 4)).unwrap(), 4);
    assert_eq!(Arc::strong_count(&alive), 1, "the callbacks were released");

    let adder = rig.subject.adder(5).unwrap();
    assert_eq!(adder.call(1).unwrap(), 6);
    rig.runtime.unmount("subject").unwrap();
    rig.settle();
    assert_has(adder.call(1).unwrap_err(), &["`subject` has been disposed"]);
}

pub fn recurse(subject: &Subject, depth: u64) -> Result<u64> {
    let inner = subject.clone();
    let deeper = move |depth| if depth == 0 { Ok(0) } else { Ok(1 + recurse(&inner, depth - 1)?) };
    subject.call_back(Callback::new(deeper), depth)
}

fn calls_are_reentrant(rig: Rig) {
    assert_eq!(recurse(&rig.subject, 20).unwrap(), 20);
}

fn a_handle_sent_back_is_the_original(rig: Rig) {
    let own = rig.subject.adder(5).unwrap();
    assert_eq!(rig.subject.call_back(rig.subject.give_back(own).unwrap(), 1).unwrap(), 6);

    let (pid, ours) = (rig.subject.pid().unwrap(), Callback::new(|input: u64| Ok(input + 1)));
    let returned = rig.subject.give_back(ours).unwrap();
    rig.runtime.unmount("subject").unwrap();
    rig.settle();
    wait_until("the child's end", || rig.place != Place::Child || !crate::rig::exists(pid));
    assert_eq!(returned.call(1).unwrap(), 2);
}

fn streams_go_both_ways(rig: Rig) {
    assert_eq!(block_on(rig.subject.count(3).unwrap().try_collect::<_, _, Vec<u64>>()).unwrap(), [1, 2, 3]);
    assert_eq!(block_on(rig.subject.sum(100, Stream::iter(1..=4))).unwrap(), 110);
    let mut endless = rig.subject.count(u64::MAX).unwrap();
    assert_eq!(block_on(endless.next()).unwrap().unwrap(), 1);
    assert_eq!(rig.noted("stream dropped"), 1);
    drop(endless);
    assert_eq!(rig.noted("stream dropped"), 2);
}

fn a_stream_delays_its_plugins_disposal(rig: Rig) {
    let items = rig.subject.count(2).unwrap();
    rig.runtime.unmount("subject").unwrap();
    assert_eq!(rig.runtime.status().plugin("subject").unwrap().running_calls, 1);
    assert_eq!(block_on({ items }.try_collect::<_, _, Vec<u64>>()).unwrap(), [1, 2]);
    rig.settle();
    assert_eq!(rig.notes(), ["stream dropped", "disposed second", "disposed first"]);
}

fn mounts_children_and_disposes_newest_first(rig: Rig) {
    let offspring = rig.runtime.get::<Offspring>().unwrap();
    assert_eq!(offspring.name().unwrap(), "subject/offspring#1");
    rig.runtime.unmount("subject").unwrap();
    rig.settle();
    assert_eq!(rig.notes(), ["disposed second", "disposed first"]);
    assert_has(offspring.name().unwrap_err(), &["no active provider"]);
}

#[tenon_sdk::plugin(name = "consumer")]
pub fn consumer(subject: Subject) -> Result<()> {
    subject.note_when_gone()
}

fn registers_on_behalf_of_its_caller(rig: Rig) {
    rig.runtime.mount(Mount::linked("consumer", CONSUMER)).unwrap();
    rig.runtime.unmount("consumer").unwrap();
    rig.settle();
    assert_eq!(rig.notes(), ["consumer is gone"]);
}

fn no_call_or_update_is_lost_in_swaps(rig: Rig) {
    let swapping = AtomicBool::new(true);
    let call = || {
        let rounds = std::iter::repeat_with(|| (rig.subject.increment().unwrap(), rig.gate(1).unwrap()));
        let rounds = rounds.inspect(|(_, gated)| assert_eq!(*gated, 20));
        rounds.take_while(|_| (thread::yield_now(), swapping.load(Relaxed)).1).count() as u64 + 1
    };
    let calls: u64 = thread::scope(|scope| {
        let callers = [scope.spawn(call), scope.spawn(call)];
        rig.build("next");
        let swaps = ["two", "three", "four"].map(|label| rig.mount(&labelled(label)).map(|summary| summary.swapped));
        swapping.store(false, Relaxed);
        assert!(swaps.into_iter().all(|swapped| swapped.unwrap() == ["subject"]));
        callers.map(|caller| caller.join().unwrap()).iter().sum()
    });
    assert_eq!(rig.subject.increment().unwrap(), calls + 1);
    assert_eq!(rig.subject.identity().unwrap(), if rig.place == Place::Linked { "four/" } else { "four/next" });
}

/// A beat that ran after the state was copied would be noted, and missing from the state.
fn a_pause_holds_timers_and_tasks(rig: Rig) {
    for _ in 0..3 {
        let before = rig.subject.beats().unwrap();
        rig.mount(&Settings { beat: true, ..Settings::default() }).unwrap();
        wait_until("beats", || rig.subject.beats().is_ok_and(|now| now.0 > before.0 + 3 && now.1 > before.1 + 3));
    }
    rig.mount(&Settings::default()).unwrap();
    rig.settle();
    assert_eq!(rig.subject.beats().unwrap(), (rig.noted("timer") as u64, rig.noted("task") as u64));
}

fn a_draining_swap_does_not_hold_a_nested_call(rig: Rig) {
    let (subject, (inside, entered)) = (rig.subject.clone(), std::sync::mpsc::channel());
    let nested = Callback::new(move |_| {
        inside.send(()).unwrap();
        let is_held = || block_on(poll_once(subject.at_once())).is_none();
        thread::scope(|scope| _ = scope.spawn(|| wait_until("the drain", is_held)));
        subject.increment()
    });
    thread::scope(|scope| {
        let call = scope.spawn(|| rig.subject.call_back(nested, 0));
        entered.recv().unwrap();
        rig.mount(&labelled("two")).unwrap();
        assert_eq!(call.join().unwrap().unwrap(), 1);
    });
    assert_eq!((rig.subject.identity().unwrap(), rig.subject.increment().unwrap()), ("two/".into(), 2));
}

fn a_bad_config_is_refused(rig: Rig) {
    let bad = tenon_sdk::serde_json::json!({"lable": "two"});
    let problem = rig.runtime.mount(rig.row().unwrap().config(bad)).unwrap_err();
    assert_eq!(problem.stage, Stage::Config);
    assert_has(problem.cause, &["did you mean `label`"]);
    assert_eq!(rig.subject.identity().unwrap(), "one/");
}

fn logs_reach_the_host(rig: Rig) {
    let text = format!("greetings from place {}", rig.place as u8);
    rig.subject.say(&text).unwrap();
    let log = log();
    let lines = Vec::from_iter(log.lines().filter(|line| line.contains(&text)));
    assert_eq!(lines.len(), 1, "{lines:?}");
    assert_has(lines[0], &["WARN", "subject"]);
}
