//! On Linux the keeper adopts orphans, so it finds also what has left the program's process group.

use libc::{c_uint, c_ulong, pid_t};
use rustix::fs::{self, Mode, OFlags, RawDir};
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::fd::{OwnedFd, RawFd};

/// Ids that are reused during a walk could make a cycle of parents.
const MAX_DEPTH: usize = 256;

pub fn become_keeper() {
    // SAFETY: the name is a C string, and the other call takes no pointer.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as c_ulong);
        // Whoever kills the host by name must not kill its keepers with it.
        libc::prctl(libc::PR_SET_NAME, c"keeper".as_ptr());
    }
}

pub fn become_program() {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as c_ulong);
        // The host may itself have inherited a socket that a sandboxed program must not get.
        if libc::syscall(libc::SYS_close_range, 3, c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) != 0 {
            super::close_each_on_exec();
        }
    }
}

pub fn close_from(first: RawFd) {
    // SAFETY: the keeper never returns to the code that owned them.
    if unsafe { libc::syscall(libc::SYS_close_range, first, c_uint::MAX, 0) } != 0 {
        super::close_each_from(first);
    }
}

pub fn deaths() -> RawFd {
    // SAFETY: the set is a local, for which all zeroes is the empty set.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, libc::SIGCHLD);
        libc::signalfd(-1, &signals, libc::SFD_NONBLOCK)
    }
}

/// Visits this process's descendants that are not in `group`.
pub fn for_strays(group: pid_t, visit: impl Fn(pid_t)) {
    let Ok(processes) = fs::open(c"/proc", OFlags::DIRECTORY, Mode::empty()) else { return };
    let (keeper, mut buffer) = (std::process::id() as pid_t, [MaybeUninit::uninit(); 4096]);
    let mut entries = RawDir::new(&processes, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        let Some(id) = number(entry.file_name().to_bytes()) else { continue };
        let Some((parent, _)) = parent_and_group(&processes, id).filter(|found| found.1 != group) else { continue };
        let ancestors = std::iter::successors(Some(parent), |&id| Some(parent_and_group(&processes, id)?.0));
        if ancestors.take(MAX_DEPTH).any(|ancestor| ancestor == keeper) {
            visit(id);
        }
    }
}

fn parent_and_group(processes: &OwnedFd, id: pid_t) -> Option<(pid_t, pid_t)> {
    let (mut path, mut stat) = ([0; 24], [0; 256]);
    write!(&mut path[..], "{id}/stat").ok()?;
    let path = std::ffi::CStr::from_bytes_until_nul(&path).ok()?;
    rustix::io::read(fs::openat(processes, path, OFlags::RDONLY, Mode::empty()).ok()?, &mut stat).ok()?;
    // "id (name) state parent group …", where the name may hold anything.
    let mut fields = stat.rsplit(|byte| *byte == b')').next()?.split(|byte| *byte == b' ').skip(2);
    Some((number(fields.next()?)?, number(fields.next()?)?))
}

fn number(digits: &[u8]) -> Option<pid_t> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}
