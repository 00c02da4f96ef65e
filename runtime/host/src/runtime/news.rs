//! What a runtime last made known. It is kept apart from the reconciler, so that a status never waits for a swap.

use crate::mapper::Mapper;
use crate::reconcile::Overview;
use crate::{Event, Recent, Status};
use parking_lot::Mutex;
use std::collections::{HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use tenon_kernel::Kernel;

/// How many events a status remembers.
const RECENT: usize = 32;

pub(super) struct News {
    latest: Mutex<Latest>,
    on_change: Option<Box<dyn Fn() + Send + Sync>>,
}

#[derive(Default)]
struct Latest {
    overview: Overview,
    recent: VecDeque<Recent>,
    subscribers: Vec<mpsc::Sender<Event>>,
}

impl News {
    pub fn new(on_change: Option<Box<dyn Fn() + Send + Sync>>) -> Self {
        Self { latest: Mutex::default(), on_change }
    }

    pub fn subscribe(&self) -> mpsc::Receiver<Event> {
        let (sender, receiver) = mpsc::channel();
        self.latest.lock().subscribers.push(sender);
        receiver
    }

    pub fn status(&self, kernel: &Kernel, mapper: &Mapper) -> Status {
        let latest = self.latest.lock();
        Status::gather(kernel, mapper, &latest.overview, latest.recent.iter().cloned().collect())
    }

    pub fn asset(&self, plugin: &str, name: &str) -> Option<Vec<u8>> {
        let latest = self.latest.lock();
        latest.overview.running.values().find_map(|row| row.code.asset(plugin, name)).map(<[u8]>::to_vec)
    }

    /// Without an `overview`, the last one still holds.
    pub fn publish(&self, overview: Option<Overview>, events: &[Event]) {
        events.iter().for_each(log);
        let mut latest = self.latest.lock();
        if let Some(overview) = overview {
            let known = HashSet::<&String>::from_iter(&latest.overview.warnings);
            for warning in overview.warnings.iter().filter(|warning| !known.contains(warning)) {
                tracing::warn!(target: "tenon", "{}", warning.trim_start_matches("warning: "));
            }
            latest.overview = overview;
        }
        latest.subscribers.retain(|subscriber| events.iter().all(|event| subscriber.send(event.clone()).is_ok()));
        latest.recent.extend(events.iter().map(Recent::now));
        let excess = latest.recent.len().saturating_sub(RECENT);
        latest.recent.drain(..excess);
        drop(latest);
        // A panic would end the watcher's or the clerk's thread, and no later change would take effect.
        if self.on_change.as_ref().is_some_and(|notify| catch_unwind(AssertUnwindSafe(notify)).is_err()) {
            tracing::error!(target: "tenon", "the application's `on_status_change` has panicked");
        }
    }
}

fn log(event: &Event) {
    match event {
        Event::Changed(summary) => tracing::info!(target: "tenon", "{summary}"),
        Event::Failed(problem) => tracing::error!(target: "tenon", "{}", problem.text.trim_start_matches("error: ")),
    }
}
