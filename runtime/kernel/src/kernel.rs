//! The kernel as its host sees it.

use crate::effect::{self, Node, Runner};
use crate::executor::{Executor, wait_for};
use crate::state::{Record, Shared, State, Visibility};
use crate::swap::Reply;
use crate::{Batch, Change, Circumstances, Context, Fiber, FiberState, FiberStatus, Report};
use async_task::Task;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long plugins get.
#[derive(Clone, Copy, Debug)]
pub struct Deadlines {
    /// For `apply`, and for checking a config. 10 seconds by default.
    pub apply: Duration,
    /// For each disposer, and for copying state. 5 seconds by default.
    pub dispose: Duration,
    /// For running calls to end, before a swap that has to pause them gives up. 1 second by default.
    pub drain: Duration,
}

impl Deadlines {
    /// What any longer wait counts as, so that it can be added to a time.
    pub const LONGEST: Duration = Duration::from_secs(1 << 30);

    fn bounded(self) -> Self {
        let [apply, dispose, drain] = [self.apply, self.dispose, self.drain].map(|limit| limit.min(Self::LONGEST));
        Self { apply, dispose, drain }
    }
}

impl Default for Deadlines {
    fn default() -> Self {
        Self { apply: Duration::from_secs(10), dispose: Duration::from_secs(5), drain: Duration::from_secs(1) }
    }
}

/// Something that happened without the host asking. It is delivered on the swap's thread, which must not be blocked.
pub enum Notice {
    /// Plugins started or stopped because a service or a child came or went.
    Changed(Report),
    /// The fibers that made a change [`Deferred`](crate::Verdict::Deferred) have fallen idle.
    Idle,
}

/// A tree of fibers. Dropping it stops its threads and disposes nothing; call [`clear`](Self::clear) first.
pub struct Kernel {
    root: Context,
    _driver: Task<()>,
}

impl Kernel {
    /// Starts an empty kernel.
    pub fn start(deadlines: Deadlines, observer: impl Fn(Notice) + Send + Sync + 'static) -> std::io::Result<Self> {
        let (state, inbox_changed, settled) = Default::default();
        let (executor, observer, deadlines) = (Executor::start()?, Box::new(observer), deadlines.bounded());
        let shared = Arc::new(Shared { state, executor, deadlines, observer, inbox_changed, settled });
        let fiber = Fiber::new(crate::fiber::next_uid(), Arc::default(), Arc::default(), shared.clone());
        let record = Record::new(fiber.clone(), None, FiberState::Active, Visibility::Live);
        record.sync_flags();
        let mut state = shared.lock();
        state.fibers.insert(fiber.uid, record);
        state.effects.insert(fiber.uid, Node::root(fiber.clone()));
        drop(state);
        let driver = shared.executor.spawn(crate::swap::drive(shared.clone()));
        Ok(Self { root: Context::new(fiber, Arc::default(), Arc::default()), _driver: driver })
    }

    /// The host's own context, which may provide, intercept and use anything.
    pub fn root(&self) -> &Context {
        &self.root
    }

    /// Makes the changes after all earlier ones, and waits for that, though not for old fibers to be disposed.
    pub fn apply(&self, batch: Batch) -> Report {
        let reply = Arc::<Reply>::default();
        let done = reply.done.listen();
        self.root.shared().submit(batch, reply.clone());
        wait_for(None, done);
        std::mem::take(&mut reply.report.lock())
    }

    /// Waits until no change is under way and every old fiber is disposed, and says whether that came in time.
    pub fn settle(&self, timeout: Duration) -> bool {
        let shared = self.root.shared();
        let is_settled = |state: &State| state.inbox.is_quiet() && state.all_retired();
        let settled = shared.wait(&shared.settled, |state| is_settled(state).then_some(()));
        wait_for(Instant::now().checked_add(timeout), settled).is_some()
    }

    /// Disposes every plugin, consumers first, and then what the host registered. Calls get `patience` to end.
    pub fn clear(&self, patience: Duration) {
        let shared = self.root.shared();
        let changes = shared.lock().rows.keys().cloned().map(Change::Remove).collect();
        self.apply(Batch { changes, atomic: false });
        let own = shared.executor.spawn({
            let (shared, root) = (shared.clone(), self.root.fiber.uid);
            async move {
                shared.wait(&shared.settled, |state| state.all_retired().then_some(())).await;
                effect::dispose_members(&shared, root, Runner::Worker).await;
            }
        });
        let mut own = std::pin::pin!(own);
        if wait_for(Instant::now().checked_add(patience), &mut own).is_none() {
            let mut state = shared.lock();
            state.impatient = true;
            let events: Vec<_> = state.fibers.values().map(|record| record.fiber.changed.clone()).collect();
            events.iter().for_each(|event| state.notify_later(event));
            drop(state);
            wait_for(None, own);
            shared.lock().impatient = false;
        }
    }

    /// A number that changes when some of these circumstances do.
    pub fn fingerprint(&self, circumstances: &Circumstances) -> u64 {
        self.root.shared().lock().fingerprint(circumstances)
    }

    /// Every fiber but the host's, by id; a retiring one comes after its successor.
    pub fn status(&self) -> Vec<FiberStatus> {
        self.root.shared().lock().status()
    }

    /// What the host itself has registered.
    pub fn own_effects(&self) -> Vec<crate::EffectStatus> {
        self.root.shared().lock().effect_tree(self.root.fiber.uid)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let shared = self.root.shared();
        shared.executor.stop();
        // Records point back at the kernel, and later calls through a kept context must find their fiber gone.
        let mut state = shared.lock();
        let keys: Vec<_> = state.collections.keys().cloned().collect();
        keys.iter().for_each(|key| state.invalidate(key));
        state.fibers.values().for_each(|record| record.fiber.call_count.set_open(false));
        state.resume();
        let rest = (
            std::mem::take(&mut state.fibers),
            std::mem::take(&mut state.effects),
            std::mem::take(&mut state.collections),
        );
        let inbox = std::mem::take(&mut state.inbox);
        state.drop_later((rest, inbox));
    }
}
