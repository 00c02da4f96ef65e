//! Crashes and hangs in a child process.

use crate::behaviour::{CONSUMER, recurse};
use crate::rig::{Place, Rig, assert_has, builder, exists, labelled, library, log};
use crate::subject::Settings;
use futures_lite::future::poll_once;
use std::fs;
use std::time::Duration;
use tenon_runtime::{Event, FiberState, Mount, Stage, block_on};
use tenon_sdk::prelude::*;
use tenon_tests::{PATIENCE, wait_for, wait_until};

const HANG: Duration = Duration::from_secs(2);

#[test]
fn a_crash_fails_the_calls_in_flight_and_the_plugin_restarts() {
    for (fault, cause) in [
        ("segv", "SIGSEGV"),
        ("abort", "SIGABRT"),
        ("bus", "SIGBUS"),
        ("ill", "SIGILL"),
        ("fpe", "SIGFPE"),
        ("overflow", "SIGABRT"),
        ("exit", "exited with code 7"),
    ] {
        let rig = Rig::new(Place::Child);
        let (pid, mut stream) = (rig.subject.pid().unwrap(), rig.subject.count(9).unwrap());
        let mut waiting = Box::pin(rig.subject.never());
        assert!(block_on(poll_once(&mut waiting)).is_none());
        assert_eq!(rig.subject.increment().unwrap(), 1);

        let named = ["plugin `subject`", "crashed", cause];
        assert_has(rig.subject.fault(fault).unwrap_err(), &named);
        assert_has(block_on(waiting).unwrap_err(), &named);
        assert_has(block_on(stream.next()).unwrap().unwrap_err(), &named);
        assert!(!exists(pid), "it has been reaped");
        rig.restarted(pid);
        assert_eq!(rig.subject.increment().unwrap(), 1, "its state died with it");
    }
    assert!(!log().contains("`subject` failed to dispose"), "{}", log());
}

#[test]
fn a_crash_ends_a_call_that_is_waiting_for_the_host() {
    let rig = Rig::new(Place::Child);
    let (inside, entered) = std::sync::mpsc::channel();
    let forever = Callback::new_async(async move |_| {
        inside.send(()).unwrap();
        std::future::pending().await
    });
    std::thread::scope(|scope| {
        let call = scope.spawn(|| rig.subject.call_back(forever, 0));
        entered.recv().unwrap();
        rig.subject.fault("segv").unwrap_err();
        assert_has(call.join().unwrap().unwrap_err(), &["plugin `subject`", "SIGSEGV"]);
    });
}

#[test]
fn a_hang_in_a_call_is_ended() {
    for fault in ["hang", "chatter"] {
        let rig = Rig::impatient(HANG);
        let pid = rig.subject.pid().unwrap();
        assert_has(rig.subject.fault(fault).unwrap_err(), &["plugin `subject`", "hung", "2s"]);
        wait_until("its end", || !exists(pid));
        rig.restarted(pid);
    }
}

#[test]
fn a_fault_in_a_timer_is_noticed_without_a_call() {
    for (fault, cause) in [("hang", "hung"), ("segv", "SIGSEGV")] {
        let rig = Rig::impatient(HANG);
        let (pid, events) = (rig.subject.pid().unwrap(), rig.runtime.events());
        let _ = rig.subject.fault_in_timer(fault);
        let Event::Failed(problem) = events.recv_timeout(PATIENCE).unwrap() else { panic!("expected a failure") };
        assert_eq!(problem.stage, Stage::Run);
        assert_has(problem.cause, &["plugin `subject`", cause]);
        rig.restarted(pid);
    }
}

#[test]
fn waiting_is_no_hang() {
    let rig = Rig::impatient(HANG);
    let (pid, long) = (rig.subject.pid().unwrap(), HANG + HANG / 4);
    let slow = Callback::new(move |input| Ok((std::thread::sleep(long), input).1));
    std::thread::scope(|scope| {
        scope.spawn(|| block_on(rig.subject.after(long.as_millis() as u64)).unwrap());
        rig.subject.call_back(slow, 0).unwrap();
    });
    assert_eq!(rig.subject.pid().unwrap(), pid);
}

