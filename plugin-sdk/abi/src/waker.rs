//! Converts between Rust's wakers and the ABI's, for both sides of the boundary. Only a clone allocates.

use crate::Waker as AbiWaker;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{RawWaker, RawWakerVTable, Waker};

#[repr(C)]
struct Wrapped {
    header: AbiWaker,
    waker: ManuallyDrop<Waker>,
}

const HEADER: AbiWaker = AbiWaker { clone: clone_wrapped, wake: wake_wrapped, drop: drop_wrapped };

/// A Rust waker in the ABI's form.
pub struct Lent<'a>(Wrapped, PhantomData<&'a Waker>);

impl<'a> Lent<'a> {
    /// Wraps `waker`.
    #[inline(always)]
    pub fn new(waker: &'a Waker) -> Self {
        // SAFETY: the bitwise copy is never dropped and does not outlive the original.
        Self(Wrapped { header: HEADER, waker: ManuallyDrop::new(unsafe { std::ptr::read(waker) }) }, PhantomData)
    }

    /// The pointer to lend, which is valid while `self` stays where it is.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const AbiWaker {
        (&raw const self.0).cast()
    }
}

/// Lends `waker` to the other side while `borrower` runs.
#[inline(always)]
pub fn lend<T>(waker: &Waker, borrower: impl FnOnce(*const AbiWaker) -> T) -> T {
    borrower(Lent::new(waker).as_ptr())
}

/// Views the other side's waker as a Rust one. A null pointer gives a waker that does nothing.
///
/// # Safety
/// The result must not outlive `waker`, and its clones must not outlive the code of the waker's maker.
#[inline]
pub unsafe fn view(waker: *const AbiWaker) -> ManuallyDrop<Waker> {
    if waker.is_null() {
        return ManuallyDrop::new(Waker::noop().clone());
    }
    // SAFETY: `FOREIGN` forwards to the functions of the waker, for which the caller vouches.
    ManuallyDrop::new(unsafe { Waker::new(waker.cast(), &FOREIGN) })
}

unsafe extern "C" fn clone_wrapped(waker: *const AbiWaker) -> *const AbiWaker {
    // SAFETY: only a `Wrapped` carries this function.
    let waker = unsafe { &(*waker.cast::<Wrapped>()).waker };
    Box::into_raw(Box::new(Wrapped { header: HEADER, waker: waker.clone() })).cast()
}

unsafe extern "C" fn wake_wrapped(waker: *const AbiWaker) {
    // SAFETY: only a `Wrapped` carries this function.
    let waker = unsafe { &(*waker.cast::<Wrapped>()).waker };
    let _ = catch_unwind(AssertUnwindSafe(|| waker.wake_by_ref()));
}

unsafe extern "C" fn drop_wrapped(waker: *const AbiWaker) {
    // SAFETY: only clones are dropped, and `clone_wrapped` boxed them.
    let wrapped = unsafe { Box::from_raw(waker.cast::<Wrapped>().cast_mut()) };
    let _ = catch_unwind(AssertUnwindSafe(|| drop(ManuallyDrop::into_inner(wrapped.waker))));
}

static FOREIGN: RawWakerVTable = RawWakerVTable::new(clone_foreign, consume_foreign, wake_foreign, drop_foreign);

unsafe fn clone_foreign(waker: *const ()) -> RawWaker {
    let waker = waker.cast::<AbiWaker>();
    // SAFETY: wakers with this vtable point to a live ABI waker.
    RawWaker::new(unsafe { ((*waker).clone)(waker) }.cast(), &FOREIGN)
}

unsafe fn wake_foreign(waker: *const ()) {
    let waker = waker.cast::<AbiWaker>();
    // SAFETY: wakers with this vtable point to a live ABI waker.
    unsafe { ((*waker).wake)(waker) }
}

unsafe fn drop_foreign(waker: *const ()) {
    let waker = waker.cast::<AbiWaker>();
    // SAFETY: a view is never dropped, so this is an owned clone.
    unsafe { ((*waker).drop)(waker) }
}

unsafe fn consume_foreign(waker: *const ()) {
    // SAFETY: a view cannot be consumed, so this is an owned clone.
    unsafe {
        wake_foreign(waker);
        drop_foreign(waker);
    }
}
