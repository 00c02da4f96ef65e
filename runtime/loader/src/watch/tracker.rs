//! Which files there are, which need a look, and what has been reported of each.

use super::groups::Groups;
use super::look::Look;
use super::subscriptions::Subscriptions;
use super::{Change, EMPTYING_DELAY, POLL_INTERVAL, REMOVAL_DELAY, SIGNATURE_DELAY, Targets};
use crate::file::is_library_name;
use crate::signature::SIGNATURE_EXTENSION;
use notify::event::{AccessKind, AccessMode, EventKind, ModifyKind};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// A file is created a moment before it is open for writing, and some changes are followed by no close.
const SHORT_QUIET: Duration = Duration::from_millis(50);
/// The wait for a close when the system does not say whether there is a writer. Only Linux reports closes.
const LONG_QUIET: Duration = Duration::from_millis(if cfg!(target_os = "linux") { 5000 } else { 200 });
/// A close is reported a moment before the file counts as closed, and not at all if it was opened by another name.
const FIRST_RECHECK: Duration = Duration::from_micros(100);
const LONGEST_RECHECK: Duration = Duration::from_secs(1);

type LacksSignature = dyn Fn(&Path) -> bool + Send;

pub(super) struct Tracker {
    pub lacks_signature: Box<LacksSignature>,
    pub groups: Groups,
    subscriptions: Subscriptions,
    targets: Targets,
    files: BTreeMap<PathBuf, Tracked>,
    /// For the real path of each folder whose libraries count, the paths by which it was reached.
    listed: HashMap<PathBuf, Vec<PathBuf>>,
    /// The real paths on the ways to those folders.
    ways: HashSet<PathBuf>,
    rescan_at: Option<Instant>,
}

#[derive(Default)]
struct Tracked {
    /// The real paths whose events concern it.
    places: Vec<PathBuf>,
    /// Its fingerprint when it was last reported.
    reported: Option<u64>,
    look_at: Option<Instant>,
    absent_since: Option<Instant>,
    /// When it was last written to, if no close has followed.
    written_at: Option<Instant>,
    recheck: Duration,
    /// Its fingerprint while it has been waiting for a signature, and when that wait ends.
    unsigned: Option<(u64, Instant)>,
    /// There is nothing of its name, and nothing left to report.
    gone: bool,
}

impl Tracker {
    pub fn new(subscriptions: Subscriptions) -> Self {
        let (groups, targets, files, listed, ways, rescan_at) = Default::default();
        Self { lacks_signature: Box::new(|_| false), groups, subscriptions, targets, files, listed, ways, rescan_at }
    }

    pub fn retarget(&mut self, targets: Targets, read_at: Option<SystemTime>) -> Vec<PathBuf> {
        self.files.retain(|path, _| targets.covers(path));
        let before = std::mem::replace(&mut self.targets, targets);
        self.rescan();
        for (path, file) in self.files.iter_mut().filter(|(path, _)| !before.covers(path)) {
            let look = Look::at(path, &mut self.subscriptions);
            let is_news = read_at.is_some_and(|time| look.has_changed_since(time));
            file.reported = look.fingerprint().filter(|_| !is_news && look.has_writer() != Some(true));
            if file.reported.is_some() {
                (file.places, file.look_at) = (look.places(), None);
            }
        }
        self.files.iter().filter(|(_, file)| file.reported.is_some()).map(|(path, _)| path.clone()).collect()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.files
            .values()
            .filter_map(|file| file.look_at)
            .chain(self.rescan_at)
            .chain(self.groups.next_deadline())
            .min()
    }

    pub fn note(&mut self, event: notify::Result<notify::Event>) {
        match event {
            Ok(event) if !event.need_rescan() => event.paths.iter().for_each(|path| self.note_path(path, event.kind)),
            _ => self.rescan_at = Some(Instant::now()),
        }
    }

    fn note_path(&mut self, path: &Path, kind: EventKind) {
        let is_write = matches!(kind, EventKind::Access(_) | EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Any));
        let is_signature = path.extension().is_some_and(|extension| extension == SIGNATURE_EXTENSION);
        let subject = if is_signature { &path.with_extension("") } else { path };
        let folders = path.parent().and_then(|parent| self.listed.get(parent)).map_or(&[][..], Vec::as_slice);

