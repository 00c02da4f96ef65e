//! Fibers, and the leases that count what is running in them.

mod call_count;

use crate::Manifest;
use crate::state::Shared;
use call_count::CallCount;
pub(crate) use call_count::LeaseKind;
use event_listener::Event;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// Where a fiber is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum FiberState {
    /// It waits for a service.
    Pending,
    /// Its `apply` is running.
    Loading,
    /// It has applied.
    Active,
    /// It takes no new calls, and is disposed once the running ones end.
    Unloading,
    /// All that it registered is gone.
    Disposed,
    /// It could not start.
    Failed,
}

impl fmt::Display for FiberState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

/// One attempt to run a plugin. It does not keep the plugin's code, so it is safe to hold for any time.
pub struct Fiber {
    pub(crate) uid: u64,
    pub(crate) id: Arc<str>,
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) shared: Arc<Shared>,
    pub(crate) call_count: CallCount,
    /// A swap is waiting for its leases to end, or has seen them end.
    pub(crate) paused: AtomicBool,
    /// A swap that paused it has gone past the point of no return, and does not wait for the readers of its entries.
    pub(crate) superseded: AtomicBool,
    /// How many of its calls are [`Suspended`].
    suspended: AtomicUsize,
    /// Notified when it falls idle while not open, and when it is disposed or lets go of a provider.
    pub(crate) changed: Arc<Event>,
}

impl Fiber {
    pub(crate) fn new(uid: u64, id: Arc<str>, manifest: Arc<Manifest>, shared: Arc<Shared>) -> Arc<Self> {
        let (call_count, paused, superseded, suspended, changed) = Default::default();
        Arc::new(Self { uid, id, manifest, shared, call_count, paused, superseded, suspended, changed })
    }

    /// Its row's id. A child's is its parent's, then `/name#n`; the host's own is empty.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether a swap is waiting for its calls to end.
    pub fn is_paused(&self) -> bool {
        self.paused.load(SeqCst)
    }

    /// Whether all that it registered is gone.
    pub fn is_disposed(&self) -> bool {
        self.shared.lock().fibers.get(&self.uid).is_none_or(|record| record.state == FiberState::Disposed)
    }

    pub(crate) fn is_superseded(&self) -> bool {
        self.superseded.load(SeqCst)
    }

    pub(crate) fn has_suspended_calls(&self) -> bool {
        self.suspended.load(SeqCst) > 0
    }

    pub(crate) fn is_open(&self) -> bool {
        self.call_count.is_open()
    }

    /// What its disposal waits for.
    pub(crate) fn calls(&self) -> usize {
        let readings = if self.is_superseded() { 0 } else { self.call_count.count(LeaseKind::Reading) };
        self.call_count.count(LeaseKind::Call) + readings
    }

    /// Whether a pause has nothing to wait for.
    pub(crate) fn is_idle(&self) -> bool {
        self.call_count.count(LeaseKind::Call) == 0 && self.call_count.count(LeaseKind::TaskStep) == 0
    }

    /// For one who holds the kernel's lock.
    pub(crate) fn lease(self: &Arc<Self>, kind: LeaseKind) -> Lease {
        self.call_count.enter(kind);
        Lease { fiber: self.clone(), kind }
    }

    pub(crate) fn lease_if_open(self: &Arc<Self>, kind: LeaseKind) -> Option<Lease> {
        // A fiber that is known to be closed is not made to look busy.
        let (is_admitted, lease) =
            self.is_open().then(|| (self.call_count.enter(kind), Lease { fiber: self.clone(), kind }))?;
        is_admitted.then_some(lease)
    }
}

impl fmt::Display for Fiber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.id.is_empty() { f.write_str("the host") } else { write!(f, "`{}`", self.id) }
    }
}

/// Something running in a fiber. The fiber is neither disposed nor frozen before its leases are dropped.
pub struct Lease {
    fiber: Arc<Fiber>,
    kind: LeaseKind,
}

impl Lease {
    /// The fiber that it keeps.
    pub fn fiber(&self) -> &Arc<Fiber> {
        &self.fiber
    }

    /// Says that no thread is inside this call or waiting for it.
    pub fn suspend(&self) -> Suspended {
        let is_first = self.fiber.suspended.fetch_add(1, SeqCst) == 0;
        if is_first && self.fiber.is_paused() {
            self.fiber.shared.lock().release_held();
        }
        Suspended(self.fiber.clone())
    }
}

/// A call that goes on only when its caller polls it. While a swap waits for one, it blocks no thread: any thread may be
/// the one that has to poll.
pub struct Suspended(Arc<Fiber>);

impl Drop for Suspended {
    fn drop(&mut self) {
        self.0.suspended.fetch_sub(1, SeqCst);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.fiber.call_count.leave(self.kind) {
            self.fiber.changed.notify(usize::MAX);
        }
    }
}

/// Hands out numbers that no other fiber or effect in the process has.
pub(crate) fn next_uid() -> u64 {
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}
