//! A value behind one pointer, which readers protect by publishing that pointer in a slot of their own.
//!
//! `tests/model.rs` compiles this file against loom's atomics, and tries every interleaving.

use super::AtomicPtr;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

pub(crate) struct Cached<T>(AtomicPtr<T>);

/// Keeps a cached value alive. It stays on its thread.
pub(crate) struct Guard<'a, T> {
    value: NonNull<T>,
    slot: &'a AtomicPtr<T>,
}

/// A value that is no longer cached, but may still be in a slot.
pub(crate) struct Unshared<T>(NonNull<T>);

// SAFETY: this is the value's only owner.
unsafe impl<T: Send> Send for Unshared<T> {}

impl<T> Cached<T> {
    pub fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// `free_slot` gives an empty slot that only this thread fills, and that [`Unshared::try_free`] will be shown.
    #[inline(always)]
    pub fn protect_in<'a>(&'a self, free_slot: impl FnOnce() -> Option<&'a AtomicPtr<T>>) -> Option<Guard<'a, T>> {
        let value = NonNull::new(self.0.load(Relaxed))?;
        let slot = free_slot()?;
        // `unshare` does the reverse in the same total order: either it sees this slot, or this sees its null.
        slot.store(value.as_ptr(), SeqCst);
        let confirmed = self.0.load(SeqCst);
        if confirmed != value.as_ptr() {
            super::unlikely();
            slot.store(ptr::null_mut(), Relaxed);
            return None;
        }
        Some(Guard { value: NonNull::new(confirmed)?, slot })
    }

    /// Only one thread at a time fills or unshares.
    pub fn fill(&self, value: impl FnOnce() -> T) -> bool {
        let empty = self.0.load(Relaxed).is_null();
        if empty {
            self.0.store(Box::into_raw(Box::new(value())), Release);
        }
        empty
    }

    pub fn unshare(&self) -> Option<Unshared<T>> {
        NonNull::new(self.0.swap(ptr::null_mut(), SeqCst)).map(Unshared)
    }
}

impl<T> Drop for Cached<T> {
    fn drop(&mut self) {
        if let Some(value) = NonNull::new(self.0.load(Relaxed)) {
            // SAFETY: `fill` boxed it, and a guard would be borrowing `self`.
            drop(unsafe { Box::from_raw(value.as_ptr()) });
        }
    }
}

impl<T> std::ops::Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: it was still cached after the slot was set, so whoever took it since will see the slot.
        unsafe { self.value.as_ref() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.slot.store(ptr::null_mut(), Release);
    }
}

impl<T> Unshared<T> {
    /// Gives up the value, unless one of all the threads' `slots` holds it.
    pub fn try_free<'a>(self, mut slots: impl Iterator<Item = &'a AtomicPtr<T>>) -> Result<Box<T>, Self>
    where
        T: 'a,
    {
        if slots.any(|slot| slot.load(SeqCst) == self.0.as_ptr()) {
            return Err(self);
        }
        // SAFETY: `fill` boxed it, no slot holds it, and no reader can confirm it any more.
        Ok(unsafe { Box::from_raw(self.0.as_ptr()) })
    }
}
