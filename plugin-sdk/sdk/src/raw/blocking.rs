//! Blocking a thread that may be a worker of this library's runtime, or of another's.

use super::handle;
use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll, Waker};
use tenon_abi as abi;
use tokio::runtime::{Handle, RuntimeFlavor};

thread_local! {
    static IS_OWN_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// For each thread of the library's runtime, as it starts.
pub(super) fn own_this_thread() {
    IS_OWN_THREAD.set(true);
    if let Some(own_thread) = handle::host().and_then(|host| host.own_thread) {
        // SAFETY: the thread is the library's own, so the library stays mapped for as long as it lives.
        unsafe { own_thread(hand_off) };
    }
}

/// Has another thread take over this worker's tasks and timers while `step` runs.
unsafe extern "C" fn hand_off(step: unsafe extern "C" fn(*mut c_void), data: *mut c_void) {
    let mut waiting = Some(step);
    // SAFETY: the caller asked for exactly this call, which is made once.
    let mut run = || waiting.take().into_iter().for_each(|step| unsafe { step(data) });
    // Tokio refuses inside a runtime or a `LocalSet` that the author has started on a blocking thread.
    if Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread) {
        let _ = catch_unwind(AssertUnwindSafe(|| tokio::task::block_in_place(&mut run)));
    }
    run();
}

/// Whether the host passes a worker's tasks on before it blocks that worker.
pub(crate) fn host_hands_off() -> bool {
    handle::host().is_some_and(|host| host.block.is_some())
}

/// Blocks the current thread until `future` is done.
///
/// If that thread is a worker of some plugin's tokio runtime, its tasks and timers go on meanwhile.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    if let Poll::Ready(done) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return done;
    }
    let own = IS_OWN_THREAD.get().then_some(hand_off as abi::Runner);
    let wait = || futures_lite::future::block_on(future);
    match handle::host().and_then(|host| host.block).or(own) {
        // SAFETY: both runners follow the ABI.
        Some(runner) => unsafe { abi::closure::run(runner, wait) },
        None => wait(),
    }
}
