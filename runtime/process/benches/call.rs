//! A call into a plugin in a child process, beside a bare round trip on a Unix socket to another process.

#[cfg(unix)]
#[allow(dead_code, reason = "only its service is used here")]
#[path = "../../../tests/fixtures/subject/src/lib.rs"]
mod subject;

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
fn main() -> tenon_sdk::Result<()> {
    use std::io::{Read, Write};
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::net::UnixStream;
    use std::time::Instant;
    use tenon_runtime::{ChildProgram, Mount, Runtime, block_on};

    type Work<'a> = &'a mut dyn FnMut() -> tenon_sdk::Result<()>;
    const ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 41 };
    const CALLS: u32 = 1000;

    tenon_runtime::serve_if_child();
    let mut message = [0; 16];
    if std::env::args().any(|arg| arg == "--echo") {
        let mut socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        while socket.read_exact(&mut message).is_ok() {
            socket.write_all(&message)?;
        }
        return Ok(());
    }

    // A library that is given saves the build, and with it the wait for cargo's lock.
    let folder = tempfile::tempdir()?;
    let profile = if cfg!(debug_assertions) { "" } else { "--profile bench" };
    let built = || tenon_tests::Cargo::package("fixture-subject").with(profile).library().drop_into(&folder, "subject");
    let file = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).map_or_else(built, Into::into);
    let runtime = Runtime::builder().child_program(ChildProgram::current()).start()?;
    runtime.mount(Mount::process("subject", file))?;
    let subject = runtime.get::<subject::Subject>()?;
    let (mut socket, far) = UnixStream::pair()?;
    let mut echo =
        std::process::Command::new(std::env::current_exe()?).arg("--echo").stdin(OwnedFd::from(far)).spawn()?;

    let mut works: [(&str, Work<'_>, Vec<_>); 3] = [
        (
            "bare round trip",
            &mut || Ok(socket.write_all(&message).and_then(|()| socket.read_exact(&mut message))?),
            vec![],
        ),
        ("sync call", &mut || subject.add(1, 2).map(drop), vec![]),
        ("async call", &mut || block_on(subject.at_once()), vec![]),
    ];
    // The kinds take turns, so that a change in the machine's load meets all alike.
    for _ in 0..ROUNDS {
        for (_, work, times) in &mut works {
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| work())?;
            times.push(start.elapsed() / CALLS);
        }
    }
    let medians = works.map(|(name, _, mut times)| (name, *times.select_nth_unstable(ROUNDS / 2).1));
    for (name, median) in medians {
        println!("{name:16} {median:>10.2?} {:5.2}×", median.div_duration_f64(medians[0].1));
    }
    drop(socket);
    echo.wait()?;
    Ok(())
}
