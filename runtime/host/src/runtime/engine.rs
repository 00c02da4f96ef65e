//! What the application's, the watcher's and the clerk's threads share. Each change goes one way: from whoever has
//! noticed it to the reconciler, whose lock admits one at a time, and from there into the news.

use super::boot::no_start;
use super::errands::Errands;
use super::news::News;
use crate::builder::Options;
use crate::catalog::Trust;
use crate::mapper::Mapper;
use crate::reconcile::{Reconciler, Wrap};
use crate::{BootError, Edit, Event, Problem, Summary};
use parking_lot::Mutex;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};
use tenon_kernel::{Kernel, Notice};
use tenon_loader::{Change, Targets, Watcher};

pub(super) struct Engine {
    pub kernel: Arc<Kernel>,
    pub mapper: Arc<Mapper>,
    pub trust: Trust,
    pub errands: Errands<Self>,
    pub news: News,
    reconciler: Mutex<Reconciler>,
    watching: Mutex<Option<(Watcher, Targets)>>,
    is_polled: bool,
    drain: Duration,
    /// Some build is to be tried again when a library has been closed.
    awaits_room: Arc<AtomicBool>,
    /// Only in manual mode: whether a commit has anything to do.
    due: Option<AtomicBool>,
}

impl Engine {
    pub fn new(mut options: Options, kernel: Kernel, errands: Errands<Self>, wrap: Option<Wrap>) -> Self {
        let (kernel, mapper) = (Arc::new(kernel), Arc::new(Mapper::new(&options)));
        let awaits_room = Arc::<AtomicBool>::default();
        let (is_awaited, clerk) = (awaits_room.clone(), errands.clone());
        mapper.loader.on_closed(move || {
            if is_awaited.swap(false, SeqCst) {
                clerk.send(Self::use_room);
            }
        });
        Self {
            awaits_room,
            is_polled: options.polled,
            trust: options.trust.clone(),
            errands,
            news: News::new(options.on_status_change.take()),
            watching: Mutex::default(),
            drain: options.deadlines.drain,
            due: options.manual.then(AtomicBool::default),
            reconciler: Mutex::new(Reconciler::new(options, kernel.clone(), mapper.clone(), wrap)),
            kernel,
            mapper,
        }
    }

    pub fn boot(self: &Arc<Self>, is_watched: bool) -> Result<(), BootError> {
        let (mut reconciler, began) = (self.reconciler.lock(), Instant::now());
        let events = reconciler.boot(|targets| match is_watched && targets != Targets::default() {
            true => self.start_watching(targets).map_err(no_start),
            false => Ok(tenon_loader::scan(&targets)),
        })?;
        // Rows that are given as text may name the only files that there are.
        if is_watched && self.watching.lock().is_none() && reconciler.targets() != Targets::default() {
            self.start_watching(Targets::default()).map_err(no_start)?;
        }
        self.conclude(&mut reconciler, began, &events);
        Ok(())
    }

    /// Gives the files that are there now.
    fn start_watching(self: &Arc<Self>, targets: Targets) -> io::Result<Vec<PathBuf>> {
        let (this, trust) = (Arc::downgrade(self), self.trust.clone());
        let on_changes =
            move |changes: Vec<Change>| this.upgrade().iter().for_each(|this| this.files_changed(&changes));
        let watcher = if self.is_polled { Watcher::polling(on_changes) } else { Watcher::new(on_changes) };
        let watcher = watcher?.await_signatures(move |library| trust.lacks_signature(library));
        let found = watcher.watch(targets.clone());
        *self.watching.lock() = Some((watcher, targets));
        Ok(found)
    }

    pub fn sources(&self) -> Vec<PathBuf> {
        let watching = self.watching.lock();
        watching.iter().flat_map(|(_, targets)| targets.folders.iter().chain(&targets.files)).cloned().collect()
    }

    fn files_changed(&self, changes: &[Change]) {
        let mut reconciler = self.reconciler.lock();
        reconciler.note(changes);
        self.sync_when_allowed(&mut reconciler);
    }

