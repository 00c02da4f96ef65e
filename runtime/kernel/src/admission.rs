//! Who may enter a fiber while it is being paused or retired.

use crate::collection::Key;
use crate::fiber::LeaseKind;
use crate::state::{State, Visibility};
use crate::{Fault, Fiber, Lease, Nesting};
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Open,
    /// New calls wait. What the running calls may depend on still enters: nested calls, callbacks, streams, tasks.
    Draining,
    /// Nothing runs and nothing enters.
    Frozen,
    /// Its last call has ended; only its disposers and tasks run.
    Closed,
}

/// The fibers that the running swap has paused, and the collections whose callers wait for it.
#[derive(Default)]
pub(crate) struct Pause {
    pub fibers: Vec<u64>,
    pub keys: HashSet<Key>,
    pub frozen: bool,
    pub began: Option<Instant>,
}

/// What enters a fiber other than through a collection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// A call on one of its handles.
    Callback,
    /// One step of one of its tasks.
    Task,
    /// One firing of one of its timers.
    Timer,
}

impl Fiber {
    /// Asks to run `work` in this fiber. When it is held, `waker` is woken after the swap.
    pub fn admit(self: &Arc<Self>, work: Work, waker: &Waker) -> Poll<Result<Lease, Fault>> {
        let kind = if work == Work::Task { LeaseKind::TaskStep } else { LeaseKind::Call };
        if let Some(lease) = self.lease_if_open(kind) {
            return Poll::Ready(Ok(lease));
        }
        let waker = waker.clone();
        let mut state = self.shared.lock();
        if self.is_idle() {
            state.try_freeze();
        }
        let Some(record) = state.fibers.get(&self.uid) else { return Poll::Ready(Err(Fault::disposed(self))) };
        let over = record.sealed || record.admission == Admission::Closed;
        let (refused, held) = match work {
            Work::Callback => (over, record.admission == Admission::Frozen),
            Work::Task => (record.sealed, record.admission == Admission::Frozen),
            Work::Timer => (
                over || record.visibility == Visibility::Gone || record.retire_started,
                record.admission != Admission::Open || record.visibility == Visibility::Staged,
            ),
        };
        if refused {
            Poll::Ready(Err(Fault::disposed(self)))
        } else if held {
            state.held.push(waker);
            Poll::Pending
        } else {
            Poll::Ready(Ok(self.lease(kind)))
        }
    }
}

impl State {
    /// Freezes the paused fibers if all are idle. Everyone who is about to enter one tries this first, so that a
    /// busy task cannot hide each idle moment from the swap.
    pub fn try_freeze(&mut self) -> bool {
        let paused = || self.pause.fibers.iter().filter_map(|uid| self.fibers.get(uid));
        if !self.pause.frozen && !self.pause.fibers.is_empty() && paused().all(|record| record.fiber.is_idle()) {
            self.pause.frozen = true;
            self.move_paused(Admission::Draining, Admission::Frozen);
        }
        self.pause.frozen
    }

    /// Whether a new call may enter a fiber that is being drained.
    pub fn lets_into_drain(&self, nesting: Nesting) -> bool {
        let mut paused = self.pause.fibers.iter().filter_map(|uid| self.fibers.get(uid));
        match nesting {
            Nesting::Outside => false,
            Nesting::Blocking => paused.any(|record| record.fiber.has_suspended_calls()),
            Nesting::Awaited => true,
        }
    }

    /// Sends the callbacks in a paused fiber's entries to its successor from now on.
    pub fn supersede(&mut self, uid: u64) {
        let Some(record) = self.fibers.get(&uid) else { return };
        record.fiber.superseded.store(true, SeqCst);
        let changed = record.fiber.changed.clone();
        self.notify_later(&changed);
    }

    pub fn move_paused(&mut self, from: Admission, to: Admission) {
        for uid in &self.pause.fibers {
            if let Some(record) = self.fibers.get_mut(uid).filter(|record| record.admission == from) {
                record.admission = to;
                record.sync_flags();
            }
        }
    }

    /// Ends the pause, if there is one, and lets everyone who was held try again. Says how long it lasted.
    pub fn resume(&mut self) -> Duration {
        let lasted = self.pause.began.map_or(Duration::ZERO, |began| began.elapsed());
        self.move_paused(Admission::Draining, Admission::Open);
        self.move_paused(Admission::Frozen, Admission::Open);
        // What the swap itself has read there was staged, and must not pass for current after a rollback.
        std::mem::take(&mut self.pause).keys.iter().for_each(|key| self.publish(key));
        self.release_held();
        lasted
    }
}
