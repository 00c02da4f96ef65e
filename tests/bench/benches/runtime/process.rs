//! Calls into a plugin in a child process, beside a bare round trip on a Unix socket to another process.

use crate::library;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use tenon_bench::{Order, Work};
use tenon_runtime::{ChildProgram, Mount, Runtime, block_on};
use tenon_sdk::Result;
use tenon_tests::table::{Table, Versus};

const ECHO: &str = "--echo";

/// Does not return in the processes that [`run`] starts.
pub fn serve_if_child() -> io::Result<()> {
    tenon_runtime::serve_if_child();
    if std::env::args().any(|argument| argument == ECHO) {
        let (mut socket, mut message) = (UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?), [0; 16]);
        while socket.read_exact(&mut message).is_ok() {
            socket.write_all(&message)?;
        }
        std::process::exit(0);
    }
    Ok(())
}

pub fn run(table: &mut Table) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let runtime = Runtime::builder().child_program(ChildProgram::current()).start()?;
    runtime.mount(Mount::process("provider", library("provider").drop_into(&folder, "provider")))?;
    let work = runtime.get::<Work>()?;
    let (mut socket, far) = UnixStream::pair()?;
    let mut echo = Command::new(std::env::current_exe()?).arg(ECHO).stdin(OwnedFd::from(far)).spawn()?;

    let mut message = [0; 16];
    let mut round_trip = |_| socket.write_all(&message).and_then(|()| socket.read_exact(&mut message));
    let mut row = |name, call: &dyn Fn(u64) -> Result<u64>| -> Result<()> {
        let floor = table.time(2000, |times| Ok((0..times).try_for_each(&mut round_trip)?))?;
        let time = table.time(2000, |times| (0..times).try_for_each(|index| call(index).map(drop)))?;
        table.row(name, time, &[Versus::new("a Unix socket round trip", floor).at_most(2.0)]);
        Ok(())
    };
    row("Sync call into a child process", &|index| work.add(index, 1))?;
    row("Async call into a child process", &|id| block_on(work.place(Order::numbered(id))))?;
    drop(socket);
    echo.wait()?;
    crate::sizes::arguments(table, &work, "in a child process")?;
    crate::sizes::stream(table, &work, "from a child process", 100_000)
}
