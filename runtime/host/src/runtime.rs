//! The running runtime.

mod errands;

use crate::catalog::Trust;
use crate::mapper::{self, Mapper};
use crate::mount::Mounted;
use crate::reconcile::{Overview, Reconciler, Wrap, summarise};
use crate::status::Recent;
use crate::{BootError, Builder, Deadlines, Edit, Event, Failure, Library, Mount, Problem, Stage, Status, Summary};
use errands::Errands;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};
use tenon_kernel::{Batch, Change, Config, Kernel, Notice, Row, Verdict};
use tenon_loader::{Targets, Watcher};
use tenon_sdk::{Context, Entry, Registry, Service};

/// How many events a status remembers.
const RECENT: usize = 32;

/// Plugins, running. Dropping it disposes them, consumers first.
///
/// A change that is asked for from inside a plugin's call is queued, since the swap may have to wait for that call. Its
/// outcome then comes as an [`Event`].
///
/// ```
/// # use tenon_runtime::{Mount, Runtime};
/// #[tenon_sdk::plugin(name = "idle")]
/// fn apply() -> tenon_sdk::Result<()> {
///     Ok(())
/// }
///
/// let runtime = Runtime::builder().start().unwrap();
/// assert_eq!(runtime.mount(Mount::linked("first", PLUGIN)).unwrap().loaded, ["first"]);
/// ```
pub struct Runtime {
    shared: Arc<Shared>,
    context: Context,
    clerk: Option<std::thread::JoinHandle<()>>,
}

struct Shared {
    reconciler: Mutex<Reconciler>,
    watching: Mutex<Option<(Watcher, Targets)>>,
    kernel: Arc<Kernel>,
    mapper: Arc<Mapper>,
    trust: Trust,
    deadlines: Deadlines,
    manual: bool,
    /// In manual mode, whether a commit has anything to do.
    due: AtomicBool,
    errands: Errands<Self>,
    /// Apart from the reconciler, so that a status never waits for a swap.
    news: Mutex<News>,
    on_status_change: Option<Box<dyn Fn() + Send + Sync>>,
}

#[derive(Default)]
struct News {
    overview: Overview,
    recent: VecDeque<Recent>,
    subscribers: Vec<mpsc::Sender<Event>>,
}

impl Runtime {
    /// Starts to say what a runtime loads.
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(crate) fn boot(builder: Builder) -> Result<Self, BootError> {
        Self::boot_with(builder, None)
    }

    pub(crate) fn boot_with(Builder { mut options, setup }: Builder, wrap: Option<Wrap>) -> Result<Self, BootError> {
        let no_start = |cause: &dyn std::fmt::Display| {
            Problem::about("the runtime did not start", None, None, &Failure::new(Stage::Load, format!("{cause:#}")))
        };
        let (errands, clerk) = Errands::new();
        let notices = errands.clone();
        let observer = move |notice| {
            let at = Instant::now();
            notices.send(move |shared: &Shared| shared.hear(notice, at));
        };
        let kernel = Arc::new(Kernel::start(options.deadlines, observer).map_err(|error| no_start(&error))?);
        let context = mapper::host_context(kernel.root())
            .ok_or_else(|| no_start(&"a plugin's library cannot host a runtime of its own"))?;
        let mapper = Arc::new(Mapper::new(&options));
        let (trust, deadlines, manual, watched) =
            (options.trust.clone(), options.deadlines, options.manual, !options.unwatched);
        let on_status_change = options.on_status_change.take();
        let reconciler = Mutex::new(Reconciler::new(options, kernel.clone(), mapper.clone(), wrap));
        let (watching, due, news) = Default::default();
        let shared = Arc::new(Shared {
            reconciler,
            watching,
            kernel,
            mapper,
            trust,
            deadlines,
            manual,
            due,
            errands,
            news,
            on_status_change,
        });

        let employer = shared.clone();
        let serve = move || clerk.serve(&employer);
        let clerk =
            std::thread::Builder::new().name("tenon-clerk".into()).spawn(serve).map_err(|error| no_start(&error))?;
        let runtime = Self { shared, context, clerk: Some(clerk) };
        setup.into_iter().try_for_each(|setup| setup(&runtime.context)).map_err(|error| no_start(&error))?;

        let shared = &runtime.shared;
        let mut reconciler = shared.reconciler.lock();
        let mut unwatchable = None;
        let booted = reconciler.boot(|targets| {
            if watched && targets != Targets::default() {
                match shared.watch(targets.clone(), Arc::downgrade(shared)) {
                    Ok(found) => return found,
                    Err(error) => unwatchable = Some(no_start(&error)),
                }
            }
            tenon_loader::scan(&targets)
        });
        let events = booted.and_then(|events| unwatchable.map_or(Ok(events), |problem| Err(problem.into())));
        let published = events.map(|events| shared.publish(Some(&reconciler), &events));
        drop(reconciler);
        published.map(|()| runtime)
    }

