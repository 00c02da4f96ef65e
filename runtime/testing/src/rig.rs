//! A runtime for one test.

use crate::clock::Clock;
use crate::{leaks, logs};
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;
use tenon_abi::manifest::Manifest;
use tenon_runtime::{Edit, FiberState, Mount, Runtime};
use tenon_sdk::anyhow::{anyhow, bail};
use tenon_sdk::futures_lite::future;
use tenon_sdk::serde::Serialize;
use tenon_sdk::{Context, Plugin, Result, Service};

/// Real time, for what a paused clock may keep from ever ending.
const PATIENCE: Duration = Duration::from_secs(30);

/// A runtime for one test. When the test fails, what was logged is printed.
///
/// A stand-in is any implementation of a service, provided through [`context`](Self::context):
///
/// ```
/// # use tenon_sdk::prelude::*;
/// # use tenon_testing::Rig;
/// #[tenon_sdk::service(name = "greeter")]
/// pub trait GreeterService {
///     fn greet(&self, name: &str) -> String;
/// }
///
/// #[tenon_sdk::plugin(name = "welcome")]
/// fn apply(greeter: Greeter) -> Result<()> {
///     info!("{}", greeter.greet("Ada")?);
///     Ok(())
/// }
///
/// struct StandIn;
///
/// impl GreeterService for StandIn {
///     fn greet(&self, name: &str) -> String {
///         format!("Hi, {name}")
///     }
/// }
///
/// let rig = Rig::new();
/// Greeter::provide(rig.context(), StandIn).unwrap();
/// rig.mount(PLUGIN);
/// assert!(rig.logs().contains("Hi, Ada"));
/// ```
///
/// Plugins that are linked into one program share a clock and a log, so the rigs of one test binary take turns.
pub struct Rig {
    pub(crate) runtime: Runtime,
    pub(crate) clock: Clock,
    pub(crate) rows: Mutex<BTreeMap<&'static str, Row>>,
    pub(crate) threads_before: BTreeSet<OsString>,
    #[cfg(feature = "agent")]
    pub(crate) agent: Option<crate::agent::Stage>,
    pub(crate) turn: Turn,
}

#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub plugin: Plugin,
    /// It gives way to a plugin that provides the same service.
    pub is_built_in: bool,
}

