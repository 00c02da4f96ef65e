//! The model is told when the sandbox is the likely cause of a failure, and only then.

use crate::jobs::{collect, start};
use crate::rig::*;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

const NOTICE: &str = "[the sandbox may have denied this: ";

#[test]
fn the_rule_is_named() {
    needs_bubblewrap!();
    let rig = Rig::new();
    ["my api/.env", "../.ssh/id"].iter().for_each(|file| rig.write(file, ""));
    rig.sh("git init -q");
    let (port, _socket) = (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind(rig.path("db.sock")).unwrap());
    let hosts = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let mut turn = rig.turn_with(|command| _ = command.env("DEPLOY_TOKEN", "x"));
    for (command, cause) in [
        ("cat 'my api/.env'", "my api/.env is hidden: it holds credentials"),
        ("python3 -c 'open(\"my api/.env\")' 2>&1 | tail -n 1", "my api/.env is hidden"),
        ("echo 'cat: my api/.env: 权限不够'", "my api/.env is hidden"),
        ("cat ~/.ssh/id", ".ssh/id is hidden: it holds keys"),
        ("touch ../new", "new cannot be written: it is outside the workspace"),
        ("touch file; git add file", "index.lock cannot be written: git runs commands from there"),
        ("mv 'my api' moved", "my api cannot be moved or removed, since it holds"),
        (&format!("cat {}", hosts.path().display()), "its /tmp is private"),
        (&format!("echo > /dev/tcp/127.0.0.1/{}", port.local_addr().unwrap().port()), "reaches no network"),
        (
            "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"db.sock\")' || ! echo db.sock",
            "Unix socket",
        ),
        (": ${DEPLOY_TOKEN:?}", "commands do not get DEPLOY_TOKEN"),
    ] {
        let said = turn.bash(command);
        assert_contains(said.split_once(NOTICE).unwrap_or(("", &format!("no notice in {said}"))).1, cause);
    }
    start(&mut turn, "touch ../new");
    assert_contains(&collect(&mut turn, "bash-1"), "it is outside the workspace");
    turn.end();
}

#[test]
fn other_failures_are_not_blamed_on_it() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.write("script", "");
    rig.write("old.log", "connection refused\nPermission denied\n");
    let mut turn = rig.turn();
    for command in ["./script", "cat missing /usr/missing /tmp/tenon-test-missing", "false", "cat old.log", "no-such"] {
        let said = turn.bash(command);
        assert!(!said.contains(NOTICE), "{said}");
    }
    turn.end();
}
