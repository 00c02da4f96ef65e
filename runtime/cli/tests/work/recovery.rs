//! A host whose surroundings are odd, or change under it.

use crate::rig::*;
use std::fs;
use std::process::Command;
use tenon_tests::wait_until;

fn ignoring_children(rig: &Rig) -> Command {
    let mut command = rig.command("env");
    command.arg("--ignore-signal=CHLD");
    command
}

#[test]
fn commands_and_hooks_end_although_sigchld_was_ignored() {
    needs_bubblewrap!();
    let hooks = "- insert: [{ name: claude-hooks, config: { file: ~/settings.json } }]";
    for rig in [Rig::patched(hooks), Rig::patched(&format!("{hooks}\n{FULL_ACCESS}"))] {
        let hook = json!({"type": "command", "command": "echo not now >&2; exit 2"});
        rig.write(
            "../settings.json",
            json!({"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [hook]}]}}).to_string(),
        );
        let mut turn = rig.turn_through(ignoring_children(&rig));
        assert_eq!(turn.bash("exit 3"), "(no output)\n[exit code: 3]");
        assert_contains(&turn.call("bash", json!({"command": "sleep 600", "timeoutMs": 100})), "timed out");
        assert_contains(&turn.write("file", ""), "not now");
        turn.end();
    }
}

#[test]
fn a_private_tmp_that_was_closed_is_opened_again() {
    needs_bubblewrap!();
    for rig in [Rig::new(), Rig::at("/tmp", "home")] {
        let mut turn = rig.turn_as_user();
        // Only the private one has the note, so this can never close the real one.
        let close = "test -e /tmp/tenon-test-note && chmod 000 /tmp";
        turn.write("/tmp/tenon-test-note", "kept\n");
        assert!(!fs::exists("/tmp/tenon-test-note").unwrap());
        assert_eq!(turn.bash(close), "(no output)");
        assert_eq!(turn.bash("cat /tmp/tenon-test-note; touch /tmp/tenon-test-other"), "kept\n");
        assert_eq!(turn.bash(close), "(no output)");
        assert_eq!(turn.read("/tmp/tenon-test-note"), "1\tkept");
        turn.end();
    }
}

#[test]
fn a_working_folder_that_is_made_anew_is_used() {
    needs_bubblewrap!();
    let rig = Rig::new();
    let (work, _host) = (rig.path(""), Running::of(rig.command(TENON).arg("run")));
    let from_root = |words: &[&str]| Running::of(rig.command(TENON).current_dir(&rig.root).args(words));
    let list = || from_root(&["tool", "bash", r#"{"command": "ls"}"#]);
    wait_until("the host", || from_root(&["status"]).child.wait().unwrap().success());

    fs::remove_dir(&work).unwrap();
    list().fails(1, &format!("cannot run in {}: there is no such folder", rig.root.join("work").display()));
    rig.write("second", "");
    assert_eq!(list().succeeds().trim_end(), "second");

    fs::rename(&work, rig.root.join("former")).unwrap();
    rig.write("third", "");
    assert_eq!(list().succeeds().trim_end(), "third");
}

#[test]
fn so_is_it_by_a_host_that_starts_in_the_deleted_one() {
    needs_bubblewrap!();
    let rig = Rig::new();
    let run = |change: &str| {
        let script = format!(r#"work=$PWD; {change}; exec "$0" tool bash '{{"command": "ls"}}'"#);
        Running::of(rig.command("sh").args(["-c", &script, TENON]))
    };
    assert_eq!(run("rmdir $work; mkdir $work; touch $work/new").succeeds().trim_end(), "new");
    run("rm -r $work").fails(1, &format!("the working folder {} is gone", rig.root.join("work").display()));
}