/// The right to be the process's one rig.
pub(crate) struct Turn(#[expect(dead_code, reason = "held for its destructor")] ReentrantMutexGuard<'static, ()>);

impl Turn {
    #[track_caller]
    fn take() -> Self {
        static LOCK: ReentrantMutex<()> = ReentrantMutex::new(());
        assert!(!LOCK.is_owned_by_current_thread(), "a test has one rig at a time; drop the first");
        Self(LOCK.lock())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if thread::panicking() {
            eprint!("---- logged by the plugins ----\n{}", logs::text());
        }
    }
}

impl Rig {
    /// An empty runtime with a real clock.
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "it waits for its turn, which a default should not")]
    pub fn new() -> Self {
        Self::start(false)
    }

    /// An empty runtime whose timers and `tokio::time` move only in [`advance`](Self::advance).
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use tenon_sdk::prelude::*;
    /// #[tenon_sdk::plugin(name = "chime")]
    /// fn apply(ctx: Context) -> Result<()> {
    ///     ctx.interval(Duration::from_secs(3600), || {
    ///         info!("dong");
    ///         Ok(())
    ///     }).map(drop)
    /// }
    ///
    /// let rig = tenon_testing::Rig::paused();
    /// rig.mount(PLUGIN);
    /// rig.advance(Duration::from_secs(3 * 3600));
    /// assert_eq!(rig.logs().matches("dong").count(), 3);
    /// ```
    #[track_caller]
    pub fn paused() -> Self {
        Self::start(true)
    }

    #[track_caller]
    fn start(is_paused: bool) -> Self {
        let turn = Turn::take();
        logs::start();
        Self {
            threads_before: leaks::threads(),
            clock: Clock::start(is_paused),
            runtime: Runtime::builder().start().expect("an empty runtime starts"),
            rows: Mutex::default(),
            #[cfg(feature = "agent")]
            agent: None,
            turn,
        }
    }

    /// Starts a plugin, or swaps it for a new instance as a reload does. It panics unless that becomes active.
    #[track_caller]
    pub fn mount(&self, plugin: Plugin) {
        self.mount_with(plugin, ());
    }

    /// Like [`mount`](Self::mount), with a config.
    #[track_caller]
    pub fn mount_with(&self, plugin: Plugin, config: impl Serialize) {
        or_panic(self.try_mount(plugin, config));
    }

    /// Like [`mount_with`](Self::mount_with), to test that a plugin refuses to start.
    pub fn try_mount(&self, plugin: Plugin, config: impl Serialize) -> Result<()> {
        self.put(Row { plugin, is_built_in: false }, config)?;
        match self.runtime.status().plugin(plugin.name()) {
            Some(found) if found.state == FiberState::Active => Ok(()),
            Some(found) if !found.waits_for.is_empty() => {
                let waits = Vec::from_iter(found.waits_for.iter().map(ToString::to_string)).join(", ");
                let advice = "first mount its provider, provide a stand-in, or call `with_agent`";
                bail!("`{}` waits for {waits}; {advice}", found.id)
            }
            found => {
                let failure = found.and_then(|found| found.failure.as_ref());
                bail!("`{}` did not start: {}", plugin.name(), failure.map_or("it is gone", |it| &it.message))
            }
        }
    }

    pub(crate) fn put(&self, row: Row, config: impl Serialize) -> Result<()> {
        let (mut rows, id, provided) = (self.rows.lock(), row.plugin.name(), provides(row.plugin));
        let gives_way = |old: &&Row| old.is_built_in && provides(old.plugin).iter().any(|it| provided.contains(it));
        let displaced = rows.values().filter(gives_way).map(|old| old.plugin.name());
        let displaced = Vec::from_iter(displaced.filter(|old| *old != id));
        let removals = displaced.iter().map(|&old| Edit::Unmount(old.into()));
        let edits = removals.chain([Edit::Mount(Mount::linked(id, row.plugin).config(config))]);
        self.runtime.edit(edits).map_err(|problem| anyhow!(problem.text))?;
        rows.retain(|old, _| !displaced.contains(old));
        rows.insert(id, row);
        // So that the old instance's disposers have run, unless the test itself holds it.
        self.runtime.settle(Duration::from_secs(1));
        Ok(())
    }

    /// The test's own context, through which it provides stand-ins, listens, dispatches and reads registries.
    pub fn context(&self) -> &Context {
        self.runtime.context()
    }

    /// A handle to a service.
    #[track_caller]
    pub fn get<S: Service>(&self) -> S {
        or_panic(self.runtime.get())
    }

    /// Waits for an async method or event.
    #[track_caller]
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _entered = self.clock.tokio.enter();
        if !self.clock.is_paused {
            return tenon_sdk::block_on(work);
        }
        let ((_waiting, ended), (alarm, rung)) = (mpsc::channel::<()>(), tokio::sync::oneshot::channel::<()>());
        thread::spawn(move || (ended.recv_timeout(PATIENCE), drop(alarm)));
        let done = tenon_sdk::block_on(future::or(async { Some(work.await) }, async { rung.await.ok().and(None) }));
        done.expect("it did not end; what waits for a timer needs `Rig::new`, since this rig's clock is paused")
    }

    /// Lets `time` pass on a [paused](Self::paused) clock. Each timer that is due runs, in order, at its own time.
    #[track_caller]
    pub fn advance(&self, time: Duration) {
        assert!(self.clock.is_paused, "only the clock of `Rig::paused` can be advanced");
        assert!(self.clock.advance(time, PATIENCE), "the clock stands still while a tool or a blocking task runs");
    }

    /// All that has been logged from `info` up, a line each.
    pub fn logs(&self) -> String {
        logs::text()
    }

    /// The runtime itself, for its status or to mount a library.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }
}

fn provides(plugin: Plugin) -> Vec<String> {
    Manifest::parse(plugin.manifest()).map(|manifest| manifest.provides).unwrap_or_default()
}

/// Shows the cause alone, where `unwrap` would add a backtrace of the rig.
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
