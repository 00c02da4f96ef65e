//! An application that ignores SIGCHLD. That holds for the whole process, so this test has one of its own.
#![cfg(unix)]
#![allow(unsafe_code)]

use futures_lite::future::block_on;
use tenon_spawn::Process;

#[test]
fn statuses_are_not_lost() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    let exits = || {
        let mut command = tenon_spawn::command("sh");
        command.args(["-c", "sleep 0.1; exit 7"]);
        command
    };
    assert_eq!(block_on(Process::spawn(exits()).unwrap().wait()).unwrap().code(), Some(7));

    assert!(exits().status().is_err());
    tenon_spawn::keep_exit_statuses();
    assert_eq!(exits().status().unwrap().code(), Some(7));
}
