//! Follows plugin folders and single files.
//!
//! Events only say where to look. What is reported comes from comparing a file with how it was last reported, so lost,
//! repeated and reordered events do no harm.

mod groups;
mod look;
mod silent;
mod subscriptions;
mod tracker;

use parking_lot::Mutex;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};
use subscriptions::Subscriptions;
use tracker::Tracker;

pub use look::changed_at;
pub use silent::may_change_silently;

/// How long a file must be absent to count as removed. Cargo and `install` delete a file before they write it.
pub const REMOVAL_DELAY: Duration = Duration::from_millis(250);
/// How long a file that is no library must stay empty to count as that. Some editors truncate and close a file, and
/// only then write it, and an empty layer of configuration would undo all that the user has set.
pub const EMPTYING_DELAY: Duration = Duration::from_secs(2);
/// How long a library and its signature wait for each other; see [`Watcher::await_signatures`].
pub const SIGNATURE_DELAY: Duration = Duration::from_secs(3);
/// How long the files of a [group](Watcher::group) wait for each other.
pub const GROUP_DELAY: Duration = Duration::from_millis(300);
/// How often files are looked at where the system sends no events.
pub const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The most events that go into one batch, so that a flood of them cannot starve it.
const MAX_BATCH: usize = 16 * 1024;

/// What to watch. None of it has to exist yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Targets {
    /// Folders whose [libraries](crate::is_library_name) count, and those of their direct subfolders.
    pub folders: Vec<PathBuf>,
    /// Files of any kind.
    pub files: Vec<PathBuf>,
}

/// What happened to a regular file. Its path starts with its target, spelt as given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// It is new or different, and no writer has it open. Also sent when a library's `.minisig` file changes, or the
    /// permissions of the file or of a folder on the way to it.
    Changed(PathBuf),
    /// Likewise, but it is no library, and has no bytes. If it was there before, it has had none for [`EMPTYING_DELAY`].
    Emptied(PathBuf),
    /// It has been absent for [`REMOVAL_DELAY`].
    Removed(PathBuf),
}

impl Change {
    /// The file.
    pub fn path(&self) -> &Path {
        let (Self::Changed(path) | Self::Emptied(path) | Self::Removed(path)) = self;
        path
    }
}

/// The files among `targets` now, sorted, without watching them. One that is being written is left out.
pub fn scan(targets: &Targets) -> Vec<PathBuf> {
    Tracker::new(Subscriptions::default()).retarget(targets.clone(), None)
}

enum Message {
    Event(notify::Result<notify::Event>),
    /// The tracker's deadlines have changed.
    Wake,
    Stop,
}

/// Reports changes from its own thread, in batches sorted by path. Dropping it waits for a running callback.
pub struct Watcher {
    tracker: Arc<Mutex<Tracker>>,
    messages: Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    /// Makes a watcher with nothing to [`watch`](Self::watch) yet.
    ///
    /// Where the system cannot notify it, it logs a warning and polls twice a second. It also polls a folder
    /// that [may change silently](may_change_silently).
    pub fn new(on_changes: impl FnMut(Vec<Change>) + Send + 'static) -> io::Result<Self> {
        Self::start(Subscriptions::new, on_changes)
    }

    /// Makes a watcher that always polls.
    pub fn polling(on_changes: impl FnMut(Vec<Change>) + Send + 'static) -> io::Result<Self> {
        Self::start(|_| Subscriptions::default(), on_changes)
    }

    fn start(
        subscribe: fn(Sender<Message>) -> Subscriptions,
        on_changes: impl FnMut(Vec<Change>) + Send + 'static,
    ) -> io::Result<Self> {
        let (messages, inbox) = mpsc::channel();
        let tracker = Arc::new(Mutex::new(Tracker::new(subscribe(messages.clone()))));
        let shared = tracker.clone();
        let thread =
            thread::Builder::new().name("tenon-watch".into()).spawn(move || run(&shared, &inbox, on_changes))?;
        Ok(Self { tracker, messages, thread: Some(thread) })
    }

    /// Holds back the change of a library for as long as `lacks_signature` says so, up to [`SIGNATURE_DELAY`].
    pub fn await_signatures(self, lacks_signature: impl Fn(&Path) -> bool + Send + 'static) -> Self {
        self.tracker.lock().lacks_signature = Box::new(lacks_signature);
        self
    }

    /// Says which files belong together, as a plugin and its helpers do. Their changes are reported in one batch, once
    /// none of them has changed for [`GROUP_DELAY`].
    pub fn group(&self, groups: Vec<Vec<PathBuf>>) {
        self.tracker.lock().groups.set(groups);
    }

    /// Replaces what is watched, and returns all its files, sorted. The callback may call this.
    ///
    /// Files that are newly watched are not reported as changes too, and those no longer watched are not reported as
    /// removed. A file that is being written is left out, and reported when it is done.
    pub fn watch(&self, targets: Targets) -> Vec<PathBuf> {
        self.retarget(targets, None)
    }

    /// The same for files that have been read already: one that has changed since `read_at` is reported.
    pub fn watch_since(&self, targets: Targets, read_at: Instant) {
        self.retarget(targets, SystemTime::now().checked_sub(read_at.elapsed()));
    }

    fn retarget(&self, targets: Targets, read_at: Option<SystemTime>) -> Vec<PathBuf> {
        let files = self.tracker.lock().retarget(targets, read_at);
        let _ = self.messages.send(Message::Wake);
        files
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.messages.send(Message::Stop);
        if let Some(thread) = self.thread.take().filter(|thread| thread.thread().id() != thread::current().id()) {
            let _ = thread.join();
        }
    }
}

fn run(tracker: &Mutex<Tracker>, inbox: &Receiver<Message>, mut on_changes: impl FnMut(Vec<Change>)) {
    loop {
        let deadline = tracker.lock().next_deadline();
        let first = match deadline {
            Some(deadline) => inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())),
            None => inbox.recv().map_err(RecvTimeoutError::from),
        };
        let mut tracker = tracker.lock();
        for message in first.into_iter().chain(inbox.try_iter().take(MAX_BATCH)) {
            match message {
                Message::Event(event) => tracker.note(event),
                Message::Wake => {}
                Message::Stop => return,
            }
        }
        let changes = tracker.settle();
        drop(tracker);
        if !changes.is_empty() {
            on_changes(changes);
        }
    }
}
