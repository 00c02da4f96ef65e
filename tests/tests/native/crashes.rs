//! Crashes that leave no frame of their plugin on the stack still name it.

use crate::probe::*;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

const SITE: &str = "TENON_TEST_CRASHES";

/// Runs the calling test again, in a process that `crash` has to end. Gives that one's stderr and crash record.
fn last_words(probe: Probe, crash: impl FnOnce(&Site, &Runtime)) -> (String, String) {
    if let Some(records) = std::env::var_os(SITE) {
        let site = Site::new();
        probe.put(&site);
        crash(&site, &site.builder().record_crashes(records, "forgive NAME").unwatched().start().unwrap());
        panic!("it did not crash");
    }
    let scratch = tempfile::tempdir().unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env(SITE, scratch.path().join("records"))
        .env("TMPDIR", scratch.path())
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.signal().is_some(), "{}: {stderr}", output.status);
    let records = std::fs::read_dir(scratch.path().join("records")).unwrap();
    (stderr, records.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()).collect())
}

#[test]
fn an_exception_that_escapes_names_its_plugin() {
    if lacks_cpp() {
        return;
    }
    let thrower = answering(r#"std::stoi("no number")"#).cpp().defining("#include <string>");
    let (stderr, record) = last_words(thrower, |_, runtime| _ = ask(runtime, "probe"));
    assert_mentions(stderr, &["an exception escaped from plugin `probe`", "crashed the host with SIGABRT"]);
    assert_mentions(record, &["plugin=probe"]);
}

#[test]
#[allow(unsafe_code)]
fn a_crash_in_code_that_was_unmapped_names_its_plugin() {
    let tells_address = r#"char text[32]; sprintf(text, "%lu", (unsigned long)stop); setenv("LEFT", text, 1);"#;
    let (stderr, record) = last_words(answering(1).starting(tells_address), |site, runtime| {
        runtime.clear();
        assert_eq!(site.mapped(runtime), 0);
        let address: usize = std::env::var("LEFT").unwrap().parse().unwrap();
        // SAFETY: none; this is the crash.
        unsafe { std::mem::transmute::<usize, extern "C" fn()>(address)() };
    });
    assert_mentions(stderr, &["plugin `probe`", "after it had been unmapped"]);
    assert_mentions(record, &["plugin=probe"]);
}
