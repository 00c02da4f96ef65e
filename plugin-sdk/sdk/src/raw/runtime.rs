//! The library's own tokio runtime, started on first use. Plugins that are linked into a host share one.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use tokio::runtime::{Builder, EnterGuard, Handle, Runtime};

static RUNTIME: Mutex<Option<Runtime>> = Mutex::new(None);
/// A boxed copy of the runtime's handle, which calls read without a lock.
static HANDLE: AtomicPtr<Handle> = AtomicPtr::new(ptr::null_mut());
/// 0 means one for each core.
static WORKERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static ENTERED: Cell<bool> = const { Cell::new(false) };
}

pub fn set_workers(workers: usize) {
    WORKERS.store(workers, Ordering::Relaxed);
}

#[inline]
fn started() -> Option<&'static Handle> {
    // SAFETY: it is freed only by `release`, after which none of the library's code runs.
    unsafe { HANDLE.load(Ordering::Acquire).as_ref() }
}

/// Panics if the runtime cannot be started; every caller is inside a guard that makes that an error.
#[inline]
pub fn handle() -> &'static Handle {
    started().unwrap_or_else(start)
}

#[cold]
fn start() -> &'static Handle {
    let mut slot = RUNTIME.lock().unwrap_or_else(PoisonError::into_inner);
    started().unwrap_or_else(|| {
        let mut builder = Builder::new_multi_thread();
        if let workers @ 1.. = WORKERS.load(Ordering::Relaxed) {
            builder.worker_threads(workers);
        }
        let runtime = crate::unload::owning_sockets(|| build(&mut builder));
        let runtime = slot.insert(runtime.unwrap_or_else(|error| panic!("its tokio runtime did not start: {error}")));
        publish(runtime)
    })
}

fn build(builder: &mut Builder) -> std::io::Result<Runtime> {
    builder.on_thread_start(super::blocking::own_this_thread).thread_name("tenon-plugin").enable_all().build()
}

fn publish(runtime: &Runtime) -> &'static Handle {
    let handle = Box::leak(Box::new(runtime.handle().clone()));
    HANDLE.store(handle, Ordering::Release);
    handle
}

/// From now on, the plugins that are linked into this program use a runtime that the caller owns.
pub fn start_for_test(builder: &mut Builder) -> std::io::Result<Runtime> {
    build(builder).inspect(|runtime| _ = publish(runtime))
}

/// Runs `work` in the runtime's context. Waterfalls nest deeply, so this adds no stack frame of its own.
#[inline(always)]
pub fn enter<T>(work: impl FnOnce() -> T) -> T {
    struct Entered(#[expect(dead_code, reason = "held for its destructor")] EnterGuard<'static>);
    impl Drop for Entered {
        fn drop(&mut self) {
            ENTERED.set(false);
        }
    }
    #[inline(never)]
    fn enter_now() -> Entered {
        let entered = Entered(handle().enter());
        ENTERED.set(true);
        entered
    }
    let _entered = if ENTERED.get() { None } else { Some(enter_now()) };
    work()
}

/// For destructors, which may expect a runtime but are no reason to start one.
pub fn enter_if_started<T>(work: impl FnOnce() -> T) -> T {
    // Tokio cannot be entered while the thread's own storage is being destroyed.
    let usable = || !Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed());
    if ENTERED.get() || (started().is_some() && usable()) { enter(work) } else { work() }
}

/// Cancels the runtime's tasks and tells its threads to end, without waiting for them.
pub fn stop() {
    let runtime = RUNTIME.lock().unwrap_or_else(PoisonError::into_inner).take();
    runtime.into_iter().for_each(Runtime::shutdown_background);
}

/// Closes the runtime's descriptors.
///
/// # Safety
/// No other thread may be running the library's code, now or later.
pub unsafe fn release() {
    let handle = HANDLE.swap(ptr::null_mut(), Ordering::AcqRel);
    if !handle.is_null() {
        // SAFETY: `publish` boxed it, and the caller vouches that nobody is using it.
        drop(unsafe { Box::from_raw(handle) });
    }
}
