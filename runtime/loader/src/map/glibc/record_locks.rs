//! Makes POSIX record locks belong to the library that takes them, as if it were a process of its own.
//!
//! The system gives them to the process. Two copies of SQLite in one process therefore never see each other's locks, and
//! the first to close a database ends the other's and deletes its log. Here each library gets one description of each
//! file that it locks, and its locks become that description's (`F_OFD_SETLK`). They conflict with every other lock.

use super::descriptors::{self, Use};
use super::{family, is_within};
use libc::c_int;
use parking_lot::Mutex;
use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};

/// One library's locks on one file.
struct Owner {
    /// An address in the library.
    library: usize,
    file: u64,
    description: Arc<Description>,
    /// The library's descriptors that were used for locks. The locks end when the last of them is closed.
    users: Vec<c_int>,
}

struct Description(OwnedFd);

static OWNERS: Mutex<Vec<Owner>> = Mutex::new(Vec::new());

/// A process that was forked has none of its parent's locks, and may find the mutex taken for good.
fn is_forked() -> bool {
    static FIRST: OnceLock<u32> = OnceLock::new();
    *FIRST.get_or_init(std::process::id) != std::process::id()
}

/// `F_SETLK`, `F_SETLKW` or `F_GETLK`.
pub(super) fn control(descriptor: c_int, command: c_int, lock: &mut libc::flock, caller: usize) -> c_int {
    let Some(description) = description_for(descriptor, caller) else {
        // SAFETY: these commands take a lock.
        return unsafe { libc::fcntl(descriptor, command, &raw mut *lock) };
    };
    let mut own = libc::flock { l_pid: 0, ..*lock };
    if c_int::from(own.l_whence) == libc::SEEK_CUR {
        // SAFETY: takes numbers.
        own.l_start = own.l_start.saturating_add(unsafe { libc::lseek(descriptor, 0, libc::SEEK_CUR) });
        own.l_whence = libc::SEEK_SET as _;
    }
    let own_command = match command {
        libc::F_SETLK => libc::F_OFD_SETLK,
        libc::F_SETLKW => libc::F_OFD_SETLKW,
        _ => libc::F_OFD_GETLK,
    };
    // SAFETY: these commands take a lock.
    let result = unsafe { libc::fcntl(description.0.as_raw_fd(), own_command, &raw mut own) };
    if command == libc::F_GETLK && result == 0 {
        // Such a lock has no process, and -1 would mean every process to `kill`.
        if own.l_pid == -1 {
            own.l_pid = std::process::id() as libc::pid_t;
        }
        *lock =
            if c_int::from(own.l_type) == libc::F_UNLCK { libc::flock { l_type: own.l_type, ..*lock } } else { own };
    }
    result
}

fn description_for(descriptor: c_int, caller: usize) -> Option<Arc<Description>> {
    let file = descriptors::identity(descriptor).filter(|_| !is_forked())?;
    let is_used_here = |owner: &&Owner| owner.file == file && owner.users.contains(&descriptor);
    if let Some(owner) = OWNERS.lock().iter().find(is_used_here) {
        return Some(owner.description.clone());
    }
    let images = family::images_around(caller);
    let mut owners = OWNERS.lock();
    let known = owners.iter().position(|owner| owner.file == file && is_within(&images, owner.library));
    if known.is_none() {
        let description = Arc::new(Description::of(descriptor)?);
        owners.push(Owner { library: caller, file, description, users: Vec::new() });
    }
    let index = known.unwrap_or(owners.len() - 1);
    owners[index].users.push(descriptor);
    descriptors::note(descriptor, caller, Use::RecordLocked);
    Some(owners[index].description.clone())
}

impl Description {
    /// A new one where the file can be opened again, so that a program which inherits the library's has no lock. It can
    /// take both kinds of lock if the file allows it, since later users may need either.
    fn of(descriptor: c_int) -> Option<Self> {
        let reopen = |write| File::options().read(true).write(write).open(format!("/proc/self/fd/{descriptor}")).ok();
        // SAFETY: takes numbers.
        let is_read_only = unsafe { libc::fcntl(descriptor, libc::F_GETFL) } & libc::O_ACCMODE == libc::O_RDONLY;
        let reopened = reopen(true).or_else(|| is_read_only.then(|| reopen(false)).flatten());
        // SAFETY: the library is using the descriptor, which is borrowed only to be duplicated.
        let duplicate = || unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned().ok();
        reopened.map(OwnedFd::from).or_else(duplicate).map(Self)
    }
}

impl Drop for Description {
    /// Closing is not enough while the library, or a program that is being started, shares the description.
    fn drop(&mut self) {
        let (l_type, l_whence) = (libc::F_UNLCK as _, libc::SEEK_SET as _);
        let whole_file = libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 };
        // SAFETY: this command takes a lock, and only reads it.
        unsafe { libc::fcntl(self.0.as_raw_fd(), libc::F_OFD_SETLK, &raw const whole_file) };
    }
}

/// For a descriptor that is about to be closed.
pub(super) fn close(descriptor: c_int) {
    if !is_forked() {
        OWNERS.lock().retain_mut(|owner| {
            owner.users.retain(|user| *user != descriptor);
            !owner.users.is_empty()
        });
    }
}

/// Ends all of a library's locks.
pub(super) fn release(images: &[Range<usize>]) {
    OWNERS.lock().retain(|owner| !is_within(images, owner.library));
}

/// Leaves a library's locks with the descriptors that have them, since another library may come to lie where it does.
pub(super) fn disown(images: &[Range<usize>]) {
    OWNERS.lock().iter_mut().filter(|owner| is_within(images, owner.library)).for_each(|owner| owner.library = 0);
}
