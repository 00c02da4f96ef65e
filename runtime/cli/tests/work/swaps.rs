//! Each seam's provider gives way, during a turn, to a library that behaves differently.

use crate::jobs::{WAITS, collect, start};
use crate::rig::*;
use std::fs;
use tenon_tests::{Cargo, Library, wait_until};

fn built(name: &str) -> Library {
    Cargo::builtin(&format!("tenon-{name}")).library()
}

#[test]
fn shell() {
    needs_bubblewrap!();
    let (rig, library) = (Rig::new(), built("shell-local").patched("noninteractive", "from a library"));
    let mut turn = rig.turn();
    turn.begin("bash", json!({"command": format!("{WAITS} $DEBIAN_FRONTEND")}));
    wait_until("the command", || rig.path("waiting").exists());
    turn.swap("shell-local", || rig.add("shell-local", &library));
    rig.write("go", "");
    assert_eq!(turn.result(), "early\nlate noninteractive\n");
    assert_eq!(turn.bash("echo $DEBIAN_FRONTEND"), "from a library\n");

    // A library that has started and stopped processes is unmapped, and later signals find nothing of it.
    start(&mut turn, LINGERS);
    rig.wait_for_start();
    let maps = format!("/proc/{}/maps", turn.run.child.id());
    assert_contains(&rig.read(&maps), "shell-local");
    turn.swap("shell-local", || fs::remove_file(rig.home.join("plugins/shell-local.so")).unwrap());
    assert_eq!(turn.call("job_kill", json!({"job_id": "bash-1"})), "cancellation-requested");
    rig.wait_for_deaths();
    wait_until("the library to be unmapped", || !rig.read(&maps).contains("shell-local"));
    assert_eq!(turn.bash("echo $DEBIAN_FRONTEND"), "noninteractive\n");
    turn.end();
}

#[test]
fn fs() {
    let (rig, library) = (Rig::new(), built("fs-local").patched("there is no such file", "the library lacks it!"));
    rig.write("file", "old");
    let mut turn = rig.turn();
    turn.read("file");
    turn.swap("fs-local", || rig.add("fs-local", &library));
    assert_contains(&turn.read("missing"), "the library lacks it!");
    assert_eq!(turn.edit("file", "old", "new"), "Edited file");
    assert_eq!(turn.call("grep", json!({"pattern": "new"})), "file:1:new");
    turn.end();
}

#[test]
fn sandbox() {
    needs_bubblewrap!();
    let (rig, library) = (Rig::new(), built("sandbox-policy").patched(".password-store", "work/my-secrets"));
    rig.write("my-secrets", "text");
    let mut turn = rig.turn();
    assert_eq!(turn.bash("cat my-secrets"), "text");
    turn.swap("sandbox-policy", || rig.add("sandbox-policy", &library));
    assert_contains(&turn.bash("cat my-secrets"), "Permission denied");
    assert_contains(&turn.read("my-secrets"), "denies reading");
    turn.end();
}

#[test]
fn jobs() {
    let (rig, library) = (Rig::patched(FULL_ACCESS), built("jobs-local").patched("there is no job", "no such job as:"));
    let mut turn = rig.turn();
    start(&mut turn, WAITS);
    turn.swap("jobs-local", || rig.add("jobs-local", &library));
    assert_eq!(turn.call("job_list", json!({})), "bash-1 [running] Work");
    rig.write("go", "");
    wait_until("the swap", || collect(&mut turn, "other").contains("no such job as:"));
    assert_eq!(collect(&mut turn, "bash-1"), "early\nlate\n[status: completed, exit code: 0]");
    assert_eq!(start(&mut turn, LINGERS), "Started the background job bash-2.");
    turn.end();
}
