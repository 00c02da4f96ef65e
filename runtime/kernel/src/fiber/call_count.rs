//! Counts what is running in a fiber, and lets more in without a lock while it is open.
//!
//! One who enters counts first and looks at `open` after, and one who closes does the reverse, so one sees the other.

use super::{AtomicBool, AtomicUsize};
use std::sync::atomic::Ordering::SeqCst;

/// What a lease is for.
#[derive(Clone, Copy)]
pub(crate) enum LeaseKind {
    Call,
    /// It does not delay a disposal, which is what ends a task.
    TaskStep,
    /// Another plugin holds its entries. That delays a disposal, but no pause.
    Reading,
}

#[derive(Default)]
pub(crate) struct CallCount {
    /// Leases may be taken without the kernel's lock, and nobody waits for them to end.
    open: AtomicBool,
    inside: [AtomicUsize; 3],
}

impl CallCount {
    pub fn set_open(&self, open: bool) {
        self.open.store(open, SeqCst);
    }

    pub fn is_open(&self) -> bool {
        self.open.load(SeqCst)
    }

    pub fn count(&self, kind: LeaseKind) -> usize {
        self.inside[kind as usize].load(SeqCst)
    }

    /// Counts a lease, and says whether it may go on without the lock's leave. Either way it has to [`leave`](Self::leave).
    pub fn enter(&self, kind: LeaseKind) -> bool {
        self.inside[kind as usize].fetch_add(1, SeqCst);
        self.is_open()
    }

    /// Says whether someone may be waiting to hear of it.
    pub fn leave(&self, kind: LeaseKind) -> bool {
        self.inside[kind as usize].fetch_sub(1, SeqCst) == 1 && !self.is_open()
    }
}
