//! Bad builds: each is reported by file, plugin, stage and cause, the old build goes on serving, and a good one loads.

use crate::support::*;
use std::time::Duration;
use tenon_tests::{Cargo, Library};

fn sound(label: &str) -> Puppet {
    puppet(label).provides(Alpha).provides_kit().does([add("key")])
}

fn serving() -> Rig {
    Scratch::with([sound("a1")]).start(|builder| builder)
}

/// Drops `bad` into the watched folder of a rig in which `a1` serves.
#[track_caller]
fn assert_refused(rig: &Rig, bad: &Library, stage: Stage, cause: &str) {
    let (events, build) = (rig.runtime.events(), rig.plugin("a").build.clone());
    let file = bad.drop_into(rig.folder(), "a");
    let problem = refused(vec![events.recv_timeout(PATIENCE).unwrap()]);
    mentions(&problem, &["a was not reloaded", file.to_str().unwrap(), &format!("stage: {stage}"), cause, &build]);
    assert_eq!((&problem.plugin, &problem.file, problem.stage), (&Some("a".into()), &Some(file), stage));
    assert_eq!(rig.runtime.status().problems, [problem]);
    assert_eq!((rig.who(Alpha), rig.entries()), ("a1".into(), vec!["key=a1".into()]));

    rig.write(&sound("a3"));
    assert_eq!(changed(vec![events.recv_timeout(PATIENCE).unwrap()]).swapped, ["a"]);
    rig.open("end");
    rig.settle();
    assert_eq!((rig.who(Alpha), rig.runtime.status().problems), ("a3".into(), vec![]));
    wait_until("the bad build to be unmapped", || rig.mapped() == rig.states().len());
}

#[track_caller]
fn assert_damage_refused(damage: impl FnOnce(&mut Vec<u8>), stage: Stage, cause: &str) {
    let rig = serving();
    let mut bytes = rig.build(&sound("a2")).bytes().to_vec();
    damage(&mut bytes);
    assert_refused(&rig, &Library::from_bytes(bytes), stage, cause);
}

#[track_caller]
fn assert_puppet_refused(rig: &Rig, bad: Puppet, stage: Stage, cause: &str) {
    assert_refused(rig, &rig.build(&bad), stage, cause);
}

#[test]
fn an_empty_file() {
    assert_damage_refused(Vec::clear, Stage::Read, "it is empty");
}

#[test]
fn a_truncated_file() {
    assert_damage_refused(|bytes| bytes.truncate(bytes.len() / 2), Stage::Read, "it is truncated");
}

#[test]
fn a_half_written_file() {
    assert_damage_refused(|bytes| bytes[100_000..].fill(0), Stage::Read, "it is half-written");
}

#[test]
fn a_foreign_file() {
    assert_damage_refused(|bytes| *bytes = b"<html>404</html>".into(), Stage::Read, "it is no shared library");
}

#[test]
fn another_cpu() {
    const MACHINE: usize = 18;
    const RISC_V: u8 = 243;
    assert_damage_refused(|bytes| bytes[MACHINE] = RISC_V, Stage::Read, "it was built for riscv64-linux");
}

#[test]
fn a_library_that_is_no_plugin() {
    let rig = serving();
    assert_refused(&rig, &rig.build(&sound("a2")).patched(".tenon\0", ".other\0"), Stage::Read, "no plugin");
}

#[test]
fn another_abi_version() {
    assert_puppet_refused(&serving(), sound("a2").declaring("abi=9"), Stage::Read, "it was built for ABI 9");
}

#[test]
fn another_service_layout() {
    let rig = serving();
    let kit = rig.runtime.get::<Kit>().unwrap();
    assert_puppet_refused(&rig, sound("a2").turned(), Stage::Contract, "{height: u32, width: u32}");
    assert_eq!(kit.area(&[]).unwrap(), 0);
}

#[test]
fn a_missing_shared_library() {
    let rig = serving();
    assert_refused(&rig, &rig.build(&sound("a2")).patched("libgcc_s.so", "libabsent.o"), Stage::Load, "libabsent.o");
}

