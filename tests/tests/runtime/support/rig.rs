//! A runtime with a folder of plugins, a journal and latches.

use super::*;
use fixture_puppet_api::{Order, dispatch, with_service};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, Once};
use tenon_runtime::{Builder, FiberState, PluginStatus};
use tenon_sdk::Result;
use tenon_tests::Library;

pub static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl std::io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The files of one test.
pub struct Scratch {
    root: tempfile::TempDir,
    lines_seen: AtomicUsize,
}

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self { root: tempfile::tempdir().unwrap(), lines_seen: AtomicUsize::new(0) };
        fs::create_dir(scratch.folder()).unwrap();
        fs::write(scratch.path("journal"), "").unwrap();
        scratch
    }

    pub fn with(puppets: impl IntoIterator<Item = Puppet>) -> Self {
        let scratch = Self::new();
        puppets.into_iter().for_each(|puppet| drop(scratch.write(&puppet)));
        scratch
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn folder(&self) -> PathBuf {
        self.path("plugins")
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder().join(format!("{name}.so"))
    }

    pub fn build(&self, puppet: &Puppet) -> Library {
        puppet.build(self.root())
    }

    pub fn write(&self, puppet: &Puppet) -> PathBuf {
        self.build(puppet).drop_into(self.folder(), puppet.name())
    }

    /// It follows the folder. A busy machine runs into none of its deadlines.
    pub fn builder(&self) -> Builder {
        let deadlines = Deadlines { apply: PATIENCE, dispose: PATIENCE, drain: PATIENCE };
        Runtime::builder().folder(self.folder()).copies_in(self.path("copies")).deadlines(deadlines)
    }

    pub fn start(self, options: impl FnOnce(Builder) -> Builder) -> Rig {
        static SUBSCRIBER: Once = Once::new();
        SUBSCRIBER.call_once(|| tracing_subscriber::fmt().with_ansi(false).with_writer(|| LogWriter).init());
        Rig { runtime: options(self.builder()).start().unwrap(), scratch: self }
    }

    pub fn open(&self, latch: &str) {
        fs::write(self.path(latch), "").unwrap();
    }

    pub fn close(&self, latch: &str) {
        fs::remove_file(self.path(latch)).unwrap();
    }

    fn unseen(&self) -> Vec<String> {
        let journal = fs::read_to_string(self.path("journal")).unwrap();
        let lines = journal.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        lines.skip(self.lines_seen.load(Ordering::Relaxed)).map(Into::into).collect()
    }

    /// The journal's lines since this was last called.
    pub fn journal(&self) -> Vec<String> {
        let lines = self.unseen();
        self.lines_seen.fetch_add(lines.len(), Ordering::Relaxed);
        lines
    }

    /// Waits until the next [`journal`](Self::journal) would have this line.
    #[track_caller]
    pub fn await_note(&self, line: &str) {
        wait_until(line, || self.unseen().iter().any(|noted| noted.starts_with(line)));
    }

    /// How many libraries the system has mapped for this test.
    pub fn mapped(&self) -> usize {
        crate::common::count_mapped(&self.path("copies"))
    }
}

pub struct Rig {
    pub runtime: Runtime,
    pub scratch: Scratch,
}

impl std::ops::Deref for Rig {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // Without its folder every latch is open, so a test that has failed halfway ends at once.
        if std::thread::panicking() {
            eprintln!("journal: {:#?}\n{:#?}", self.journal(), self.states());
            let _ = fs::remove_dir_all(self.root());
        }
    }
}

/// What the service's provider says to these steps.
pub fn answer(runtime: &Runtime, name: Name, steps: impl Into<Steps>) -> Result<String> {
    with_service!(name, S => runtime.get::<S>()?.run(steps.into()))
}

impl Rig {
    /// Boots with these puppets. Changes are made by [`put`](Self::put) and [`remove`](Self::remove) alone.
    pub fn new(puppets: impl IntoIterator<Item = Puppet>) -> Self {
        Scratch::with(puppets).start(Builder::unwatched)
    }

    /// The same, with one deadline short enough to run into.
    pub fn impatient(puppets: impl IntoIterator<Item = Puppet>, shorten: impl FnOnce(&mut Deadlines)) -> Self {
        let mut deadlines = Deadlines { apply: PATIENCE, dispose: PATIENCE, drain: PATIENCE };
        shorten(&mut deadlines);
        Scratch::with(puppets).start(|builder| builder.unwatched().deadlines(deadlines))
    }

