//! Which library opened, bound or locked each descriptor. Noting that takes no lock, so it works after a `fork`.

use super::is_within;
use libc::c_int;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::net::{Shutdown, TcpListener};
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::{fs, io};

/// Higher descriptors are not noted. Slots that are never used take no memory.
const CAPACITY: usize = 1 << 17;
const SLOTS_PER_BLOCK: usize = 1 << 6;
const NOBODY: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// A file, which may be locked with `flock` by now.
    Opened,
    /// A socket with a fixed address.
    Bound,
    /// A file on which [record locks](super::record_locks) have been used.
    RecordLocked,
}

const USES: [Use; 3] = [Use::Opened, Use::Bound, Use::RecordLocked];

struct Slot {
    caller: AtomicUsize,
    /// A descriptor can be closed past the hooks, and its number is then used again.
    identity: AtomicU64,
    usage: AtomicU8,
    /// The library made it, and has not given it to a `FILE`, which would go on using its number.
    is_closable: AtomicBool,
}

impl Slot {
    const fn new() -> Self {
        let (caller, identity) = (AtomicUsize::new(NOBODY), AtomicU64::new(0));
        Self { caller, identity, usage: AtomicU8::new(0), is_closable: AtomicBool::new(false) }
    }
}

static SLOTS: [Slot; CAPACITY] = [const { Slot::new() }; CAPACITY];
/// How many blocks of slots have ever been used.
static BLOCKS: AtomicUsize = AtomicUsize::new(0);

fn slot(descriptor: c_int) -> Option<&'static Slot> {
    SLOTS.get(usize::try_from(descriptor).ok()?)
}

fn used_slots() -> impl Iterator<Item = (c_int, &'static Slot)> {
    (0..).zip(&SLOTS[..BLOCKS.load(SeqCst) * SLOTS_PER_BLOCK])
}