    /// The application's own context, through which it provides services, listens and dispatches like a plugin.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// A handle to a service. It follows the service to each new provider, and its calls fail while there is none.
    pub fn get<S: Service>(&self) -> tenon_sdk::Result<S> {
        self.context.get()
    }

    /// The registry of `T`.
    pub fn registry<T: Entry>(&self) -> tenon_sdk::Result<Registry<T>> {
        self.context.registry()
    }

    /// Calls a service's method with JSON arguments by name, and returns its result as JSON. A stream's items go to
    /// `on_item` for as long as that returns `true`, and the result is then `None`.
    pub async fn call_json(
        &self,
        service: &str,
        method: &str,
        args: &str,
        on_item: impl FnMut(String) -> bool,
    ) -> tenon_sdk::Result<Option<String>> {
        let outcome = tenon_bridge::call_service_json(self.shared.kernel.root(), service, method, args, on_item).await;
        outcome.map_err(|fault| tenon_sdk::CallError::from_status(tenon_bridge::status_of(&fault), &fault.message))
    }

    /// Every event from now on. Those of the boot are in [`Status::recent`].
    pub fn events(&self) -> mpsc::Receiver<Event> {
        let (sender, receiver) = mpsc::channel();
        self.shared.news.lock().subscribers.push(sender);
        receiver
    }

    /// The plugins, and all that is wrong. It does not wait for a running swap.
    pub fn status(&self) -> Status {
        let news = self.shared.news.lock();
        Status::gather(&self.shared.kernel, &self.shared.mapper, &news.overview, news.recent.iter().cloned().collect())
    }

    /// A file that the running build of `plugin` embeds.
    pub fn asset(&self, plugin: &str, name: &str) -> Option<Vec<u8>> {
        let news = self.shared.news.lock();
        news.overview.running.values().find_map(|row| row.code.asset(plugin, name)).map(<[u8]>::to_vec)
    }

    /// The folders and files that it follows for code and configuration.
    pub fn sources(&self) -> Vec<std::path::PathBuf> {
        let watching = self.shared.watching.lock();
        watching.iter().flat_map(|(_, targets)| targets.folders.iter().chain(&targets.files)).cloned().collect()
    }

    /// With [`manual_commit`](Builder::manual_commit), makes the changes that have been noticed since the last call.
    /// It costs one atomic load when there are none.
    pub fn commit(&self) -> Vec<Event> {
        if !self.shared.due.load(Ordering::Relaxed) {
            return Vec::new();
        }
        self.now_or_later(|shared| shared.sync(&mut shared.reconciler.lock())).unwrap_or_default()
    }

    /// Reads every file again and makes the changes now, without waiting for the watcher or for a commit.
    pub fn rescan(&self) -> Vec<Event> {
        let rescan = |shared: &Shared| {
            let mut reconciler = shared.reconciler.lock();
            reconciler.note_all();
            shared.sync(&mut reconciler)
        };
        self.now_or_later(rescan).unwrap_or_default()
    }

    /// Waits until no change is under way, the old instances are disposed, and their libraries are unmapped or known to
    /// stay. Says whether that came in time.
    pub fn settle(&self, timeout: Duration) -> bool {
        let deadline = Instant::now() + timeout;
        let left = || deadline.saturating_duration_since(Instant::now());
        let Some(reconciler) = self.shared.reconciler.try_lock_until(deadline) else { return false };
        drop(reconciler);
        self.shared.kernel.settle(left())
            && self.shared.errands.catch_up(left())
            && self.shared.mapper.loader.wait_idle(left())
    }