#[test]
fn a_missing_symbol() {
    let rig = serving();
    assert_refused(&rig, &rig.build(&sound("a2")).patched("\0getcwd\0", "\0absent\0"), Stage::Load, "symbol: absent");
}

#[test]
fn a_build_that_aborts_on_panic() {
    let bad = Cargo::package("fixture-aborts").with("--config profile.dev.panic='abort'").library();
    assert_refused(&serving(), &bad, Stage::Read, "panic = \"abort\"");
}

#[test]
fn a_config_that_the_new_build_does_not_take() {
    let rig = Scratch::with([sound("a1")]).start(|builder| builder.patch("test", "- id: a\n  config: {word: x}"));
    let other = Library::of("greeter").patched("name=greeter\n", "name=a\n\n\n\n\n\n\n");
    assert_refused(&rig, &other, Stage::Config, "unknown key `word`");
}

#[test]
fn an_apply_that_fails_halfway() {
    assert_puppet_refused(&serving(), sound("a2").does([Fail]), Stage::Apply, "a2 gave up");
}

#[test]
fn an_apply_that_panics_halfway() {
    assert_puppet_refused(&serving(), sound("a2").does([Panic]), Stage::Apply, "a2 lost its head");
}

#[test]
fn an_apply_that_hangs_halfway() {
    let deadlines = Deadlines { apply: Duration::from_secs(3), ..Deadlines::default() };
    std::thread::scope(|scope| {
        for hang in [wait("end"), block("end")] {
            scope.spawn(move || {
                let rig = Scratch::with([sound("a1")]).start(|builder| builder.deadlines(deadlines));
                assert_puppet_refused(
                    &rig,
                    sound("a2").does([hang, add("late")]),
                    Stage::Apply,
                    "did not finish within 3s",
                );
            });
        }
    });
}

#[test]
fn a_dependent_that_fails_against_the_new_build() {
    let picky = puppet("b1").injects(Alpha).does([Call(Alpha, steps![IfLabel("a2".into(), steps![Fail])])]);
    let rig = Scratch::with([sound("a1"), picky]).start(|builder| builder);
    assert_puppet_refused(&rig, sound("a2"), Stage::Apply, "its dependent `b` failed: a2 gave up");
}

#[test]
fn a_bad_file_that_replaces_nothing_is_reported_by_its_path() {
    let rig = Rig::new([]);
    std::fs::write(rig.file("a"), "").unwrap();
    assert_eq!(refused(rig.runtime.rescan()).file, Some(rig.file("a")));
    assert_eq!(changed(rig.put(sound("a1"))).loaded, ["a"]);
}

#[test]
fn a_panic_in_a_method_stream_callback_or_listener_is_an_error_that_names_the_plugin() {
    use tenon_sdk::futures_lite::StreamExt;
    let rig = Rig::new([sound("a1").does([listen(Emit, steps![Panic]), listen(Serial, steps![Sleep(1), Panic])])]);
    let kit = rig.runtime.get::<Kit>().unwrap();
    for outcome in [
        rig.ask(Alpha, [Panic]),
        rig.ask_async(Alpha, [Sleep(1), Panic]),
        block_on(kit.stream(steps![Panic]).unwrap().next()).unwrap(),
        kit.callback(steps![Panic]).unwrap().call(()),
        rig.dispatch(Emit),
        rig.dispatch(Serial),
    ] {
        mentions(outcome.as_ref().unwrap_err(), &["plugin `puppet` panicked", "a1 lost its head"]);
        assert_eq!(kind_of(outcome), ErrorKind::Panicked);
    }
    assert_eq!(rig.who(Alpha), "a1");
}

#[test]
fn a_panic_in_a_task_timer_or_disposer_is_logged_with_the_plugins_name() {
    let rig =
        Rig::new([puppet("nervous1").does([Spawn(steps![Panic]), Timeout(1, steps![Panic]), Defer(steps![Panic])])]);
    wait_until("the task and the timer", || logged("nervous1 lost its head").len() == 2);
    rig.remove("nervous");
    rig.settle();
    for place in ["a task", "a timer", "a disposer"] {
        mentions(logged(&format!("plugin `puppet` panicked in {place}: nervous1")).concat(), &["ERROR", "nervous"]);
    }
}
