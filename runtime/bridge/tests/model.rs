//! The lock-free code that a call passes through, under every interleaving that loom finds.
#![allow(unsafe_code, dead_code)]

#[path = "../src/hazard/cached.rs"]
mod cached;

use cached::Cached;
use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{Ordering, fence};
use loom::thread;

fn unlikely() {}

/// loom takes a `SeqCst` access for an `AcqRel` one, but models a `SeqCst` fence, which is what such a store ends in.
struct AtomicPtr<T>(loom::sync::atomic::AtomicPtr<T>);

impl<T> AtomicPtr<T> {
    fn new(pointer: *mut T) -> Self {
        Self(loom::sync::atomic::AtomicPtr::new(pointer))
    }

    fn load(&self, order: Ordering) -> *mut T {
        self.0.load(order)
    }

    fn store(&self, pointer: *mut T, order: Ordering) {
        self.0.store(pointer, order);
        (order == Ordering::SeqCst).then(|| fence(order));
    }

    fn swap(&self, pointer: *mut T, order: Ordering) -> *mut T {
        let old = self.0.swap(pointer, order);
        (order == Ordering::SeqCst).then(|| fence(order));
        old
    }
}

/// Whether a build is still mapped. loom fails on any access that is not ordered with its unmapping.
type Build = UnsafeCell<bool>;

fn swap_under_callers(callers: usize, refills: bool) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let cached = Arc::new(Cached::new());
        let slots = Arc::new(Vec::from_iter((0..callers).map(|_| AtomicPtr::<Build>::new(std::ptr::null_mut()))));
        cached.fill(|| Build::new(true));
        let threads = Vec::from_iter((0..callers).map(|own| {
            let (cached, slots) = (cached.clone(), slots.clone());
            thread::spawn(move || {
                // SAFETY: loom checks the access.
                let is_mapped = |build: cached::Guard<'_, Build>| build.with(|mapped| unsafe { *mapped });
                assert_ne!(cached.protect_in(|| Some(&slots[own])).map(is_mapped), Some(false));
            })
        }));
        let old = cached.unshare().unwrap();
        if refills {
            cached.fill(|| Build::new(true));
        }
        // Its memory is kept, so that a late reader finds `false`.
        // SAFETY: loom checks the access.
        let freed = old.try_free(slots.iter()).inspect(|build| build.with_mut(|mapped| unsafe { *mapped = false }));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(freed.or_else(|old| old.try_free(slots.iter())).is_ok(), "a slot was left filled");
    });
}

#[test]
fn a_build_is_never_freed_under_a_caller() {
    swap_under_callers(2, false);
}

#[test]
fn a_caller_meets_the_old_build_or_a_whole_new_one() {
    swap_under_callers(1, true);
}
