//! The folders about which the system sends events.

use super::Message;
use crate::route::Route;
use notify::{Config, ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

/// By default there are none, and the tracker polls.
#[derive(Default)]
pub(super) struct Subscriptions {
    source: Option<Source>,
    folders: HashSet<PathBuf>,
    /// Some folder could not be subscribed to since the last [`clear`](Self::clear).
    incomplete: bool,
    warned: bool,
}

struct Source {
    watcher: RecommendedWatcher,
    _ended: ThreadEnd,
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
        let (alive, ended) = mpsc::channel();
        let handler = move |event| {
            let _held = &alive;
            let _ = messages.send(Message::Event(event));
        };
        // Opening and reading are left out.
        let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let mut subscriptions = Self::default();
        match RecommendedWatcher::new(handler, config) {
            Ok(watcher) => subscriptions.source = Some(Source { watcher, _ended: ThreadEnd(ended) }),
            Err(error) => subscriptions.fall_back(&error),
        }
        subscriptions
    }

    pub fn must_poll(&self) -> bool {
        self.source.is_none() || self.incomplete
    }

    pub fn len(&self) -> usize {
        self.folders.len()
    }

    pub fn contains(&self, folder: &Path) -> bool {
        self.folders.contains(folder)
    }

    pub fn clear(&mut self) {
        self.incomplete = false;
        for folder in self.folders.drain() {
            if let Some(source) = &mut self.source {
                let _ = source.watcher.unwatch(&folder);
            }
        }
    }

    /// Resolves `path`, such that any later change of the result, or within a folder that it names, causes an event.
    pub fn follow(&mut self, path: &Path) -> Route {
        loop {
            let route = Route::to(path);
            let mut grew = false;
            for (index, step) in route.steps.iter().enumerate().filter(|(_, step)| step.metadata.is_dir()) {
                let next = route.steps.get(index + 1);
                let near = index + 2 >= route.steps.len() || next.is_some_and(|next| next.metadata.is_symlink());
                // Elsewhere, watching a distant ancestor reports its whole tree or locks it.
                if near || cfg!(target_os = "linux") {
                    grew |= self.add(&step.path, near);
                }
            }
            if !grew {
                return route;
            }
        }
    }

    fn add(&mut self, folder: &Path, essential: bool) -> bool {
        if self.folders.contains(folder) {
            return false;
        }
        self.folders.insert(folder.to_owned());
        let Some(source) = &mut self.source else { return false };
        if let Err(error) = source.watcher.watch(folder, RecursiveMode::NonRecursive) {
            match &error.kind {
                // Its parent's events tell when either of these changes.
                ErrorKind::PathNotFound => {}
                ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::PermissionDenied && !essential => {}
                _ => self.fall_back(&error),
            }
        }
        true
    }

    fn fall_back(&mut self, error: &notify::Error) {
        self.incomplete = true;
        if !std::mem::replace(&mut self.warned, true) {
            tracing::warn!("files are polled, so changes take effect later: the system cannot watch them: {error}");
        }
    }
}