#[test]
fn while_it_is_down_its_gate_is_closed_and_its_consumers_wait() {
    let rig = Rig::empty(Place::Child, builder());
    let fuse = rig.folder.path().join("fuse");
    rig.mount(&Settings { fuse: Some(fuse.clone()), ..Settings::default() }).unwrap();
    rig.runtime.mount(Mount::linked("consumer", CONSUMER)).unwrap();
    let pid = rig.subject.pid().unwrap();
    fs::write(&fuse, "").unwrap();

    rig.subject.fault("segv").unwrap_err();
    let failure = || rig.runtime.status().plugin("subject")?.failure.clone();
    wait_for("a restart that fails", || {
        assert_has(rig.gate(1).unwrap_err(), &["`subject`", "crashed"]);
        failure().filter(|failure| failure.stage == Stage::Apply && failure.message.contains("SIGABRT"))
    });
    assert_eq!(rig.state("subject"), Some(FiberState::Failed));
    assert_eq!(rig.state("consumer"), Some(FiberState::Pending));
    assert_has(rig.subject.add(1, 1).unwrap_err(), &["`subject` has failed", "crashed"]);

    // A restart runs the bytes that were verified, and not what is in the file now.
    rig.build("apply:abort");
    fs::remove_file(&fuse).unwrap();
    rig.restarted(pid);
    assert_eq!((rig.gate(1).unwrap(), rig.state("consumer")), (20, Some(FiberState::Active)));
}

#[test]
fn a_removed_plugin_is_not_restarted() {
    let rig = Rig::new(Place::Child);
    rig.subject.fault("segv").unwrap_err();
    rig.runtime.unmount("subject").unwrap();
    std::thread::sleep(Duration::from_millis(400));
    rig.settle();
    assert_eq!(rig.state("subject"), None);
}

#[test]
fn a_build_that_crashes_on_loading_never_replaces_a_good_one() {
    let rig = Rig::impatient(HANG);
    let pid = rig.subject.pid().unwrap();
    let builds = [("init:segv", "SIGSEGV"), ("init:hang", "hung"), ("apply:abort", "SIGABRT"), ("apply:hang", "hung")];
    for (count, (stamp, cause)) in (1..).zip(builds) {
        rig.build(stamp);
        assert_has(rig.mount(&labelled("two")).unwrap_err().cause, &["plugin `subject`", cause]);
        assert_eq!(rig.subject.increment().unwrap(), count);
        // It has state and a disposer, so it stops before a build's `apply`, and is then started again.
        assert_eq!(rig.subject.pid().unwrap() == pid, stamp.starts_with("init"));
    }
    rig.build("good");
    rig.mount(&labelled("two")).unwrap();
    assert_eq!((rig.subject.identity().unwrap(), rig.subject.increment().unwrap()), ("two/good".into(), 5));
}

#[test]
fn a_row_in_a_file_follows_its_library_and_restarts() {
    let plugins = tempfile::tempdir().unwrap();
    library().stamped("first").drop_into(&plugins, "subject");
    let builder = builder().folder(&plugins).unwatched().patch("test", "- {id: subject, process: true}");
    let rig = Rig::empty(Place::Child, builder);
    let pid = rig.subject.pid().unwrap();
    assert_ne!(pid, std::process::id());

    rig.subject.fault("abort").unwrap_err();
    rig.restarted(pid);
    rig.settle();
    assert_eq!(rig.runtime.status().problems, []);
    for (stamp, serving) in [("apply:segv", "/first"), ("second", "/second")] {
        library().stamped(stamp).drop_into(&plugins, "subject");
        rig.runtime.rescan();
        assert_eq!(rig.subject.identity().unwrap(), serving);
    }
}

#[test]
fn endless_recursion_is_an_error() {
    let rig = Rig::new(Place::Child);
    assert_has(recurse(&rig.subject, u64::MAX).unwrap_err(), &["`subject`", "nested over 64 deep"]);
    assert_eq!(recurse(&rig.subject, 2).unwrap(), 2);
}

#[test]
fn a_value_over_the_limit_is_refused_in_either_direction() {
    let rig = Rig::new(Place::Child);
    let (pid, limit) = (rig.subject.pid().unwrap(), tenon_process::MAX_MESSAGE_LEN);
    assert_has(rig.subject.repeat(&"x".repeat(limit), 0).unwrap_err(), &["`subject`", "64 MiB"]);
    assert_has(rig.subject.repeat("x", limit as u64).unwrap_err(), &["`subject`", "64 MiB"]);
    assert_eq!(rig.subject.repeat("x", limit as u64 - 16).unwrap().len(), limit - 16);
    assert_eq!(rig.subject.pid().unwrap(), pid);
}
