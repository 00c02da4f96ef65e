//! The folders about which the system sends events.

use super::Message;
use crate::route::Route;
use notify::{Config, ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

/// By default there are none, and the tracker polls.
#[derive(Default)]
pub(super) struct Subscriptions {
    near: Option<Source>,
    /// Only on Linux: elsewhere, watching a distant ancestor reports its whole tree or locks it.
    distant: Option<Source>,
    folders: HashMap<PathBuf, Reach>,
    /// Some folder could not be subscribed to, or may change silently, since the last [`clear`](Self::clear).
    incomplete: bool,
    warned: bool,
}

/// How much is heard of a folder.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    /// Moves and changes of permissions. Writing in `~` or `/tmp` wakes nobody.
    Distant,
    /// All changes of its entries too.
    Near,
}

struct Source {
    watcher: RecommendedWatcher,
    _ended: ThreadEnd,
}

impl Source {
    fn new(messages: Sender<Message>, kinds: EventKindMask) -> notify::Result<Self> {
        let (alive, ended) = mpsc::channel();
        let handler = move |event| {
            let _held = &alive;
            let _ = messages.send(Message::Event(event));
        };
        let watcher = RecommendedWatcher::new(handler, Config::default().with_event_kinds(kinds))?;
        Ok(Self { watcher, _ended: ThreadEnd(ended) })
    }
}

/// notify does not join its thread, but the thread drops its handler last.
struct ThreadEnd(Receiver<()>);

impl Drop for ThreadEnd {
    fn drop(&mut self) {
        let _ = self.0.recv_timeout(Duration::from_secs(1));
    }
}

impl Subscriptions {
    pub fn new(messages: Sender<Message>) -> Self {
        let mut subscriptions = Self::default();
        let mut source = |kinds| Source::new(messages.clone(), kinds).map_err(|it| subscriptions.fall_back(&it)).ok();
        // Opening and reading are left out.
        let near = source(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let distant =
            cfg!(target_os = "linux").then(|| source(EventKindMask::MODIFY_NAME | EventKindMask::MODIFY_META));
        let distant = distant.flatten();
        Self { near, distant, ..subscriptions }
    }

    pub fn must_poll(&self) -> bool {
        self.near.is_none() || (cfg!(target_os = "linux") && self.distant.is_none()) || self.incomplete
    }

    pub fn len(&self) -> usize {
        self.folders.len()
    }

    pub fn contains(&self, folder: &Path) -> bool {
        self.folders.contains_key(folder)
    }

    pub fn clear(&mut self) {
        self.incomplete = false;
        for (folder, reach) in std::mem::take(&mut self.folders) {
            self.remove(&folder, reach);
        }
    }

    /// Resolves `path`, such that any later change of the result, or within a folder that it names, causes an event.
    pub fn follow(&mut self, path: &Path) -> Route {
        loop {
            let route = Route::to(path);
            let last = route.steps.iter().rposition(|step| step.metadata.is_dir()).unwrap_or_default();
            let mut grew = false;
            for (index, step) in route.steps.iter().enumerate().filter(|(_, step)| step.metadata.is_dir()) {
                let next = route.steps.get(index + 1);
                let is_near = index == last
                    || next.is_some_and(|next| next.metadata.is_symlink())
                    || next.is_some_and(|next| index + 1 == last && !self.hears_removal_of(&next.path, &step.path));
                grew |= self.add(&step.path, if is_near { Reach::Near } else { Reach::Distant });
            }
            if !grew {
                return route;
            }
        }
    }

    /// While a folder is some process's working directory, only its parent tells of its removal. But a folder is
    /// emptied before it is removed, and the loss of a subfolder that is followed has everything looked at again.
    fn hears_removal_of(&self, folder: &Path, parent: &Path) -> bool {
        let has_followed_subfolder = || self.folders.keys().any(|other| other.parent() == Some(folder));
        self.folders.get(parent) == Some(&Reach::Near) || (self.distant.is_some() && has_followed_subfolder())
    }

    fn source(&mut self, reach: Reach) -> Option<&mut Source> {
        if reach == Reach::Near { self.near.as_mut() } else { self.distant.as_mut() }
    }

    fn remove(&mut self, folder: &Path, reach: Reach) {
        if let Some(source) = self.source(reach) {
            let _ = source.watcher.unwatch(folder);
        }
    }

    fn add(&mut self, folder: &Path, reach: Reach) -> bool {
        if self.folders.get(folder).is_some_and(|known| *known >= reach) {
            return false;
        }
        let before = self.folders.insert(folder.to_owned(), reach);
        self.incomplete |= reach == Reach::Near && self.near.is_some() && super::may_change_silently(folder);
        let Some(source) = self.source(reach) else { return false };
        if let Err(error) = source.watcher.watch(folder, RecursiveMode::NonRecursive) {
            match &error.kind {
                // Its parent's events tell when either of these changes.
                ErrorKind::PathNotFound => {}
                ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::PermissionDenied && reach == Reach::Distant => {}
                _ => self.fall_back(&error),
            }
        }
        before.into_iter().for_each(|before| self.remove(folder, before));
        true
    }

    fn fall_back(&mut self, error: &notify::Error) {
        self.incomplete = true;
        if !std::mem::replace(&mut self.warned, true) {
            tracing::warn!("files are polled, so changes take effect later: the system cannot watch them: {error}");
        }
    }
}