    pub fn put(&self, puppet: Puppet) -> Vec<Event> {
        self.put_all([puppet])
    }

    pub fn put_all(&self, puppets: impl IntoIterator<Item = Puppet>) -> Vec<Event> {
        puppets.into_iter().for_each(|puppet| drop(self.write(&puppet)));
        self.runtime.rescan()
    }

    pub fn remove(&self, name: &str) -> Vec<Event> {
        fs::remove_file(self.file(name)).unwrap();
        self.runtime.rescan()
    }

    /// Maps a puppet that is not in the folder, for rows that the test mounts.
    pub fn load(&self, puppet: Puppet) -> tenon_runtime::Library {
        self.runtime.load(self.build(&puppet).drop_into(self.root(), puppet.label())).unwrap()
    }

    pub fn ask(&self, name: Name, steps: impl Into<Steps>) -> Result<String> {
        answer(&self.runtime, name, steps)
    }

    pub fn ask_async(&self, name: Name, steps: impl Into<Steps>) -> Result<String> {
        with_service!(name, S => block_on(self.runtime.get::<S>()?.run_async(steps.into())))
    }

    /// The label of the service's provider.
    #[track_caller]
    pub fn who(&self, name: Name) -> String {
        self.ask(name, [Who]).unwrap()
    }

    /// Has a puppet that [`Obey`]s run these steps.
    pub fn tell(&self, label: &str, steps: impl Into<Steps>) -> Result<String> {
        Ok(block_on(self.runtime.context().serial(&Order(label.into(), steps.into())))?.expect("nobody obeys"))
    }

    pub fn dispatch(&self, mode: Mode) -> Result<String> {
        block_on(dispatch(self.runtime.context(), mode))
    }

    /// `KEY=LABEL` for each entry of the registry.
    pub fn entries(&self) -> Vec<String> {
        let entries = self.runtime.registry::<fixture_puppet_api::Command>().unwrap().entries().unwrap();
        entries.iter().map(|found| format!("{}={}", found.key, found.0.call(()).unwrap())).collect()
    }

    #[track_caller]
    pub fn settle(&self) {
        assert!(self.runtime.settle(PATIENCE), "it did not settle: {:#?}", self.runtime.status());
    }

    /// Settles, and compares the journal's new lines.
    #[track_caller]
    pub fn saw(&self, lines: &[&str]) {
        self.settle();
        assert_eq!(self.journal(), lines);
    }

    /// Settles, and skips the journal's new lines.
    #[track_caller]
    pub fn skip_journal(&self) {
        self.settle();
        self.journal();
    }

    #[track_caller]
    pub fn plugin(&self, id: &str) -> PluginStatus {
        self.runtime.status().plugin(id).unwrap_or_else(|| panic!("there is no `{id}`")).clone()
    }

    #[track_caller]
    pub fn state(&self, id: &str) -> FiberState {
        self.plugin(id).state
    }

    /// `ID STATE` for each fiber.
    pub fn states(&self) -> Vec<String> {
        self.runtime.status().plugins.iter().map(|plugin| format!("{} {}", plugin.id, plugin.state)).collect()
    }

    /// The labels of a fiber's outermost effects.
    #[track_caller]
    pub fn effects(&self, id: &str) -> Vec<String> {
        self.plugin(id).effects.iter().map(|effect| effect.label.clone()).collect()
    }

    /// Runs `call` on another thread until it has noted `at`, then `meanwhile`, and then opens the latch that the last
    /// word of `at` names. Returns the call's result.
    #[track_caller]
    pub fn during<T: Send>(&self, call: impl FnOnce() -> T + Send, at: &str, meanwhile: impl FnOnce()) -> T {
        struct Opener<'a>(&'a Scratch, &'a str);
        impl Drop for Opener<'_> {
            fn drop(&mut self) {
                self.0.open(self.1);
            }
        }
        std::thread::scope(|scope| {
            let running = scope.spawn(call);
            let opener = Opener(self, at.rsplit(' ').next().unwrap());
            self.await_note(at);
            meanwhile();
            drop(opener);
            running.join().unwrap()
        })
    }
}
