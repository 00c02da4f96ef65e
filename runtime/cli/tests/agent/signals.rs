//! A task under terminals that close, supervisors that signal twice, and a stdin that stays silent.

use crate::server::event;
use crate::support::*;
use serde_json::json;
use std::io::Write;
use std::process::Stdio;
use tenon_tests::wait_until;

#[test]
fn a_hang_up_closes_the_turn_and_keeps_what_was_said() {
    // A caught signal has its default action in a child, also when the tests run under `nohup`.
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGHUP, std::sync::Arc::new(true.into()))
        .unwrap();
    let sandbox = Sandbox::plain(&[]);
    let run = sandbox.start(&["go"]);
    let _open = sandbox.model.next().begin("200 OK", &event(json!({"content": "Half"}), None));
    sandbox.start(&["--resume", "last", "me too"]).fails(1, "in use by another process");
    run.signal("HUP");
    run.fails(129, "ABORTED");
    assert_eq!(sandbox.resume()[1..], ["go", "Half", "again"]);
}

#[test]
fn a_task_under_nohup_outlives_a_hang_up() {
    let sandbox = Sandbox::plain(&[]);
    let run = Running::of(sandbox.program("nohup").args([TENON, "--profile", "headless", "go"]));
    let request = sandbox.model.next();
    run.signal("HUP");
    request.call(&[("skill", "{}")]);
    sandbox.model.next().say("ok");
    assert_eq!(run.succeeds(), "ok\n");
}

#[test]
fn a_silent_stdin_is_named_and_can_still_give_the_task_or_be_interrupted() {
    let sandbox = Sandbox::plain(&[]);
    let [mut patient, impatient] = [(); 2].map(|()| Running::of(sandbox.headless(&[]).stdin(Stdio::piped())));
    for run in [&patient, &impatient] {
        wait_until("the note", || run.stderr().contains("waiting for the task on stdin"));
    }
    impatient.signal("INT");
    assert!(!impatient.fails(130, "").contains("error"));
    patient.child.stdin.take().unwrap().write_all(b"late").unwrap();
    assert_eq!(sandbox.model.next().say("ok").last_text(), "late");
    assert_eq!(patient.succeeds(), "ok\n");
}
