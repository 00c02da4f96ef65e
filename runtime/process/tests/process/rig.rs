//! A runtime with the subject in one of the three places where a plugin can run.

use crate::subject::{self, Gate, Note, Settings, Subject};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;
use tempfile::TempDir;
use tenon_runtime::{Builder, ChildProgram, Deadlines, FiberState, Mount, Problem, Runtime, Summary, block_on};
use tenon_sdk::Result;
use tenon_tests::{Library, PATIENCE, wait_for};

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Linked,
    Loaded,
    Child,
}

pub struct Rig {
    pub subject: Subject,
    pub runtime: Runtime,
    pub place: Place,
    pub folder: TempDir,
    notes: Arc<Mutex<Vec<String>>>,
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl std::io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// What all tests have logged so far.
pub fn log() -> String {
    String::from_utf8_lossy(&LOG.lock().unwrap()).into()
}

pub fn library() -> Library {
    Library::of("fixture-subject")
}

pub fn builder() -> Builder {
    static LOGGING: Once = Once::new();
    LOGGING.call_once(|| tracing_subscriber::fmt().with_writer(|| LogWriter).init());
    let deadlines = Deadlines { apply: PATIENCE, dispose: PATIENCE, drain: PATIENCE };
    Runtime::builder().child_program(ChildProgram::at(env!("CARGO_BIN_EXE_tenon-child"))).deadlines(deadlines)
}

pub fn labelled(label: &str) -> Settings {
    Settings { label: label.into(), ..Settings::default() }
}

impl Rig {
    pub fn new(place: Place) -> Self {
        let rig = Self::empty(place, builder());
        rig.mount(&labelled("one")).unwrap();
        rig
    }

    /// With a child process that counts as hung after `deadline`.
    pub fn impatient(deadline: Duration) -> Self {
        let rig = Self::empty(Place::Child, builder().hang_deadline(deadline));
        wait_for("a child that starts in time", || rig.mount(&labelled("one")).ok());
        rig
    }

    pub fn empty(place: Place, builder: Builder) -> Self {
        let (folder, notes) = (tempfile::tempdir().unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let runtime = builder.copies_in(folder.path().join("copies")).start().unwrap();
        let heard = notes.clone();
        let listener = move |Note(text)| {
            heard.lock().unwrap().push(text);
            Ok(())
        };
        runtime.context().on(listener).unwrap();
        let rig = Self { subject: runtime.get().unwrap(), runtime, place, folder, notes };
        rig.build("");
        rig
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("subject.so")
    }

    /// Makes the next mount one of a build with this stamp.
    pub fn build(&self, stamp: &str) {
        let library = if stamp.is_empty() { library() } else { library().stamped(stamp) };
        library.drop_into(self.folder.path(), "subject");
    }

    pub fn row(&self) -> Result<Mount, Box<Problem>> {
        Ok(match self.place {
            Place::Linked => Mount::linked("subject", subject::PLUGIN),
            Place::Loaded => Mount::library("subject", &self.runtime.load(self.file())?),
            Place::Child => Mount::process("subject", self.file()),
        })
    }

    pub fn mount(&self, settings: &Settings) -> Result<Summary, Box<Problem>> {
        self.runtime.mount(self.row()?.config(settings))
    }

    pub fn settle(&self) {
        assert!(self.runtime.settle(PATIENCE));
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().unwrap().clone()
    }

    pub fn noted(&self, text: &str) -> usize {
        self.notes.lock().unwrap().iter().filter(|note| *note == text).count()
    }

    pub fn gate(&self, input: u64) -> Result<u64> {
        block_on(self.runtime.context().waterfall(&Gate(input), async |Gate(input)| Ok(input)))
    }

    pub fn state(&self, id: &str) -> Option<FiberState> {
        self.runtime.status().plugin(id).map(|plugin| plugin.state)
    }

    /// Waits until a process other than `old` answers.
    pub fn restarted(&self, old: u32) -> u32 {
        wait_for("a restart", || self.subject.pid().ok().filter(|pid| *pid != old))
    }
}

#[track_caller]
pub fn assert_has(text: impl std::fmt::Display, parts: &[&str]) {
    let text = format!("{text:#}");
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}

/// Whether the system still knows the process, be it as a zombie.
pub fn exists(pid: u32) -> bool {
    std::path::Path::new(&format!("/proc/{pid}")).exists()
}
