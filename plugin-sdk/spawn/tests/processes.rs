//! Real processes. A pipe ends only when all that hold it are dead, which is how these tests see that.
#![cfg(unix)]

use futures_lite::future::block_on;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{ChildStdout, Stdio};
use tenon_spawn::Process;

/// Returns once the script has printed a line.
fn started(script: &str) -> (Process, BufReader<ChildStdout>) {
    let mut command = tenon_spawn::command("sh");
    command.args(["-c", script]).stdout(Stdio::piped());
    let mut process = Process::spawn(command).unwrap();
    let mut output = BufReader::new(process.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    (process, output)
}

#[test]
fn the_status_is_the_programs() {
    let (exits, dies) = (started("echo; exit 7"), started("echo; kill -USR1 $$"));
    assert_eq!(block_on(exits.0.wait()).unwrap().code(), Some(7));
    assert_eq!(block_on(dies.0.wait()).unwrap().signal(), Some(libc::SIGUSR1));
}

#[test]
fn a_missing_program_is_an_error() {
    let error = Process::spawn(tenon_spawn::command("/no/such/program")).err().unwrap();
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
}

#[test]
fn dropping_it_lets_it_clean_up() {
    let (process, output) = started("trap 'echo cleaned; exit' TERM; echo; while :; do sleep 1 & wait; done");
    drop(process);
    assert_eq!(io::read_to_string(output).unwrap(), "cleaned\n");
}

#[test]
fn one_that_ignores_the_request_is_killed() {
    let (process, output) = started("trap '' TERM; echo; sleep 60; echo survived");
    process.stop();
    assert_eq!(block_on(process.wait()).unwrap().signal(), Some(libc::SIGKILL));
    assert_eq!(io::read_to_string(output).unwrap(), "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_ends_with_the_program() {
    let script = "exec 3>&1; echo $(setsid sh -c 'echo detached; exec >&3; sleep 60; echo survived' &)";
    let (_process, output) = started(script);
    assert_eq!(io::read_to_string(output).unwrap(), "");
}
