//! One mapping of a plugin, and how it is made to let go of its ports and locks once its instances have stopped.
//!
//! Disposal frees what an instance registered. What is in a static, a raw tokio task or a thread goes only with the
//! library, so a library that still holds something is unloaded before the next instance starts.

use super::LibraryPlugin;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};
use tenon_bridge::Usage;
use tenon_kernel::Fiber;
use tenon_loader::{Footprint, Holding};

/// For what is closed on another thread, as a pool's connections are.
const CLOSING_TIME: Duration = Duration::from_millis(20);
/// For the library's tasks and threads to end.
const UNLOADING_TIME: Duration = Duration::from_millis(500);
const LOOK_INTERVAL: Duration = Duration::from_micros(200);

pub(super) struct Occupant {
    pub name: String,
    pub build: String,
    pub usage: Usage,
    pub footprint: Arc<Footprint>,
    owner: OnceLock<Weak<LibraryPlugin>>,
    /// None until it is first applied.
    instances: Mutex<Option<Vec<Weak<Fiber>>>>,
    has_failed: AtomicBool,
    /// All has been done that can be.
    is_evicted: AtomicBool,
}

impl Occupant {
    pub fn new(name: String, build: String, usage: Usage, footprint: Arc<Footprint>) -> Self {
        let (owner, instances, has_failed, is_evicted) = Default::default();
        Self { name, build, usage, footprint, owner, instances, has_failed, is_evicted }
    }

    pub fn belong_to(&self, owner: Weak<LibraryPlugin>) {
        self.owner.get_or_init(|| owner);
    }

    pub fn begin(&self, fiber: &Arc<Fiber>) {
        let mut instances = self.instances.lock();
        let instances = instances.get_or_insert_default();
        if instances.len() == instances.capacity() {
            instances.retain(|instance| instance.strong_count() > 0);
            instances.reserve(instances.len());
        }
        instances.push(Arc::downgrade(fiber));
        self.has_failed.store(false, SeqCst);
    }

    pub fn note_failure(&self) {
        self.has_failed.store(true, SeqCst);
    }

    /// Whether it can still be in anyone's way.
    pub fn matters(&self) -> bool {
        self.usage.is_in_use() || !(self.is_evicted.load(SeqCst) || self.footprint.holdings().is_empty())
    }

    fn has_stopped(&self) -> bool {
        let is_running = |fiber: &Weak<Fiber>| fiber.upgrade().is_some_and(|fiber| !fiber.is_disposed());
        self.instances.lock().as_ref().is_some_and(|instances| !instances.iter().rev().any(is_running))
    }

    /// Blocks until `next`, a build of the same plugin, can have what this one's stopped instances held.
    pub fn make_way_for(&self, next: &LibraryPlugin) {
        let is_clear = || self.footprint.holdings().is_empty();
        if self.is_evicted.load(SeqCst) || !self.has_stopped() || wait_until(CLOSING_TIME, is_clear) {
            return;
        }
        let holds_address = || self.footprint.holdings().iter().any(|held| matches!(held, Holding::Address(_)));
        let owner = self.owner.get().and_then(Weak::upgrade);
        // Its next instance may well be meant to find its database in a static.
        let is_same_library = owner.as_deref().is_some_and(|owner| std::ptr::eq(owner, next));
        if is_same_library && !holds_address() && !self.has_failed.load(SeqCst) {
            return;
        }
        self.is_evicted.store(true, SeqCst);
        owner.inspect(|owner| owner.give_up(self));
        wait_until(UNLOADING_TIME, || is_clear() || self.footprint.is_settled());

        if let Some(holding) = self.footprint.holdings().first() {
            let (name, build) = (&self.name, &self.build);
            tracing::warn!(
                target: "tenon",
                "build {build} of {name} has stopped, and still holds {holding}. Keep that in something that `apply` \
                 registers, and end its threads in a disposer"
            );
        }
        if holds_address() {
            self.footprint.take_back_addresses();
            // A thread that was blocked on the socket has to wake before the address is free.
            std::thread::sleep(CLOSING_TIME);
        }
    }
}

fn wait_until(patience: Duration, is_done: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + patience;
    while !is_done() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(LOOK_INTERVAL);
    }
    true
}