        let may_be_subfolder = || {
            folders.iter().any(|folder| self.targets.folders.contains(folder))
                && path.symlink_metadata().is_ok_and(|found| may_be_folder(path, found.file_type()))
        };
        if !is_write && (self.ways.contains(path) || self.subscriptions.contains(path) || may_be_subfolder()) {
            self.rescan_at = Some(Instant::now());
        }
        if let Some(name) = subject.file_name().filter(|_| is_library_name(subject)) {
            for folder in folders {
                let file = self.files.entry(folder.join(name)).or_default();
                if file.places.is_empty() {
                    file.places.push(subject.to_owned());
                }
            }
        }
        let is_concerned = |place: &PathBuf| [path, subject].iter().any(|path| path.as_os_str() == place.as_os_str());
        for file in self.files.values_mut().filter(|file| file.places.iter().any(is_concerned)) {
            file.note(path, kind);
        }
    }

    /// Looks at whatever is due.
    pub fn settle(&mut self) -> Vec<Change> {
        let rescanning = self.rescan_at.is_some_and(|at| at <= Instant::now());
        if rescanning {
            self.rescan();
        }
        let (now, subscribed) = (Instant::now(), self.subscriptions.len());
        let mut changes = Vec::new();
        self.files.retain(|path, file| {
            if file.look_at.is_some_and(|at| at <= now) {
                changes.extend(file.settle(
                    path,
                    &Look::at(path, &mut self.subscriptions),
                    now,
                    &*self.lacks_signature,
                ));
            }
            !file.gone || self.targets.files.contains(path)
        });
        // When a link leads somewhere new, some subscriptions may be of no more use.
        if self.subscriptions.must_poll() || (self.subscriptions.len() > subscribed && !rescanning) {
            self.rescan_at.get_or_insert(now + POLL_INTERVAL);
        }
        let is_on_its_way = |path: &Path| self.files.get(path).is_some_and(|file| file.look_at.is_some());
        self.groups.pass(changes, is_on_its_way)
    }

    /// Starts afresh. A folder that was made again may have the same name and inode, but it needs a new subscription.
    fn rescan(&mut self) {
        self.rescan_at = None;
        self.subscriptions.clear();
        self.listed.clear();
        self.ways.clear();
        for folder in self.targets.folders.clone() {
            for subfolder in self.list(&folder) {
                self.list(&subfolder);
            }
        }
        for path in &self.targets.files {
            self.files.entry(path.clone()).or_default();
        }
        let now = Instant::now();
        self.files.values_mut().for_each(|file| file.look_at = Some(now));
    }

    /// Tracks the libraries in `folder`, and returns what may be its subfolders.
    fn list(&mut self, folder: &Path) -> Vec<PathBuf> {
        let route = self.subscriptions.follow(folder);
        self.ways.extend(route.steps.into_iter().map(|step| step.path).chain([route.end.clone()]));
        let Ok(entries) = route.found.and_then(|_| fs::read_dir(&route.end)) else { return Vec::new() };
        self.listed.entry(route.end).or_default().push(folder.to_owned());
        let mut subfolders = Vec::new();
        for entry in entries.flatten() {
            let path = folder.join(entry.file_name());
            if entry.file_type().is_ok_and(|kind| may_be_folder(&path, kind)) {
                subfolders.push(path);
            } else if is_library_name(&path) {
                self.files.entry(path).or_default();
            }
        }
        subfolders
    }
}

/// A dangling link may come to lead to a folder.
fn may_be_folder(path: &Path, kind: fs::FileType) -> bool {
    kind.is_dir() || (kind.is_symlink() && !is_library_name(path))
}

impl Targets {
    fn covers(&self, path: &Path) -> bool {
        let in_folder = |folder: &PathBuf| path.ancestors().skip(1).take(2).any(|ancestor| ancestor == folder);
        self.files.iter().any(|file| file == path) || (is_library_name(path) && self.folders.iter().any(in_folder))
    }
}

impl Tracked {
    fn note(&mut self, path: &Path, kind: EventKind) {
        let now = Instant::now();
        match kind {
            EventKind::Create(_) if is_link(path) => self.written_at = None,
            EventKind::Create(_) | EventKind::Modify(ModifyKind::Data(_)) => self.written_at = Some(now),
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(_))
            | EventKind::Remove(_) => self.written_at = None,
            _ => {}
        }
        (self.look_at, self.recheck) = (Some(now), Duration::ZERO);
    }

    fn settle(&mut self, path: &Path, look: &Look, now: Instant, lacks_signature: &LacksSignature) -> Option<Change> {
        (self.places, self.look_at, self.gone) = (look.places(), None, false);
        let Some(fingerprint) = look.fingerprint() else {
            let removal = *self.absent_since.get_or_insert(now) + REMOVAL_DELAY;
            if self.reported.is_some() && now < removal {
                self.look_at = Some(removal);
                return None;
            }
            (self.gone, self.written_at) = (look.is_vacant(path), None);
            return self.reported.take().map(|_| Change::Removed(path.to_owned()));
        };
        self.absent_since = None;
        if self.reported == Some(fingerprint) {
            return None;
        }
        let is_emptied = look.is_empty() && !is_library_name(path);
        let least = if is_emptied && self.reported.is_some() { EMPTYING_DELAY } else { SHORT_QUIET };
        self.look_at = self
            .wait_for_writer(look, now, least)
            .or_else(|| self.wait_for_signature(path, fingerprint, lacks_signature));
        if self.look_at.is_some() {
            return None;
        }
        (self.reported, self.written_at, self.unsigned) = (Some(fingerprint), None, None);
        Some(if is_emptied { Change::Emptied } else { Change::Changed }(path.to_owned()))
    }

    /// When to look again, if the rest of a library and its signature may be on its way.
    fn wait_for_signature(&mut self, path: &Path, fingerprint: u64, lacks: &LacksSignature) -> Option<Instant> {
        if !is_library_name(path) || !lacks(path) {
            return None;
        }
        self.unsigned.take_if(|(known, _)| *known != fingerprint);
        let (_, until) = *self.unsigned.get_or_insert_with(|| (fingerprint, Instant::now() + SIGNATURE_DELAY));
        (Instant::now() < until).then_some(until)
    }

    /// When to look again, if the file may not be complete.
    fn wait_for_writer(&mut self, look: &Look, now: Instant, least: Duration) -> Option<Instant> {
        let quiet = match look.has_writer() {
            Some(true) => {
                self.recheck = (self.recheck * 2).clamp(FIRST_RECHECK, LONGEST_RECHECK);
                return Some(now + self.recheck);
            }
            Some(false) => least,
            None if look.is_empty() => least,
            None => LONG_QUIET,
        };
        // A look can come before the event of the file's creation.
        if look.is_empty() {
            self.written_at.get_or_insert(now);
        }
        self.written_at.map(|written| written + quiet).filter(|&until| now < until)
    }
}

/// Links and folders are created whole, and no close follows.
fn is_link(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| {
        #[cfg(unix)]
        let is_hard_link = std::os::unix::fs::MetadataExt::nlink(&found) > 1;
        #[cfg(not(unix))]
        let is_hard_link = false;
        is_hard_link || !found.is_file()
    })
}
