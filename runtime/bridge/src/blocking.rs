//! Threads that block on a call.
//!
//! Such a thread may be the only worker of some library's async runtime, which the call may need in turn. So the
//! library that owns a thread can name a function that passes the thread's other work on first.

use std::cell::Cell;
use std::ffi::c_void;
use std::task::{Context, Poll, Waker};
use tenon_abi as abi;

thread_local! {
    static IS_BLOCKING: Cell<bool> = const { Cell::new(false) };
    static HAND_OFF: Cell<Option<abi::Runner>> = const { Cell::new(None) };
}

/// Whether this thread sees each call that it starts through to its end.
pub(crate) fn is_blocking() -> bool {
    IS_BLOCKING.get()
}

#[inline]
pub(crate) fn as_blocking<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_BLOCKING.set(self.0);
        }
    }
    let _restore = Restore(IS_BLOCKING.replace(true));
    work()
}

/// Runs `wait` once the thread's owner has passed its other work on.
pub(crate) fn hand_off<T>(wait: impl FnOnce() -> T) -> T {
    match HAND_OFF.get() {
        // SAFETY: a library names a runner only on a thread of its own, and stays mapped until that has ended.
        Some(runner) => unsafe { abi::closure::run(runner, wait) },
        None => wait(),
    }
}

/// Drives a call to its end for a caller that cannot wait.
pub fn block_on<T>(call: impl Future<Output = T>) -> T {
    let mut call = std::pin::pin!(call);
    as_blocking(|| match call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => hand_off(|| futures_lite::future::block_on(call)),
    })
}

/// [`abi::Host::block`].
pub(crate) unsafe extern "C" fn block(wait: unsafe extern "C" fn(*mut c_void), data: *mut c_void) {
    // SAFETY: the plugin asked for exactly this call.
    let wait = || hand_off(|| unsafe { wait(data) });
    // Outside any call, what blocks may be a whole executor, whose tasks can wait for a swap.
    if crate::is_inside_call() { as_blocking(wait) } else { wait() }
}

/// [`abi::Host::own_thread`].
pub(crate) unsafe extern "C" fn own_thread(hand_off: abi::Runner) {
    HAND_OFF.set(Some(hand_off));
}
