//! The one thread that closes libraries.

use crate::map::{Open, Remains};
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long a library may stay busy before the user is told.
const OVERDUE: Duration = Duration::from_secs(2);
/// How long a loader that is dropped waits for libraries to become ready.
const PARTING_WAIT: Duration = Duration::from_millis(250);

/// Whether a library may be closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// The caller has nothing that points into it any more.
    Now,
    /// Likewise, and the library has vouched that it leaves no thread or handler behind.
    Released,
    /// Ask again later, for this reason.
    NotYet(String),
    /// It stays mapped, for this reason.
    Never(String),
}

/// A library that was to be unloaded and is still mapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lingering {
    /// As given to [`Loader::unload`](crate::Loader::unload).
    pub label: String,
    /// Why it is still mapped.
    pub reason: String,
}

type Ready = Box<dyn FnMut() -> Readiness + Send>;

struct Job {
    id: u64,
    open: ManuallyDrop<Open>,
    ready: Ready,
    due: Instant,
    pause: Duration,
    /// When it will have waited so long that it may never become ready. None once that has been dealt with.
    overdue_at: Option<Instant>,
}

#[derive(Default)]
struct State {
    next_id: u64,
    jobs: Vec<Job>,
    /// The jobs above, and the one that the thread is working on.
    unfinished: usize,
    lingering: BTreeMap<u64, Lingering>,
    thread: Option<JoinHandle<()>>,
    abandoned: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    work: Condvar,
    idle: Condvar,
    on_closed: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

#[derive(Default)]
pub(crate) struct Unloader(Arc<Shared>);

impl Unloader {
    pub fn queue(&self, open: ManuallyDrop<Open>, label: String, ready: Ready) {
        let mut state = self.0.state.lock();
        let mut reason = "it is about to be unloaded".to_owned();
        if state.thread.is_none() {
            let shared = self.0.clone();
            match thread::Builder::new().name("tenon-unload".into()).spawn(move || shared.run()) {
                Ok(thread) => state.thread = Some(thread),
                Err(error) => reason = format!("the thread that unloads could not be started: {error}"),
            }
        }
        let id = state.next_id;
        state.next_id += 1;
        state.unfinished += 1;
        state.lingering.insert(id, Lingering { label, reason });
        let now = Instant::now();
        state.jobs.push(Job { id, open, ready, due: now, pause: FIRST_PAUSE, overdue_at: Some(now + OVERDUE) });
        self.0.work.notify_one();
    }

    pub fn on_closed(&self, notify: Box<dyn Fn() + Send + Sync>) {
        self.0.on_closed.get_or_init(|| notify);
    }

    pub fn lingering(&self) -> Vec<Lingering> {
        self.0.state.lock().lingering.values().cloned().collect()
    }

    pub fn wait_idle(&self, timeout: Duration) -> bool {
        let mut state = self.0.state.lock();
        // The caller expects them to be ready soon, however long they have not been.
        for job in &mut state.jobs {
            (job.due, job.pause) = (Instant::now(), FIRST_PAUSE);
            self.0.work.notify_one();
        }
        self.0.idle.wait_while_for(&mut state, |state| state.unfinished > 0, timeout);
        state.unfinished == 0
    }
}

impl Drop for Unloader {
    fn drop(&mut self) {
        let Some(thread) = self.0.state.lock().thread.take() else { return };
        // A `ready` function may have held the last reference to the loader.
        let idle = thread.thread().id() != thread::current().id() && self.wait_idle(PARTING_WAIT);
        self.0.state.lock().abandoned = true;
        self.0.work.notify_one();
        if idle {
            let _ = thread.join();
        }
    }
}

enum Outcome {
    Waiting(Job, String),
    Kept(String),
    Closed(Remains),
}

impl Shared {
    fn run(&self) {
        let mut pinned: Vec<(u64, Remains)> = Vec::new();
        let mut warned_of = BTreeSet::new();
        while let Some(job) = self.next_job() {
            let id = job.id;
            match job.attempt() {
                Outcome::Waiting(mut job, reason) => {
                    if job.overdue_at.take_if(|at| *at <= Instant::now()).is_some() {
                        job.open.footprint.give_back_memory();
                        if warned_of.insert(job.open.name.clone()) {
                            warn_of_busy_build(&job.open.name, &reason);
                        }
                    }
                    self.explain(id, Some(reason)).jobs.push(job);
                    continue;
                }
                Outcome::Kept(reason) => drop(self.explain(id, Some(reason))),
                Outcome::Closed(remains) => {
                    // Closing any library is also when glibc lets go of those whose pins have gone.
                    pinned.push((id, remains));
                    pinned.retain(|(id, remains)| {
                        let pin = remains.pin();
                        drop(self.explain(*id, pin.map(String::from)));
                        if pin.is_none() {
                            remains.recycle();
                        }
                        pin.is_some()
                    });
                    self.on_closed.get().inspect(|notify| notify());
                }
            }
            self.state.lock().unfinished -= 1;
            self.idle.notify_all();
        }
        // What is still mapped keeps its helpers and its file in memory.
        pinned.into_iter().for_each(std::mem::forget);
    }

    fn next_job(&self) -> Option<Job> {
        let mut state = self.state.lock();
        loop {
            match state.jobs.iter().enumerate().map(|(index, job)| (job.due, index)).min() {
                Some((due, index)) if due <= Instant::now() => return Some(state.jobs.swap_remove(index)),
                Some((due, _)) => _ = self.work.wait_until(&mut state, due),
                None if state.abandoned => return None,
                None => self.work.wait(&mut state),
            }
        }
    }

    /// Notes why a library is still mapped, or that it no longer is.
    fn explain(&self, id: u64, reason: Option<String>) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        match (reason, state.lingering.get_mut(&id)) {
            (Some(reason), Some(lingering)) => lingering.reason = reason,
            _ => _ = state.lingering.remove(&id),
        }
        state
    }
}

fn warn_of_busy_build(plugin: &str, reason: &str) {
    tracing::warn!(
        target: "tenon",
        "an old build of {plugin} stays mapped: {reason}. Until that ends, each swap leaves a mapping with its threads, \
         descriptors and heap. Keep threads in something that `apply` registers; in place of rayon's global pool, use \
         `ThreadPoolBuilder::build` and `install`"
    );
}

impl Job {
    fn attempt(mut self) -> Outcome {
        let panicked = || "the check whether it can be unloaded panicked".to_owned();
        let footprint = self.open.footprint.clone();
        let (anchor, is_idle) = match catch_unwind(AssertUnwindSafe(&mut self.ready)) {
            Ok(Readiness::NotYet(reason)) => {
                (self.due, self.pause) = (Instant::now() + self.pause, LONGEST_PAUSE.min(self.pause * 2));
                return Outcome::Waiting(self, reason);
            }
            Ok(Readiness::Now) => (footprint.anchor(false), footprint.is_idle()),
            Ok(Readiness::Released) => (footprint.anchor(true), true),
            Ok(Readiness::Never(reason)) => (Some(reason), false),
            Err(_) => (Some(panicked()), false),
        };
        let Self { open, ready, .. } = self;
        if let Some(reason) = anchor {
            // A library that stays may go on running, and using what `ready` owns.
            std::mem::forget(ready);
            footprint.settle_mapped(is_idle);
            return Outcome::Kept(reason);
        }
        let remains = ManuallyDrop::into_inner(open).close();
        // Its finalisers have just run, and may have used what `ready` owns.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(ready)));
        Outcome::Closed(remains)
    }
}
