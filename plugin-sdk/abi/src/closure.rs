//! Lends a Rust closure to a [`Runner`](crate::Runner), for both sides of the boundary.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Has `runner` run `work`. A panic goes round the runner, and comes out here.
///
/// # Safety
/// `runner` must follow the ABI, and its code must be mapped.
pub unsafe fn run<T, F: FnOnce() -> T>(runner: crate::Runner, work: F) -> T {
    struct Job<T, F> {
        work: Option<F>,
        outcome: Option<std::thread::Result<T>>,
    }
    unsafe extern "C" fn step<T, F: FnOnce() -> T>(job: *mut c_void) {
        // SAFETY: this is the job below, which the runner passes back before it returns.
        let job = unsafe { &mut *job.cast::<Job<T, F>>() };
        job.outcome = job.work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
    }
    let mut job = Job { work: Some(work), outcome: None };
    // SAFETY: the caller vouches for the runner, and the job outlives the call.
    unsafe { runner(step::<T, F>, (&raw mut job).cast()) };
    job.outcome.expect("a runner runs its step").unwrap_or_else(|panic| resume_unwind(panic))
}
