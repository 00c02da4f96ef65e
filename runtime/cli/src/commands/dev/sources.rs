//! Notices that a project's sources were saved.

use super::project::MAKEFILE;
use crate::cargo::{Layout, MANIFEST};
use crate::home;
use crate::stop::Stop;
use anyhow::Result;
use notify::event::{AccessKind, AccessMode, CreateKind, EventKind, ModifyKind};
use notify::{PollWatcher, RecommendedWatcher, RecursiveMode, Watcher};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// An editor's save is a few operations in a row. Only Linux says when a write is complete.
const QUIET: Duration = Duration::from_millis(if cfg!(target_os = "linux") { 2 } else { 30 });

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Saved {
    Code,
    /// A manifest or a folder, so there may be other crates.
    Layout,
}

pub struct Sources {
    watcher: RecommendedWatcher,
    /// For the folders that the system does not report on. It is started with the first.
    poller: Option<PollWatcher>,
    is_polled: bool,
    sender: Sender<Option<notify::Event>>,
    /// `None` means stop.
    events: Receiver<Option<notify::Event>>,
    folders: BTreeSet<PathBuf>,
    /// The files that count whatever their names are.
    inputs: BTreeSet<PathBuf>,
}

impl Sources {
    /// With `is_polled`, it relies on no event of the system's.
    pub fn new(stop: &Stop, is_polled: bool) -> Result<Self> {
        let (sender, events) = mpsc::channel();
        let stopper = sender.clone();
        stop.on_request(move || drop(stopper.send(None)));
        let watcher = notify::recommended_watcher(forward(sender.clone(), is_save))?;
        Ok(Self { watcher, poller: None, is_polled, sender, events, folders: BTreeSet::new(), inputs: BTreeSet::new() })
    }

    pub fn watch(&mut self, root: &Path, layout: &Layout) {
        self.watch_tree(root);
        layout.packages.iter().for_each(|package| self.watch_tree(package));
        layout.workspaces.iter().for_each(|manifest| self.watch_input(manifest.clone()));
    }

    /// Cargo lists what went into a library beside it: included files, and those that build scripts name.
    pub fn learn_inputs_of(&mut self, artifact: &Path) {
        let rule = std::fs::read_to_string(artifact.with_extension("d")).unwrap_or_default().replace("\\ ", "\0");
        let target = artifact.ancestors().nth(2).unwrap_or(artifact);
        let inputs = rule.split_whitespace().skip(1).map(|input| PathBuf::from(input.replace('\0', " ")));
        for input in inputs.filter(|input| !input.starts_with(target)) {
            self.watch_input(input.canonicalize().unwrap_or(input));
        }
    }

    fn watch_input(&mut self, file: PathBuf) {
        file.parent().into_iter().for_each(|folder| self.watch_folder(folder));
        self.inputs.insert(file);
    }

    /// A recursive watch would take in cargo's output, which is far larger.
    fn watch_tree(&mut self, folder: &Path) {
        self.watch_folder(folder);
        for entry in home::entries(folder).into_iter().filter(|entry| may_hold_sources(entry)) {
            self.watch_tree(&entry);
        }
    }

    fn watch_folder(&mut self, folder: &Path) {
        if self.folders.insert(folder.to_owned())
            && let Err(error) = self.subscribe(folder)
        {
            tracing::warn!("saves in {} will not be noticed: {error}", folder.display());
        }
    }

    fn subscribe(&mut self, folder: &Path) -> notify::Result<()> {
        if !self.is_polled && !tenon_loader::may_change_silently(folder) {
            return self.watcher.watch(folder, RecursiveMode::NonRecursive);
        }
        let poller = match self.poller.take() {
            Some(poller) => poller,
            None => {
                let config = notify::Config::default().with_poll_interval(tenon_loader::POLL_INTERVAL);
                PollWatcher::new(forward(self.sender.clone(), is_polled_save), config)?
            }
        };
        self.poller.insert(poller).watch(folder, RecursiveMode::NonRecursive)
    }

    /// Waits for a save, which may have happened during the last build. `None` means stop.
    pub fn wait(&mut self) -> Option<Saved> {
        let mut saved = None;
        while saved.is_none() {
            let event = self.events.recv().ok()??;
            saved = self.judge(&event);
        }
        let mut until = Instant::now() + QUIET;
        while let Ok(event) = self.events.recv_timeout(until.saturating_duration_since(Instant::now())) {
            if let Some(more) = self.judge(&event?) {
                (saved, until) = (saved.max(Some(more)), Instant::now() + QUIET);
            }
        }
        saved
    }

    fn judge(&mut self, event: &notify::Event) -> Option<Saved> {
        let judge = |path: &PathBuf| {
            if path.ends_with(MANIFEST) {
                return Some(Saved::Layout);
            }
            // A folder that is made again needs a new watch.
            let watched = self.folders.len();
            self.folders.retain(|folder| !folder.starts_with(path));
            let was_folder = self.folders.len() < watched;
            let is_folder = may_hold_sources(path);
            if is_folder {
                self.watch_tree(path);
            }
            if was_folder || is_folder {
                return Some(Saved::Layout);
            }
            (is_source(path) || self.inputs.contains(path)).then_some(Saved::Code)
        };
        event.paths.iter().filter_map(judge).max().or(event.need_rescan().then_some(Saved::Layout))
    }
}

fn forward(sender: Sender<Option<notify::Event>>, counts: fn(&notify::Event) -> bool) -> impl notify::EventHandler {
    move |event: notify::Result<notify::Event>| {
        if let Some(event) = event.ok().filter(|event| event.need_rescan() || counts(event)) {
            drop(sender.send(Some(event)));
        }
    }
}

/// A folder's time changes with each of its entries, which have events of their own.
fn is_polled_save(event: &notify::Event) -> bool {
    !(event.kind.is_modify() && event.paths.iter().all(|path| path.is_dir()))
}

fn is_save(event: &notify::Event) -> bool {
    match event.kind {
        EventKind::Access(access) => access == AccessKind::Close(AccessMode::Write),
        EventKind::Modify(ModifyKind::Name(_)) | EventKind::Create(CreateKind::Folder) | EventKind::Remove(_) => true,
        _ => !cfg!(target_os = "linux"),
    }
}

/// Whether it counts before any build has said what it reads.
fn is_source(path: &Path) -> bool {
    let has_extension = |wanted: &str| path.extension().is_some_and(|extension| extension == wanted);
    let is_named = [MAKEFILE, "client.js", home::PATCH_FILE].iter().any(|name| path.ends_with(name));
    is_named || (["rs", "c", "h", "cc", "cpp", "hpp"].into_iter().any(has_extension) && !is_hidden(path))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn may_hold_sources(path: &Path) -> bool {
    let is_output = || path.join("CACHEDIR.TAG").exists() || path.ends_with("node_modules");
    path.symlink_metadata().is_ok_and(|found| found.is_dir()) && !is_hidden(path) && !is_output()
}
