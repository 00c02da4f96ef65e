//! Output, limits, the environment, and that nothing outlives its command.

use crate::rig::*;
use std::os::unix::fs::PermissionsExt;

#[test]
fn the_model_reads_both_streams_and_how_it_ended() {
    let rig = Rig::patched(FULL_ACCESS);
    rig.write("子 folder/file", "");
    let mut turn = rig.turn();
    assert_eq!(turn.bash("echo out; echo err >&2; exit 3"), "out\n[stderr]\nerr\n[exit code: 3]");
    assert_eq!(turn.bash("cat"), "(no output)");
    assert_eq!(turn.bash("kill -9 $$"), "(no output)\n[killed by SIGKILL]");
    assert_eq!(turn.bash(r"printf '\344\270'; sleep 0.1; printf '\255\377\344'"), "中\u{fffd}\u{fffd}");
    assert_eq!(turn.call("bash", json!({"command": "ls", "workdir": "子 folder"})), "file\n");
    assert_contains(&turn.call("bash", json!({"command": "ls", "workdir": "nowhere"})), "there is no such folder");
    assert_contains(&turn.bash(&"#".repeat(200_000)), "over 128 KiB");
    assert_contains(&turn.bash(" "), "the command is empty");
    turn.end();
}

#[test]
fn long_output_keeps_its_end_and_goes_to_a_private_file() {
    needs_bubblewrap!();
    let rig = Rig::patched("- { id: tool-bash, config: { maxOutputBytes: 13, maxSpillBytes: 1000000 } }");
    let mut turn = rig.turn();
    let text = turn.bash("seq 100000");
    let file = text.split_once("the whole output is in ").unwrap().1.split_once(" …]").unwrap().0;
    assert!(text.starts_with("[… 588882 bytes left out; ") && text.ends_with("…]\n99999\n100000\n"), "{text}");
    assert_eq!(rig.read(file), rig.sh("seq 100000"));
    assert_eq!(rig.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(turn.bash(&format!("head -n 1 {file}")), "1\n");
    assert!(turn.read(file).starts_with("1\t1\n2\t2\n"));
    assert_contains(&turn.bash("yes 中 | head -c 2000000"), "the first 1000000 bytes are in");
    turn.end();
}

#[test]
fn secrets_are_not_in_the_environment() {
    needs_bubblewrap!();
    let rig = Rig::patched("- { id: shell-local, config: { passEnv: [WANTED_TOKEN] } }");
    let variables = [("my_password", "a"), ("AWS_SECRET", "b"), ("COPY", KEY), ("WANTED_TOKEN", "c"), ("PLAIN", "d")];
    let more = [("DB_PASS", "e"), ("MYSQL_PWD", "f"), ("SSH_AUTH_SOCK", "g"), ("LD_COPY", KEY), ("LD_KEY", "h")];
    let mut turn = rig.turn_with(|command| {
        _ = command.envs(variables).envs(more).env("DATABASE", "postgres://user:word@127.0.0.1/data")
    });
    assert_eq!(turn.bash("echo $DEEPSEEK_API_KEY$my_password$AWS_SECRET$COPY$DATABASE$WANTED_TOKEN$PLAIN"), "cd\n");
    assert_eq!(turn.bash("echo $DB_PASS$MYSQL_PWD$LD_COPY$LD_KEY$SSH_AUTH_SOCK"), "g\n");
    assert_eq!(turn.bash("cat /proc/*/environ 2> /dev/null | grep -ac AWS_SECRET || :"), "0\n");
    assert_contains(&turn.read("/proc/self/environ"), "denies reading");
    turn.end();
}

#[test]
fn nothing_outlives_the_command_or_its_time() {
    needs_bubblewrap!();
    for rig in [Rig::new(), Rig::patched(FULL_ACCESS)] {
        let mut turn = rig.turn();
        assert_eq!(turn.bash(LINGERS.strip_suffix("; wait").unwrap()), "(no output)");
        rig.wait_for_deaths();
        let text = turn.call("bash", json!({"command": "yes >&2 & sleep 600", "timeoutMs": 200}));
        assert!(text.ends_with("[timed out after 200 ms]\n[killed by SIGTERM]"), "{text}");
        turn.end();
    }
}

#[test]
fn nothing_outlives_a_cancel_or_the_host_and_there_is_time_to_clean_up() {
    needs_bubblewrap!();
    for rig in [Rig::new(), Rig::patched(FULL_ACCESS)] {
        for signal in ["INT", "KILL"] {
            let mut turn = rig.turn();
            turn.begin("bash", json!({"command": format!("trap 'touch after-{signal}' EXIT; {LINGERS}")}));
            rig.wait_for_start();
            turn.run.signal(signal);
            rig.wait_for_deaths();
            assert!(rig.path(format!("after-{signal}")).exists());
        }
    }
}

#[test]
fn the_tools_work_without_a_conversation() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.sh("mkdir ../home/spill; cd ../home/spill; touch bash-newer1.txt; touch -d 2001-01-01 bash-older1.txt mine");
    rig.sh("cd ../home; mkdir -p tmp/0123456789abcdef/folder tmp/mine; touch -d 2001-01-01 tmp/*");
    rig.tool("bash", json!({"command": "echo one > file; echo kept > /tmp/note"})).succeeds();
    assert_eq!(rig.sh("ls ../home/spill"), "bash-newer1.txt\nmine\n");
    assert!(!rig.path("../home/tmp/0123456789abcdef").exists() && rig.path("../home/tmp/mine").exists());
    rig.tool("edit", json!({"file_path": "file", "old_string": "one", "new_string": "two"})).succeeds();
    assert_eq!(rig.tool("bash", json!({"command": "cat file /tmp/note"})).succeeds().trim_end(), "two\nkept");
    rig.tool("write", json!({"file_path": "../outside", "content": ""})).fails(1, "it is outside the workspace");
}
