//! The host's wrapper around a caller's waker.
//!
//! A callee may keep a waker for any time. What it keeps is the host's: the caller's own waker behind it is let go of
//! when the call ends, and until then keeps the caller's library mapped.

use crate::module::Code;
use parking_lot::Mutex;
use std::mem::ManuallyDrop;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{RawWaker, RawWakerVTable, Wake, Waker};
use tenon_abi as abi;

struct CallersWaker {
    // Declared first, so that it is dropped while its code is still there.
    waker: Waker,
    _code: Arc<Code>,
}

#[derive(Default)]
struct Relay(Mutex<Option<Arc<CallersWaker>>>);

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        let current = self.0.lock().clone();
        current.iter().for_each(|current| current.waker.wake_by_ref());
    }
}

/// One call's waker. It costs nothing until the callee clones it.
#[derive(Default)]
pub(crate) struct Link(ManuallyDrop<OnceLock<Arc<Relay>>>);

struct Borrowed<'a> {
    link: &'a Link,
    waker: &'a Waker,
    code: &'a Weak<Code>,
}

impl Link {
    /// Runs `poll` with a waker that stands for the caller's.
    ///
    /// # Safety
    /// `waker` must be null, or valid during this call and made by the library that `code` belongs to.
    #[inline]
    pub unsafe fn wrap<T>(&self, waker: *const abi::Waker, code: &Weak<Code>, poll: impl FnOnce(&Waker) -> T) -> T {
        // SAFETY: the view ends with this function, and each clone is kept beside its library's `Code`.
        let waker = unsafe { abi::waker::view(waker) };
        let borrowed = Borrowed { link: self, waker: &waker, code };
        // SAFETY: only a reference is lent, so `borrowed` outlives every use; clones have another vtable.
        poll(&ManuallyDrop::new(unsafe { Waker::new((&raw const borrowed).cast(), &BORROWED) }))
    }

    /// Keeps relaying after the call has returned. For a call that was held, whose one wake-up is certain to come.
    pub fn detach(mut self) {
        OnceLock::take(&mut self.0);
    }
}

impl Drop for Link {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn sever(relay: Arc<Relay>) {
            let last = relay.0.lock().take();
            drop(last);
        }
        if self.0.get().is_some() {
            OnceLock::take(&mut self.0).into_iter().for_each(sever);
        }
    }
}

static BORROWED: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, |_| {});

unsafe fn clone(borrowed: *const ()) -> RawWaker {
    // SAFETY: `wrap` made this waker, and is still running.
    let Borrowed { link, waker, code } = unsafe { &*borrowed.cast::<Borrowed<'_>>() };
    let relay = link.0.get_or_init(Arc::default);
    let current = code.upgrade().map(|code| Arc::new(CallersWaker { waker: (*waker).clone(), _code: code }));
    let previous = std::mem::replace(&mut *relay.0.lock(), current);
    drop(previous);
    relay.clone().into()
}

unsafe fn wake(borrowed: *const ()) {
    // SAFETY: `wrap` made this waker, and is still running.
    unsafe { &*borrowed.cast::<Borrowed<'_>>() }.waker.wake_by_ref();
}
