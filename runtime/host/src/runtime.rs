//! The running runtime.

mod boot;
mod engine;
mod errands;
mod news;

use crate::{Builder, Edit, Event, Library, Mount, Problem, Status, Summary};
use engine::Engine;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tenon_sdk::{Context, Entry, Registry, Service};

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
    engine: Arc<Engine>,
    context: Context,
    clerk: Option<std::thread::JoinHandle<()>>,
}

impl Runtime {
    /// Starts to say what a runtime loads.
    pub fn builder() -> Builder {
        Builder::new()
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
        let outcome = tenon_bridge::call_service_json(self.engine.kernel.root(), service, method, args, on_item).await;
        outcome.map_err(|fault| tenon_sdk::CallError::from_status(tenon_bridge::status_of(&fault), &fault.message))
    }

    /// Every event from now on. Those of the boot are in [`Status::recent`].
    pub fn events(&self) -> mpsc::Receiver<Event> {
        self.engine.news.subscribe()
    }

    /// The plugins, and all that is wrong. It does not wait for a running swap.
    pub fn status(&self) -> Status {
        self.engine.news.status(&self.engine.kernel, &self.engine.mapper)
    }

    /// A file that the running build of `plugin` embeds.
    pub fn asset(&self, plugin: &str, name: &str) -> Option<Vec<u8>> {
        self.engine.news.asset(plugin, name)
    }

    /// The JSON Schema of the config of the row `id`, if its plugin is loaded and takes one.
    pub fn config_schema(&self, id: &str) -> Option<String> {
        let given = self.engine.kernel.status().into_iter().find(|fiber| fiber.id == id)?.config_schema?;
        Some(tenon_sdk::Plugin::spell_out(&given).unwrap_or(given).to_string())
    }

    /// The folders and files that it follows for code and configuration.
    pub fn sources(&self) -> Vec<PathBuf> {
        self.engine.sources()
    }

    /// With [`manual_commit`](Builder::manual_commit), makes the changes that have been noticed since the last call.
    /// It costs one atomic load when there are none.
    pub fn commit(&self) -> Vec<Event> {
        if !self.engine.is_commit_due() {
            return Vec::new();
        }
        self.now_or_later(Engine::commit).unwrap_or_default()
    }

    /// Reads every file again and makes the changes now, without waiting for the watcher or for a commit. If nothing
    /// has changed, it tries again all that was refused.
    pub fn rescan(&self) -> Vec<Event> {
        self.rescan_after(|| ())
    }

    /// Runs `change`, during which no change to a file takes effect, and then does a [`rescan`](Self::rescan). So files
    /// that belong together are never seen half changed. `change` must not ask this runtime for a change.
    pub fn rescan_after(&self, change: impl FnOnce() + Send + 'static) -> Vec<Event> {
        self.now_or_later(|engine| engine.rescan_after(change)).unwrap_or_default()
    }

    /// Waits until no change is under way, the old instances are disposed, and their libraries are unmapped or known to
    /// stay. Says whether that came in time.
    pub fn settle(&self, timeout: Duration) -> bool {
        self.engine.settle(timeout)
    }

    /// Maps a library, to [`mount`](Self::mount) it any number of times.
    pub fn load(&self, file: impl AsRef<Path>) -> Result<Library, Box<Problem>> {
        let path = file.as_ref().to_owned();
        match self.engine.trust.read(&path).and_then(|file| self.engine.mapper.map(&file)) {
            Ok(plugin) => Ok(Library { plugin, path }),
            Err(failure) => {
                Err(Problem::about(format!("{} was not loaded", path.display()), None, Some(path), &failure).into())
            }
        }
    }

    /// Adds a row, or swaps the one with its id; see [`edit`](Self::edit).
    pub fn mount(&self, mount: Mount) -> Result<Summary, Box<Problem>> {
        self.edit([Edit::Mount(mount)])
    }

    /// Removes a row; see [`edit`](Self::edit).
    pub fn unmount(&self, id: &str) -> Result<Summary, Box<Problem>> {
        self.edit([Edit::Unmount(id.into())])
    }

    /// Changes rows that the application has mounted, all or none. It does not wait for old instances to be disposed.
    pub fn edit(&self, edits: impl IntoIterator<Item = Edit>) -> Result<Summary, Box<Problem>> {
        let edits = Vec::from_iter(edits);
        self.now_or_later(move |engine| engine.edit(edits)).unwrap_or(Ok(Summary::default()))
    }

    fn now_or_later<T>(&self, work: impl FnOnce(&Engine) -> T + Send + 'static) -> Option<T> {
        if !tenon_bridge::is_inside_call() {
            return Some(work(&self.engine));
        }
        self.engine.errands.send(|engine| drop(work(engine)));
        None
    }

    /// Disposes every plugin, consumers first, and then what the application registered. Running calls get the drain
    /// deadline to end. The runtime can be used again afterwards, but no longer follows files.
    pub fn clear(&self) {
        self.now_or_later(Engine::clear);
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let cleared = self.now_or_later(Engine::clear).is_some();
        self.engine.errands.dismiss_clerk();
        if let Some(clerk) = self.clerk.take().filter(|_| cleared) {
            drop(clerk.join());
        }
    }
}
