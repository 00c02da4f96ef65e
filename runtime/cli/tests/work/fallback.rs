//! A system on which bubblewrap cannot make namespaces, as in most containers.

use crate::rig::*;
use crate::sandbox::SECRET;
use crate::{kernel, sockets};
use std::process::Command;

const ACCEPTED: &str = "- { id: shell-local, config: { acceptLandlock: true } }";

fn without_namespaces(rig: &Rig) -> Command {
    rig.in_user_namespace("--disable-userns --cap-drop ALL")
}

#[track_caller]
fn fails(turn: &mut Turn, attempt: &str) {
    let said = turn.bash(&format!("{{ {attempt}; }} || exit 9"));
    assert!(said.ends_with("[exit code: 9]") && !said.contains(SECRET), "{attempt}: {said}");
}

#[test]
fn the_user_is_told_what_stays_open_and_the_remedy() {
    needs_bubblewrap!();
    needs_landlock!(1);
    let rig = Rig::new();
    rig.write("api/.env", "");
    rig.sh("git init -q");
    let mut turn = rig.turn_through(without_namespaces(&rig));
    let said = turn.bash("touch ran");
    let gaps = format!("could read {}; write {}", rig.path("api/.env").display(), rig.path(".git").display());
    for part in ["does not work here", &gaps, "change the mode", "To enforce every rule, ", "acceptLandlock"] {
        assert_contains(&said, part);
    }
    assert!(["--security-opt", "apparmor_parser", "sysctl"].iter().any(|remedy| said.contains(remedy)), "{said}");
    assert!(!rig.path("ran").exists());
    assert_contains(&turn.run.stderr(), "so the sandbox is incomplete. To enforce every rule, ");
    turn.end();
}

#[test]
fn an_approved_command_is_confined() {
    needs_bubblewrap!();
    needs_landlock!(6);
    for rig in [Rig::new().with_user(), Rig::at("/tmp", "home").with_user()] {
        ["../.ssh/id", "../.netrc", "../home/.env"].iter().for_each(|file| rig.write(file, format!("NAME={SECRET}")));
        rig.write("../outside/file", "theirs\n");
        rig.write("../home/skills/note", "a skill's\n");
        rig.link("keys", "../.ssh");
        let mut turn = rig.turn_through(without_namespaces(&rig));
        let work = "mkdir a b; echo mine > a/file; mv a/file b; cat b/file ../outside/file ../home/skills/note";
        turn.begin("bash", json!({"command": work}));
        turn.question();
        assert_eq!(turn.decide("allowed-for-session"), "mine\ntheirs\na skill's\n");
        assert_eq!(turn.bash("echo x > $(mktemp); git init -q; echo x > /dev/null; ls / > $TMPDIR/a"), "(no output)");
        turn.end();

        rig.patch(ACCEPTED);
        let mut turn = rig.turn_through(without_namespaces(&rig));
        let host = "$(cut -d ' ' -f 4 /proc/$PPID/stat)";
        for attempt in [
            "cat ../.ssh/id || cat keys/id || cat ../.netrc || cat ../home/.env || ln ../.netrc linked",
            "touch ../new || echo x > ../outside/file || rm ../outside/file || mv ../outside/file .",
            "python3 -c 'import os; os.truncate(\"../outside/file\", 0)'",
            "echo x > ../home/cordis.patch.yml || touch ../home/plugins/new.so",
            &format!("cat /proc/$PPID/environ || cat /proc/{host}/environ || kill -0 $PPID || kill -0 {host}"),
            &format!("prlimit --pid {host} --core=0 || ipcmk -Q"),
        ] {
            fails(&mut turn, attempt);
        }
        assert_eq!(rig.read("../outside/file"), "theirs\n");
        assert_contains(&turn.bash("touch /tmp/tenon-test-never-written"), "but $TMPDIR can");
        assert_contains(&turn.bash("python3 -c 'import pty; pty.openpty()'"), "gets no terminal device");
        turn.end();
    }
}

#[test]
fn root_keeps_no_capability() {
    needs_landlock!(1);
    let rig = Rig::patched("- { id: shell-local, config: { bubblewrap: none, acceptLandlock: true } }");
    let said = rig.tool("bash", json!({"command": "grep -E 'Cap(Prm|Eff)' /proc/self/status"})).succeeds();
    assert_eq!(said.matches("\t0000000000000000").count(), 2, "{said}");
}

#[test]
fn read_only_needs_no_approval() {
    needs_bubblewrap!();
    needs_landlock!(6);
    let rig = Rig::patched("- { id: sandbox-policy, config: { mode: read-only } }");
    rig.write("api/.env", SECRET);
    rig.write("api/file", "text\n");
    rig.sh("git init -q");
    let mut turn = rig.turn_through(without_namespaces(&rig));
    assert_eq!(turn.bash("cat api/file; git status --short api/file"), "text\n?? api/file\n");
    fails(&mut turn, "cat api/.env || echo x > api/file || mkdir new || chmod 777 api/file || touch api/file");
    turn.end();
}

#[test]
fn sockets_are_the_commands_own() {
    needs_landlock!(9);
    let rows = "- { id: shell-local, config: { bubblewrap: none, acceptLandlock: true } }";
    sockets::try_the_hosts(rows, Rig::turn);
    sockets::try_the_hosts(rows, |rig| rig.turn_with(|command| kernel::limit_landlock(rig, command, 6)));
    let rig = Rig::patched(rows);
    rig.write("pool.py", sockets::MULTIPROCESSING);
    let mut turn = rig.turn();
    assert_eq!(turn.bash("python3 pool.py"), "[1, 2]\n[3]\n");
    turn.end();
}

#[test]
fn an_older_kernel_enforces_what_it_can_and_the_rest_is_named() {
    needs_landlock!(4);
    for (version, gap, is_outside_written) in [
        (4, "signal your other processes", false),
        (1, "empty any file of yours", false),
        (0, "has no Landlock, so a command could read and write all that you can", true),
    ] {
        let accepts = version == 0;
        let rig = Rig::patched(&format!(
            "- {{ id: shell-local, config: {{ bubblewrap: none, acceptLandlock: {accepts} }} }}"
        ));
        let (rig, port) = (rig.with_user(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let mut turn = rig.turn_with(|command| kernel::limit_landlock(&rig, command, version));
        let port = port.local_addr().unwrap().port();
        turn.begin("bash", json!({"command": format!("touch inside ../outside; echo > /dev/tcp/127.0.0.1/{port}")}));
        let question = turn.question();
        [gap, "install bubblewrap"].iter().for_each(|part| assert_contains(&question, part));
        assert_contains(&turn.decide("allowed-once"), "socket: Operation not permitted");
        assert!(rig.path("inside").exists());
        assert_eq!(rig.path("../outside").exists(), is_outside_written);
        turn.end();
    }
}

#[test]
fn nothing_outlives_a_command() {
    needs_bubblewrap!();
    needs_landlock!(1);
    let rig = Rig::patched(ACCEPTED);
    let mut turn = rig.turn_through(without_namespaces(&rig));
    assert_eq!(turn.bash(LINGERS.strip_suffix("; wait").unwrap()), "(no output)");
    rig.wait_for_deaths();
    turn.end();
}
