//! What happens when a thread that has run the library's code exits.

use super::{Attachment, Ledger, RELEASED, keys, real};
use libc::c_void;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

/// glibc's `PTHREAD_DESTRUCTOR_ITERATIONS`.
const DESTRUCTOR_ROUNDS: usize = 4;

// None of these has a destructor, so they work until the thread's very end.
thread_local! {
    static ID: Cell<u64> = const { Cell::new(0) };
    static OWN: Cell<bool> = const { Cell::new(false) };
    static COUNTED_AS_BUSY: Cell<bool> = const { Cell::new(false) };
    static ARMED: Cell<bool> = const { Cell::new(false) };
}

/// Unlike the system's thread ids, this one is never reused.
pub(super) fn current_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    if ID.get() == 0 {
        ID.set(NEXT.fetch_add(1, Relaxed));
    }
    ID.get()
}

/// Marks the current thread as one that the library started and counted.
pub(super) fn adopt(attachment: &Attachment) {
    OWN.set(true);
    COUNTED_AS_BUSY.set(true);
    super::signal_stack::install();
    arm(attachment);
}

/// Sees to it that the current thread runs its destructors when it exits.
pub(super) fn arm(attachment: &Attachment) {
    if ARMED.replace(true) {
        return;
    }
    if OWN.get() {
        // Charged to the host, since glibc would pin the library for a call that is registered too late to run.
        let image = ptr::from_ref(attachment.host).cast_mut().cast();
        // SAFETY: the library stays mapped until its own threads are gone.
        unsafe { real::__cxa_thread_atexit_impl()(own_thread_exits, ptr::null_mut(), image) };
    } else {
        let module = ptr::with_exposed_provenance(attachment.module);
        // SAFETY: the module is the one that came with this host.
        unsafe { (attachment.host.at_thread_exit)(module, host_thread_exits) };
    }
}

extern "C" fn own_thread_exits(_: *mut c_void) {
    run_destructors();
    ARMED.set(false);
    if COUNTED_AS_BUSY.replace(false) {
        super::signal_stack::remove();
        let mut ledger = Ledger::lock();
        forget_exited(&mut ledger);
        // SAFETY: takes no arguments. glibc has a wrapper only since 2.30.
        ledger.exiting.push(unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t);
        ledger.busy -= 1;
    }
}

extern "C" fn host_thread_exits() {
    {
        let mut ledger = Ledger::lock();
        if RELEASED.load(SeqCst) {
            return;
        }
        ledger.busy += 1;
    }
    run_destructors();
    ARMED.set(false);
    Ledger::lock().busy -= 1;
}

/// Drops the threads that the kernel no longer knows: only those are sure to run no more of the library's code.
pub(super) fn forget_exited(ledger: &mut Ledger) {
    let is_gone = |thread: &libc::pid_t| {
        // SAFETY: signal 0 only asks whether the thread exists.
        let failed = unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), *thread, 0) } != 0;
        failed && std::io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
    };
    while ledger.exiting.take_last(is_gone).is_some() {}
}

/// Runs the current thread's destructors as glibc would: thread-locals, newest first, and then keys.
pub(super) fn run_destructors() {
    for _ in 0..DESTRUCTOR_ROUNDS {
        destroy_thread_locals();
        if !destroy_key_values() {
            return;
        }
    }
    destroy_thread_locals();
}

fn destroy_thread_locals() {
    let thread = current_id();
    let next = || Ledger::lock().thread_locals.take_last(|local| local.thread == thread);
    while let Some(local) = next() {
        // SAFETY: this thread registered the pair to be called once, at its end.
        unsafe { (local.destructor)(ptr::with_exposed_provenance_mut(local.address)) };
    }
}

/// Returns whether there were any.
fn destroy_key_values() -> bool {
    let mut any = false;
    for (key, destructor) in (0..).map_while(|index| Ledger::lock().keys.items().get(index).copied()) {
        // SAFETY: the key exists, and its maker asked for this destructor to be given each thread's last value.
        unsafe {
            let value = keys::get(key);
            if let Some(destructor) = destructor.filter(|_| !value.is_null()) {
                keys::set(key, ptr::null());
                destructor(value);
                any = true;
            }
        }
    }
    any
}
