//! The keeper: a small process between the host and the program, which cleans up even when the host no longer can.
//!
//! It holds one end of a socket, the lifeline. When the other end closes, it stops the program; a byte makes it kill the
//! program at once. When all is dead it sends the program's status and exits. It is a fork of a threaded process and
//! never calls `exec`, so it makes only system calls: it does not allocate, lock or panic.

#[cfg(target_os = "linux")]
#[path = "keeper/linux.rs"]
mod system;
#[cfg(not(target_os = "linux"))]
#[path = "keeper/other.rs"]
mod system;

use libc::{c_int, pid_t};
use std::fs::File;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

const GRACE: Duration = Duration::from_secs(3);
/// A process that is another user's, or is stuck in the kernel, is left after this.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long the group has to die before the keeper looks for those that left it.
const GROUP_PATIENCE: Duration = Duration::from_millis(20);
const LIFELINE: RawFd = 0;

#[derive(Clone)]
pub struct Lifeline(Arc<UnixStream>);

impl Lifeline {
    pub fn cut(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }

    pub fn kill(&self) {
        // SAFETY: the buffer has that length. The flag spares an embedder that does not ignore SIGPIPE.
        unsafe { libc::send(self.0.as_raw_fd(), b"!".as_ptr().cast(), 1, libc::MSG_NOSIGNAL) };
    }

    /// The status is reported before the keeper is gone, since freeing its copy of the host takes a while.
    pub fn wait(self, mut keeper: Child, report: impl FnOnce(io::Result<ExitStatus>)) {
        let mut status = [0; size_of::<c_int>()];
        if (&*self.0).read_exact(&mut status).is_err() {
            return report(keeper.wait());
        }
        report(Ok(ExitStatus::from_raw(c_int::from_ne_bytes(status))));
        let _ = keeper.wait();
    }
}

pub fn spawn(mut command: Command, files: &[File]) -> io::Result<(Child, Lifeline)> {
    let (ours, theirs) = UnixStream::pair()?;
    let (lifeline, inherited) = (theirs.as_raw_fd(), Vec::from_iter(files.iter().map(File::as_raw_fd)));
    // SAFETY: `split` makes only system calls, and the descriptors stay open until `spawn` has returned.
    let keeper = unsafe { command.pre_exec(move || split(lifeline, &inherited)) }.spawn()?;
    Ok((keeper, Lifeline(Arc::new(ours))))
}

pub fn keep_exit_statuses() {
    // SAFETY: the action is a local, for which all zeroes is a valid value, and no handler is installed.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGCHLD, std::ptr::null(), &mut action);
        if action.sa_sigaction == libc::SIG_IGN || action.sa_flags & libc::SA_NOCLDWAIT != 0 {
            (action.sa_sigaction, action.sa_flags) = (libc::SIG_DFL, 0);
            libc::sigaction(libc::SIGCHLD, &action, std::ptr::null_mut());
        }
    }
}

/// Forks, and returns only in the child, which goes on to be the program.
fn split(lifeline: RawFd, inherited: &[RawFd]) -> io::Result<()> {
    // SAFETY: this process has one thread. The sets are locals, for which all zeroes is a valid value.
    unsafe {
        let (mut all, mut none) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::sigemptyset(&mut none);
        // The host's handlers must not run in the keeper.
        libc::sigprocmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
        keep_exit_statuses();
        libc::setsid();
        system::become_keeper();
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::setpgid(0, 0);
                system::become_program();
                for &file in inherited {
                    libc::fcntl(file, libc::F_SETFD, 0);
                }
                libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
                Ok(())
            }
            program => {
                libc::setpgid(program, program);
                libc::dup2(lifeline, LIFELINE);
                system::close_from(LIFELINE + 1);
                let status = Keeper { program, status: None, deaths: system::deaths() }.run().to_ne_bytes();
                libc::write(LIFELINE, status.as_ptr().cast(), status.len());
                libc::_exit(0)
            }
        }
    }
}

struct Keeper {
    program: pid_t,
    status: Option<c_int>,
    /// Readable when a child has died; -1 where the keeper has to look from time to time.
    deaths: RawFd,
}

impl Keeper {
    fn run(mut self) -> c_int {
        while self.reap() && self.status.is_none() {
            if self.sleep(LIFELINE, if self.deaths < 0 { 5 } else { -1 }) {
                // SAFETY: the buffer has that length.
                if unsafe { libc::read(LIFELINE, [0_u8].as_mut_ptr().cast(), 1) } < 1 {
                    self.terminate();
                }
                break;
            }
        }
        let began = Instant::now();
        loop {
            signal(-self.program, libc::SIGKILL);
            if !self.reap() || began.elapsed() > PATIENCE {
                return self.status.unwrap_or(libc::SIGKILL);
            }
            if began.elapsed() > GROUP_PATIENCE {
                system::for_strays(self.program, |stray| signal(stray, libc::SIGKILL));
            }
            self.sleep(-1, 5);
        }
    }

    fn terminate(&mut self) {
        // The group first, or its signal would hit the clean-up that the death of a stray had begun.
        signal(-self.program, libc::SIGTERM);
        system::for_strays(self.program, |stray| signal(stray, libc::SIGTERM));
        let began = Instant::now();
        while self.reap() && began.elapsed() < GRACE {
            self.sleep(-1, 20);
        }
    }

    /// Collects the dead children, and says whether any live.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: the pointer is to a local.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                ..0 => return false,
                0 => return true,
                dead if dead == self.program => self.status = Some(status),
                _ => {}
            }
        }
    }

    /// Waits for a death, for `lifeline` to be cut, or for the time to pass. Says whether it was cut.
    fn sleep(&self, lifeline: RawFd, milliseconds: c_int) -> bool {
        let mut watched = [lifeline, self.deaths].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        let mut notice = [0_u8; 128];
        // SAFETY: both buffers are locals of the given lengths.
        unsafe {
            libc::poll(watched.as_mut_ptr(), 2, milliseconds);
            libc::read(self.deaths, notice.as_mut_ptr().cast(), notice.len());
        }
        watched[0].revents != 0
    }
}

fn signal(target: pid_t, signal: c_int) {
    // SAFETY: it takes no pointer.
    unsafe { libc::kill(target, signal) };
}

/// The descriptors from `first` on, for a system that cannot treat them all in one call.
fn descriptors_from(first: RawFd) -> std::ops::Range<RawFd> {
    // SAFETY: it takes no pointer.
    first..unsafe { libc::getdtablesize() }.min(1 << 16)
}

fn close_each_from(first: RawFd) {
    for descriptor in descriptors_from(first) {
        // SAFETY: the keeper never returns to the code that owned it.
        unsafe { libc::close(descriptor) };
    }
}

fn close_each_on_exec() {
    for descriptor in descriptors_from(3) {
        // SAFETY: it takes no pointer, and fails harmlessly for a descriptor that is not open.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}