/// Tells the file or socket behind a descriptor from others.
pub(super) fn identity(descriptor: c_int) -> Option<u64> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` takes any number, and has filled `status` if it returns 0.
    let status = unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    Some(status.st_ino ^ status.st_dev.rotate_left(32))
}

/// For a descriptor that the library has just made or bound.
pub(super) fn note_own(descriptor: c_int, caller: usize, usage: Use) {
    note(descriptor, caller, usage);
    set_closable(descriptor, true);
}

pub(super) fn set_closable(descriptor: c_int, is_closable: bool) {
    slot(descriptor).inspect(|slot| slot.is_closable.store(is_closable, SeqCst));
}

pub(super) fn note(descriptor: c_int, caller: usize, usage: Use) {
    let Some((slot, identity)) = slot(descriptor).and_then(|slot| Some((slot, identity(descriptor)?))) else { return };
    let is_known = slot.identity.swap(identity, SeqCst) == identity && slot.caller.load(SeqCst) != NOBODY;
    slot.is_closable.fetch_and(is_known, SeqCst);
    slot.usage.store(usage as u8, SeqCst);
    slot.caller.store(caller, SeqCst);
    BLOCKS.fetch_max(descriptor as usize / SLOTS_PER_BLOCK + 1, SeqCst);
}

/// What a descriptor was last noted for.
pub(super) fn usage(descriptor: c_int) -> Option<Use> {
    let slot = slot(descriptor).filter(|slot| slot.caller.load(SeqCst) != NOBODY)?;
    Some(USES[usize::from(slot.usage.load(SeqCst))])
}

/// For a descriptor that is about to be closed.
pub(super) fn clear(descriptor: c_int) -> Option<Use> {
    let usage = usage(descriptor)?;
    slot(descriptor)?.caller.store(NOBODY, SeqCst);
    Some(usage)
}

pub(super) fn forget(images: &[Range<usize>]) {
    let own = used_slots().filter(|(_, slot)| is_within(images, slot.caller.load(SeqCst)));
    // It may still be closed by a library that stays mapped, and that has to end its record locks.
    own.for_each(|(_, slot)| slot.caller.store(usize::MAX, SeqCst));
}

/// The descriptors that a library still has open.
pub(super) fn of(images: &[Range<usize>]) -> impl Iterator<Item = Noted> {
    let own = used_slots().filter(|(_, slot)| is_within(images, slot.caller.load(SeqCst)));
    let open = own.filter(|(descriptor, slot)| identity(*descriptor) == Some(slot.identity.load(SeqCst)));
    open.filter_map(|(descriptor, slot)| {
        Some(Noted { descriptor, usage: usage(descriptor)?, is_closable: slot.is_closable.load(SeqCst) })
    })
}

/// A library's descriptor.
pub(super) struct Noted {
    descriptor: c_int,
    pub usage: Use,
    pub is_closable: bool,
}

impl Noted {
    /// Asks the kernel, since some crates lock with a system call of their own.
    pub fn is_locked(&self) -> bool {
        let facts = fs::read_to_string(format!("/proc/self/fdinfo/{}", self.descriptor));
        facts.is_ok_and(|facts| facts.lines().any(|line| line.starts_with("lock:")))
    }

    pub fn path(&self) -> PathBuf {
        fs::read_link(format!("/proc/self/fd/{}", self.descriptor)).unwrap_or_default()
    }

    /// Views the descriptor as a `T`, which never closes it.
    fn view<T: FromRawFd>(&self) -> ManuallyDrop<T> {
        // SAFETY: only its address is asked for, which at worst fails.
        ManuallyDrop::new(unsafe { T::from_raw_fd(self.descriptor) })
    }

    pub fn address(&self) -> String {
        let local = || Some(self.view::<UnixListener>().local_addr().ok()?.as_pathname()?.display().to_string());
        let inet = self.view::<TcpListener>().local_addr().ok().map(|address| address.to_string());
        inet.or_else(local).unwrap_or_else(|| "of a local socket".into())
    }

    pub fn unlock(&self) {
        // SAFETY: takes numbers.
        unsafe { libc::flock(self.descriptor, libc::LOCK_UN) };
    }

    /// Its library must have been unmapped.
    pub fn close(self) {
        clear(self.descriptor);
        // SAFETY: its owner never runs again.
        unsafe { libc::close(self.descriptor) };
    }

    /// Puts a socket that nobody can reach in its place. A thread that waits on it goes on waiting, and does not spin.
    pub fn disconnect(&self) -> io::Result<()> {
        // SAFETY: it was open a moment ago, and is borrowed only to be duplicated.
        let bound = unsafe { BorrowedFd::borrow_raw(self.descriptor) }.try_clone_to_owned()?;
        let unreachable: OwnedFd = match socket_option(self.descriptor, libc::SO_ACCEPTCONN) {
            true => UnixListener::bind(tempfile::tempdir()?.path().join("s"))?.into(),
            false => UnixDatagram::unbound()?.into(),
        };
        // SAFETY: these take numbers, and the library's descriptor stays an open socket throughout.
        let replaced = unsafe {
            libc::fcntl(unreachable.as_raw_fd(), libc::F_SETFL, libc::fcntl(self.descriptor, libc::F_GETFL));
            libc::dup3(unreachable.as_raw_fd(), self.descriptor, libc::O_CLOEXEC)
        };
        if replaced < 0 {
            return Err(io::Error::last_os_error());
        }
        // A thread that is blocked on the old socket keeps it open until this wakes it.
        let _ = UnixDatagram::from(bound).shutdown(Shutdown::Both);
        Ok(())
    }
}

/// Whether a socket's flag is set.
pub(super) fn socket_option(socket: c_int, option: c_int) -> bool {
    let (mut value, mut length): (c_int, _) = (0, size_of::<c_int>() as libc::socklen_t);
    // SAFETY: `value` has the length that is given, and is left as it is on an error.
    unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, option, (&raw mut value).cast(), &raw mut length) };
    value != 0
}
