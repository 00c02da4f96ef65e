//! Guarantee 6: unloaded means unmapped.

use crate::support::*;

/// Waits until status gives this reason for the one library that is still mapped.
#[track_caller]
fn await_reason(rig: &Rig, reason: &str) {
    wait_until(
        reason,
        || matches!(&rig.runtime.status().still_mapped[..], [library] if library.reason.contains(reason)),
    );
}

#[track_caller]
fn assert_unmapped(rig: &Rig) {
    rig.settle();
    assert_eq!((rig.mapped(), rig.runtime.status().still_mapped), (0, vec![]));
}

#[test]
fn replaced_refused_and_removed_builds_are_unmapped() {
    let busy = |label| {
        puppet(label).provides(Alpha).does([
            ThreadLocal,
            Detach(steps![wait("never")]),
            Interval(1, steps![ThreadLocal]),
        ])
    };
    let rig = Rig::new([busy("a1")]);
    for build in [busy("a2"), busy("a3").does([Panic]), busy("a4")] {
        rig.ask(Alpha, [ThreadLocal]).unwrap();
        rig.put(build);
        rig.settle();
        assert_eq!(rig.mapped(), 1);
    }
    rig.remove("a");
    assert_unmapped(&rig);
}

#[test]
fn a_live_thread_keeps_its_library_until_it_ends() {
    let rig = Rig::new([puppet("a1").does([Thread(steps![ThreadLocal, block("end"), note("ended")])])]);
    rig.await_note("a1 at end");
    rig.remove("a");
    await_reason(&rig, "a thread that it started is still running");
    assert_eq!(rig.mapped(), 1);
    rig.open("end");
    assert_unmapped(&rig);
    assert_eq!(rig.journal(), ["a1 at end", "a1 ended", "a1 thread-local dropped"]);
}

#[test]
fn a_library_whose_threads_cannot_be_counted_stays_mapped() {
    let rig = Rig::new([]);
    let dynamic = tenon_tests::Cargo::builtin("hello").with("-- -C prefer-dynamic").library();
    let file = dynamic.drop_into(rig.root(), "hello");
    rig.runtime.mount(tenon_runtime::Mount::library("hello", &rig.runtime.load(file).unwrap())).unwrap();
    rig.runtime.unmount("hello").unwrap();
    await_reason(&rig, "prefer-dynamic");
}

#[test]
fn a_held_object_keeps_its_library_until_it_is_dropped() {
    let rig = Rig::new([puppet("a1").provides_kit()]);
    let callback = rig.runtime.get::<Kit>().unwrap().callback(steps![]).unwrap();
    rig.remove("a");
    await_reason(&rig, "something still holds it");
    assert_eq!(rig.mapped(), 1);
    drop(callback);
    assert_unmapped(&rig);
}

#[test]
fn a_running_call_keeps_its_library_until_it_returns() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    let said = rig.during(
        || rig.ask(Alpha, [block("end"), Who]),
        "a1 at end",
        || {
            rig.remove("a");
            await_reason(&rig, "still retiring");
        },
    );
    assert_eq!(said.unwrap(), "a1");
    assert_unmapped(&rig);
}

#[test]
#[allow(unsafe_code)]
fn a_signal_handler_keeps_its_library_for_good() {
    let rig = Rig::new([puppet("a1").does([SignalHandler])]);
    rig.remove("a");
    await_reason(&rig, "it installed a signal handler");
    assert_eq!(rig.mapped(), 1);
    // SAFETY: this runs the plugin's handler on this thread, and that does nothing.
    assert_eq!(unsafe { libc::raise(libc::SIGURG) }, 0);
}
