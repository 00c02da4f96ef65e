//! Hosts that are signalled twice or suspended.

use crate::support::*;
use rustix::process::Signal;
use tenon_tests::{Library, wait_until};

#[test]
fn a_signal_that_comes_twice_and_a_hang_up_cut_no_shutdown_short() {
    // A caught signal has its default action in a child, also when the tests run under `nohup`.
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGHUP, std::sync::Arc::new(true.into()))
        .unwrap();
    let sandbox = Sandbox::with(&["fixture-note"]);
    let cases = [(Signal::TERM, 143), (Signal::INT, 130), (Signal::HUP, 129)];
    let stopping = cases.map(|(signal, code)| {
        let mut host = sandbox.host("- {name: note, config: {stuck: 1}}");
        host.signal(signal);
        // Two that are pending together would arrive as one.
        std::thread::sleep(std::time::Duration::from_millis(5));
        host.signal(signal);
        host.expect("[note] stuck");
        host.signal(Signal::HUP);
        (host, code)
    });
    for (mut host, code) in stopping {
        assert_eq!(host.exit_code(), Some(code));
        assert!(!host.log().contains("interrupted again"), "{}", host.log());
    }
}

fn suspend(host: &Host) {
    host.signal(Signal::STOP);
    let status = format!("/proc/{}/status", host.pid());
    wait_until("the stop", || std::fs::read_to_string(&status).unwrap().contains("(stopped)"));
}

#[test]
fn a_suspended_host_is_named_and_takes_changes_in_later() {
    let sandbox = Sandbox::new();
    sandbox.place(&Library::of("fixture-note"), "incoming", "note");
    let host = sandbox.start("run");
    suspend(&host);
    let advice = format!("kill -CONT {}", host.pid());
    let commands = [("status", 1), ("call sessions.create", 1), ("tool", 1), ("plugin add incoming/note.so", 0)];
    for (mut command, code) in commands.map(|(arguments, code)| (sandbox.spawn(arguments), code)) {
        assert_eq!(command.exit_code(), Some(code));
        assert_says(&command.log(), &["does not answer", &advice]);
    }
    host.signal(Signal::CONT);
    wait_until("the plugin", || host.tree().starts_with("note"));
    assert!(!sandbox.home.join("sessions").exists(), "a call that was refused has run");
}

#[test]
fn a_call_outlasts_a_suspension_and_says_what_it_waits_for() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.start("run");
    let header: serde_json::Value = serde_json::from_str(&host.call("sessions.create")).unwrap();
    let mut call = sandbox.spawn(&format!(r#"call sessions.hold {{"session":{}}}"#, header["id"]));
    let lock = sandbox.home.join("sessions").join(header["id"].as_str().unwrap()).join("lock");
    wait_until("the call", || lock.exists());
    suspend(&host);
    call.expect(&format!("still waiting: the host {}", host.pid()));
    host.signal(Signal::KILL);
    assert_eq!((host.exit_code(), call.exit_code()), (None, Some(1)));
}