    /// Maps a library, to [`mount`](Self::mount) it any number of times.
    pub fn load(&self, file: impl AsRef<Path>) -> Result<Library, Problem> {
        let path = file.as_ref().to_owned();
        let plugin = self
            .shared
            .trust
            .read(&path)
            .map_err(|(_, failure)| failure)
            .and_then(|file| self.shared.mapper.map(&file));
        let problem =
            |failure| Problem::about(format!("{} was not loaded", path.display()), None, Some(path.clone()), &failure);
        Ok(Library { plugin: Arc::new(plugin.map_err(problem)?), path })
    }

    /// Adds a row, or swaps the one with its id; see [`edit`](Self::edit).
    pub fn mount(&self, mount: Mount) -> Result<Summary, Problem> {
        self.edit([Edit::Mount(mount)])
    }

    /// Removes a row; see [`edit`](Self::edit).
    pub fn unmount(&self, id: &str) -> Result<Summary, Problem> {
        self.edit([Edit::Unmount(id.into())])
    }

    /// Changes rows that the application has mounted, all or none. It does not wait for old instances to be disposed.
    pub fn edit(&self, edits: impl IntoIterator<Item = Edit>) -> Result<Summary, Problem> {
        let edits = Vec::from_iter(edits);
        self.now_or_later(move |shared| shared.edit(edits)).unwrap_or(Ok(Summary::default()))
    }

    fn now_or_later<T>(&self, work: impl FnOnce(&Shared) -> T + Send + 'static) -> Option<T> {
        if !tenon_bridge::is_inside_call() {
            return Some(work(&self.shared));
        }
        self.shared.errands.send(|shared| drop(work(shared)));
        None
    }

    /// Disposes every plugin, consumers first, and then what the application registered. Running calls get the drain
    /// deadline to end. The runtime can be used again afterwards, but no longer follows files.
    pub fn clear(&self) {
        self.now_or_later(Shared::clear);
    }
}

impl Shared {
    fn watch(&self, targets: Targets, this: Weak<Self>) -> std::io::Result<Vec<std::path::PathBuf>> {
        let mut watching = self.watching.lock();
        let watcher = match watching.take() {
            Some((watcher, _)) => watcher,
            None => {
                let trust = self.trust.clone();
                Watcher::new(move |changes| this.upgrade().iter().for_each(|shared| shared.files_changed(&changes)))?
                    .await_signatures(move |library| trust.lacks_signature(library))
            }
        };
        Ok(watching.insert((watcher, targets.clone())).0.watch(targets))
    }

    fn files_changed(&self, changes: &[tenon_loader::Change]) {
        let mut reconciler = self.reconciler.lock();
        reconciler.note(changes);
        self.sync_when_allowed(&mut reconciler);
    }

    fn sync_when_allowed(&self, reconciler: &mut Reconciler) {
        if self.manual { self.due.store(true, Ordering::Relaxed) } else { drop(self.sync(reconciler)) }
    }

    fn sync(&self, reconciler: &mut Reconciler) -> Vec<Event> {
        self.due.store(false, Ordering::Relaxed);
        let events = reconciler.sync();
        let targets = reconciler.targets();
        if let Some((watcher, known)) = self.watching.lock().as_mut().filter(|(_, known)| *known != targets) {
            watcher.watch(targets.clone());
            *known = targets;
        }
        self.publish(Some(reconciler), &events);
        events
    }

    fn hear(&self, notice: Notice, at: Instant) {
        let mut reconciler = self.reconciler.lock();
        match notice {
            Notice::Idle => self.sync_when_allowed(&mut reconciler),
            Notice::Changed(report) => {
                let events = reconciler.absorb(report, at);
                self.publish(Some(&reconciler), &events);
            }
        }
    }

    fn publish(&self, reconciler: Option<&Reconciler>, events: &[Event]) {
        for event in events {
            match event {
                Event::Changed(summary) => tracing::info!(target: "tenon", "{summary}"),
                Event::Failed(problem) => {
                    tracing::error!(target: "tenon", "{}", problem.text.trim_start_matches("error: "))
                }
            }
        }
        let overview = reconciler.map(Reconciler::overview);
        let mut news = self.news.lock();
        if let Some(overview) = overview {
            let new_warnings = overview.warnings.iter().filter(|warning| !news.overview.warnings.contains(warning));
            new_warnings
                .for_each(|warning| tracing::warn!(target: "tenon", "{}", warning.trim_start_matches("warning: ")));
            news.overview = overview;
        }
        news.subscribers.retain(|subscriber| events.iter().all(|event| subscriber.send(event.clone()).is_ok()));
        news.recent.extend(events.iter().map(Recent::now));
        let excess = news.recent.len().saturating_sub(RECENT);
        news.recent.drain(..excess);
        drop(news);
        self.on_status_change.iter().for_each(|notify| notify());
    }