    /// Takes in what the kernel tells of its own accord.
    pub fn hear(&self, notice: Notice, at: Instant) {
        let mut reconciler = self.reconciler.lock();
        match notice {
            Notice::Idle => self.sync_when_allowed(&mut reconciler),
            Notice::Changed(report) => {
                let events = reconciler.absorb(report, at);
                self.news.publish(Some(reconciler.overview()), &events);
            }
        }
    }

    fn use_room(&self) {
        let mut reconciler = self.reconciler.lock();
        if reconciler.awaits_room() {
            self.sync_when_allowed(&mut reconciler);
        }
    }

    pub fn is_commit_due(&self) -> bool {
        self.due.as_ref().is_some_and(|due| due.load(Relaxed))
    }

    pub fn commit(&self) -> Vec<Event> {
        self.sync(&mut self.reconciler.lock())
    }

    pub fn rescan_after(&self, change: impl FnOnce()) -> Vec<Event> {
        let mut reconciler = self.reconciler.lock();
        change();
        reconciler.note_all();
        self.sync(&mut reconciler)
    }

    fn sync_when_allowed(&self, reconciler: &mut Reconciler) {
        match &self.due {
            Some(due) => due.store(true, Relaxed),
            None => drop(self.sync(reconciler)),
        }
    }

    fn sync(&self, reconciler: &mut Reconciler) -> Vec<Event> {
        self.due.iter().for_each(|due| due.store(false, Relaxed));
        // Set beforehand, since a library may be closed between a refusal and the end of the swap.
        self.awaits_room.store(true, SeqCst);
        let (began, events) = (reconciler.noticed(), reconciler.sync());
        if !reconciler.awaits_room() {
            self.awaits_room.store(false, SeqCst);
        }
        self.conclude(reconciler, began, &events);
        events
    }

    /// Follows the files that the rows now name, which were read after `began`, and tells of the change.
    fn conclude(&self, reconciler: &mut Reconciler, began: Instant, events: &[Event]) {
        let targets = reconciler.targets();
        if let Some((watcher, known)) = self.watching.lock().as_mut() {
            watcher.group(reconciler.groups());
            if *known != targets {
                watcher.watch_since(targets.clone(), began);
                *known = targets;
            }
        }
        self.news.publish(Some(reconciler.overview()), events);
    }

    pub fn edit(&self, edits: Vec<Edit>) -> Result<Summary, Box<Problem>> {
        let (began, mut reconciler) = (Instant::now(), self.reconciler.lock());
        let mounting = reconciler
            .mount(edits, began)
            .inspect_err(|problem| self.news.publish(None, &[Event::Failed(Problem::clone(problem))]))?;
        let overview = mounting.aftermath.is_some().then(|| reconciler.overview());
        let mut events = mounting.aftermath.unwrap_or_default();
        events.push(Event::Changed(mounting.summary.clone()));
        self.news.publish(overview, &events);
        Ok(mounting.summary)
    }

    pub fn settle(&self, timeout: Duration) -> bool {
        let deadline = Instant::now() + timeout.min(crate::Deadlines::LONGEST);
        let left = || deadline.saturating_duration_since(Instant::now());
        let Some(reconciler) = self.reconciler.try_lock_until(deadline) else { return false };
        drop(reconciler);
        while self.kernel.settle(left()) && self.errands.catch_up(left()) && self.mapper.loader.wait_idle(left()) {
            // Closing a library may have made room for a build that was refused.
            if self.errands.is_idle() {
                return true;
            }
        }
        false
    }

    pub fn clear(&self) {
        // Dropping the watcher waits for its callback, which may be waiting for either lock.
        let watching = self.watching.lock().take();
        drop(watching);
        let mut reconciler = self.reconciler.lock();
        self.kernel.clear(self.drain);
        reconciler.forget();
        self.mapper.loader.remove_copies();
        self.news.publish(Some(reconciler.overview()), &[]);
    }
}
