//! The lock-free way into a fiber, under every interleaving that loom finds.
#![allow(dead_code)]

#[path = "../src/fiber/call_count.rs"]
mod call_count;

use call_count::{CallCount, LeaseKind};
use loom::sync::atomic::{self, Ordering, fence};
use loom::sync::{Arc, Notify};
use loom::thread;

// loom takes a `SeqCst` access for an `AcqRel` one, but models a `SeqCst` fence, which is what such a write ends in.
fn fenced<T>(written: T, order: Ordering) -> T {
    (order == Ordering::SeqCst).then(|| fence(order));
    written
}

#[derive(Default)]
struct AtomicBool(atomic::AtomicBool);

impl AtomicBool {
    fn load(&self, order: Ordering) -> bool {
        self.0.load(order)
    }

    fn store(&self, value: bool, order: Ordering) {
        self.0.store(value, order);
        fenced((), order);
    }
}

#[derive(Default)]
struct AtomicUsize(atomic::AtomicUsize);

impl AtomicUsize {
    fn load(&self, order: Ordering) -> usize {
        self.0.load(order)
    }

    fn fetch_add(&self, amount: usize, order: Ordering) -> usize {
        fenced(self.0.fetch_add(amount, order), order)
    }

    fn fetch_sub(&self, amount: usize, order: Ordering) -> usize {
        fenced(self.0.fetch_sub(amount, order), order)
    }
}

/// loom fails a model in which the closer is never woken.
fn close_under(kinds: [LeaseKind; 2]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let fiber = Arc::new((CallCount::default(), Notify::new(), atomic::AtomicUsize::new(0)));
        let (call_count, changed, state) = &*fiber;
        call_count.set_open(true);
        let visitors = kinds.map(|kind| {
            let fiber = fiber.clone();
            thread::spawn(move || {
                let (call_count, changed, state) = &*fiber;
                call_count.enter(kind).then(|| state.fetch_add(1, Ordering::Relaxed));
                call_count.leave(kind).then(|| changed.notify());
            })
        });
        call_count.set_open(false);
        while call_count.count(LeaseKind::Call) > 0 || call_count.count(LeaseKind::TaskStep) > 0 {
            changed.wait();
        }
        let copy = state.load(Ordering::Relaxed);
        visitors.into_iter().for_each(|visitor| visitor.join().unwrap());
        assert_eq!(copy, state.load(Ordering::Relaxed), "an update came after the state was copied");
    });
}

#[test]
fn a_closed_fiber_that_was_seen_idle_stays_untouched_and_its_closer_is_woken() {
    close_under([LeaseKind::Call, LeaseKind::Call]);
    close_under([LeaseKind::Call, LeaseKind::TaskStep]);
}