    fn edit(&self, edits: Vec<Edit>) -> Result<Summary, Problem> {
        let outcome = self.try_edit(edits);
        match &outcome {
            Ok(summary) => self.publish(None, &[Event::Changed(summary.clone())]),
            Err(problem) => self.publish(None, &[Event::Failed(problem.clone())]),
        }
        outcome
    }

    fn try_edit(&self, edits: Vec<Edit>) -> Result<Summary, Problem> {
        let began = Instant::now();
        let mut reconciler = self.reconciler.lock();
        let mut files = std::collections::HashMap::new();
        let mut changes = Vec::new();
        for edit in edits {
            let (Edit::Mount(Mount { id, .. }) | Edit::Unmount(id)) = &edit;
            let id: Arc<str> = id.as_str().into();
            let file = match &edit {
                Edit::Mount(Mount {
                    code: Mounted::Library(Library { path, .. }) | Mounted::Process(path), ..
                }) => Some(path.clone()),
                _ => None,
            };
            let refuse = |failure: Failure| Problem::about(format!("{id} was not changed"), Some(&id), None, &failure);
            if id.is_empty() || reconciler.manages(&id) || files.insert(id.clone(), file).is_some() {
                return Err(refuse(Failure::new(
                    Stage::Config,
                    "its id is empty, appears twice, or belongs to a file",
                )));
            }
            let Edit::Mount(Mount { code, config, realms, inject, optional, .. }) = edit else {
                changes.push(Change::Remove(id));
                continue;
            };
            let config =
                Config::Json(config.map_err(|error| refuse(Failure::new(Stage::Config, error.to_string())))?.into());
            let plugin: Arc<dyn tenon_kernel::Plugin> = match code {
                Mounted::Linked(plugin) => reconciler.maker().linked(plugin).map_err(refuse)?,
                Mounted::Library(library) => library.plugin,
                Mounted::Process(path) => {
                    let file = self.trust.read(&path).map_err(|(_, failure)| failure);
                    file.and_then(|file| self.mapper.isolate(Arc::new(file))).map_err(refuse)?
                }
            };
            changes.push(Change::Put(Row { id, plugin, config, realms: Arc::new(realms), inject, optional }));
        }
        let report = self.kernel.apply(Batch { changes, atomic: true });
        let mut failures = report.failed.clone();
        for row in &report.rows {
            let failure = match &row.verdict {
                Verdict::Refused(failure) => failure.clone(),
                Verdict::Deferred(cause) => Failure::new(Stage::State, cause.clone()),
                Verdict::Failed(failure) => {
                    failures.push((row.id.clone(), failure.clone()));
                    continue;
                }
                _ => continue,
            };
            return Err(Problem::about(
                format!("{} was not mounted", row.id),
                Some(&row.id),
                files.remove(&row.id).flatten(),
                &failure,
            ));
        }
        let summary = summarise(&report, began);
        if !failures.is_empty() || !report.started.is_empty() || !report.stopped.is_empty() {
            let events =
                reconciler.absorb(tenon_kernel::Report { rows: Vec::new(), failed: failures, ..report }, began);
            self.publish(
                Some(&reconciler),
                &Vec::from_iter(events.into_iter().filter(|event| matches!(event, Event::Failed(_)))),
            );
        }
        Ok(summary)
    }

    fn clear(&self) {
        // Dropping the watcher waits for its callback, which may be waiting for this lock.
        let watching = self.watching.lock().take();
        drop(watching);
        let mut reconciler = self.reconciler.lock();
        self.kernel.clear(self.deadlines.drain);
        reconciler.forget();
        self.mapper.loader.remove_copies();
        self.publish(Some(&reconciler), &[]);
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let cleared = self.now_or_later(Shared::clear).is_some();
        self.shared.errands.dismiss_clerk();
        if let Some(clerk) = self.clerk.take().filter(|_| cleared) {
            drop(clerk.join());
        }
    }
}
