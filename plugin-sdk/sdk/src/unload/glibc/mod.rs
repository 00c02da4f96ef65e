//! With glibc, [`hooks`] stand between the library and the C functions that would keep a pointer into it.
//!
//! glibc never learns of the library's destructors. They are kept in the `Ledger`, and run when their thread exits:
//! through one call that glibc makes on the library's own threads, and through the host on all others. Those of threads that
//! outlive the library are dropped unrun, since a destructor is sound only on its own thread.

pub mod hooks;
mod keys;
mod list;
mod real;
mod signal_stack;
mod threads;

use super::Release;
use hooks::Destructor;
use libc::{c_int, c_void, pid_t, pthread_key_t};
use list::List;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use tenon_abi::{Host, Module};

struct Attachment {
    host: &'static Host,
    module: usize,
}

static ATTACHMENT: OnceLock<Attachment> = OnceLock::new();
static RELEASED: AtomicBool = AtomicBool::new(false);
static MAPPED_SYMBOLS: AtomicBool = AtomicBool::new(false);
static INSTALLED_HANDLER: AtomicBool = AtomicBool::new(false);
/// These went straight to glibc, before [`attach`].
static EARLY_THREAD: AtomicBool = AtomicBool::new(false);
static EARLY_DESTRUCTOR: AtomicBool = AtomicBool::new(false);

thread_local! {
    static OWNING_SOCKETS: Cell<bool> = const { Cell::new(false) };
}

/// What the library holds. None of the author's code runs while it is locked.
struct Ledger {
    thread_locals: List<ThreadLocal>,
    keys: List<(pthread_key_t, Option<Destructor>)>,
    /// Each with its inode, since a closed descriptor's number is reused.
    sockets: List<(c_int, libc::ino_t)>,
    /// The address and length of each file that a panic's backtrace has mapped, the library's own among them.
    symbol_files: List<(usize, usize)>,
    /// The library's threads that have not begun to exit, and other threads that are running its destructors.
    busy: usize,
    /// The library's threads that have begun to exit, and may not have finished.
    exiting: List<pid_t>,
}

#[derive(Clone, Copy)]
struct ThreadLocal {
    thread: u64,
    destructor: Destructor,
    address: usize,
}

impl Ledger {
    const fn new() -> Self {
        Self {
            thread_locals: List::new(),
            keys: List::new(),
            sockets: List::new(),
            symbol_files: List::new(),
            busy: 0,
            exiting: List::new(),
        }
    }

    fn lock() -> MutexGuard<'static, Self> {
        static LEDGER: Mutex<Ledger> = Mutex::new(Ledger::new());
        LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn obstacle(&mut self) -> Option<Release> {
        threads::forget_exited(self);
        if EARLY_THREAD.load(SeqCst) {
            Some(Release::Never("it started a thread before its entry point was called"))
        } else if self.busy > 0 || !self.exiting.items().is_empty() {
            Some(Release::NotYet("a thread that it started is still running"))
        } else if INSTALLED_HANDLER.load(SeqCst) {
            Some(Release::Idle("it installed a signal handler, as `tokio::signal` and `tokio::process` do"))
        } else if EARLY_DESTRUCTOR.load(SeqCst) {
            Some(Release::Idle("it left a destructor with threads before its entry point was called, as allocators do"))
        } else {
            None
        }
    }
}

pub(super) fn attach(host: &'static Host, module: *const Module) {
    let hooked = libc::pthread_key_delete as *const c_void != real::pthread_key_delete() as *const c_void;
    let is_here = |function| image_of(function) == image_of(attach as *const c_void);
    // A standard library that is linked dynamically starts its threads past the hooks.
    let (has_own_std, linked_in) = (is_here(std::thread::yield_now as _), is_here(host.at_thread_exit as _));
    if !hooked || !has_own_std || linked_in || ATTACHMENT.get().is_some() {
        return;
    }
    // These may be called in a signal handler or after a fork, where looking them up is not safe.
    let _ = (real::sigaction(), real::signal(), real::__sysv_signal());
    ATTACHMENT.get_or_init(|| Attachment { host, module: module.expose_provenance() });
}

pub(super) fn owning_sockets<T>(build: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            OWNING_SOCKETS.set(self.0);
        }
    }
    let _restore = Restore(OWNING_SOCKETS.replace(true));
    build()
}

pub(super) fn release() -> Release {
    if ATTACHMENT.get().is_none() {
        return Release::Never("its unload hooks are not in use, as with `-C prefer-dynamic`");
    }
    if let Some(obstacle) = Ledger::lock().obstacle() {
        return obstacle;
    }
    threads::run_destructors();
    let mut ledger = Ledger::lock();
    // A destructor may have started a thread.
    if let Some(obstacle) = ledger.obstacle() {
        return obstacle;
    }
    RELEASED.store(true, SeqCst);
    for &(key, _) in ledger.keys.items() {
        // SAFETY: the library made the key, and the hooks ignore its keys from now on.
        unsafe { keys::delete(key) };
    }
    for &(socket, inode) in ledger.sockets.items() {
        if inode_of(socket) == Some(inode) {
            // SAFETY: this is still the socket that the library opened, and its owner never runs again.
            unsafe { libc::close(socket) };
        }
    }
    for &(address, length) in ledger.symbol_files.items() {
        // SAFETY: the library mapped it and has not unmapped it, and the cache that holds it is never used again.
        unsafe { real::munmap()(std::ptr::with_exposed_provenance_mut(address), length) };
    }
    *ledger = Ledger::new();
    Release::Done
}

fn image_of(address: *const c_void) -> Option<*mut c_void> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and has filled `info` unless it returns 0.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase) }
}

fn inode_of(descriptor: c_int) -> Option<libc::ino_t> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` takes any number, and has filled `status` if it returns 0.
    unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init().st_ino) }
}
