//! Which folders have changed, from inotify.
//!
//! The kernel queues an event before the call that caused it returns, and the queue is read here only when it is
//! needed. So no change is missed, as one could be while a watcher's thread has yet to run.

use super::listing;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// ext2 to ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS, ZFS and bcachefs. Another kind may be changed from another machine.
const LOCAL_FILE_SYSTEMS: [u32; 8] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0xf2f5_2010, 0x2fc1_2fc1, 0xca45_1a4e];
const CHANGES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

pub struct Watcher {
    queue: OwnedFd,
    watches: HashMap<PathBuf, i32>,
    /// A folder has one watch, also while it is known by both an old and a new path.
    paths: HashMap<i32, Vec<PathBuf>>,
    max_watches: usize,
}

impl Watcher {
    pub fn new() -> Option<Self> {
        let allowed: usize = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?.trim().parse().ok()?;
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        // The user's editor needs watches too.
        Some(Self { queue, watches: HashMap::new(), paths: HashMap::new(), max_watches: allowed / 4 })
    }

    /// Watches the folder that is now at `path`, and says whether that worked.
    pub fn watch(&mut self, path: &Path) -> bool {
        let old = self.watches.get(path).copied();
        let new = (old.is_some() || self.watches.len() < self.max_watches).then(|| self.add(path)).flatten();
        if new != old {
            self.unwatch(path);
            if let Some(watch) = new {
                self.watches.insert(path.into(), watch);
                self.paths.entry(watch).or_default().push(path.into());
            }
        }
        new.is_some()
    }

    fn add(&self, path: &Path) -> Option<i32> {
        let kind = rustix::fs::statfs(path).ok()?.f_type as u32;
        LOCAL_FILE_SYSTEMS.contains(&kind).then(|| inotify::add_watch(&self.queue, path, CHANGES).ok())?
    }

    pub fn unwatch(&mut self, path: &Path) {
        let Some(watch) = self.watches.remove(path) else { return };
        let paths = self.paths.entry(watch).or_default();
        paths.retain(|other| other != path);
        if paths.is_empty() {
            self.paths.remove(&watch);
            // The watch of a deleted folder is gone already.
            let _ = inotify::remove_watch(&self.queue, watch);
        }
    }

    /// Those since the last call, or none if the queue has lost some.
    pub fn changed_folders(&mut self) -> Option<HashSet<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        let (mut changed, mut is_complete) = (HashSet::new(), true);
        loop {
            let event = match events.next() {
                Ok(event) => event,
                Err(Errno::AGAIN) => return is_complete.then_some(changed),
                Err(_) => return None,
            };
            is_complete &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            let subfolder = name.filter(|_| event.events().contains(ReadFlags::ISDIR));
            // An event without a name says that the watch has ended.
            if subfolder.is_some() || name.is_none_or(listing::matters) {
                for folder in self.paths.get(&event.wd()).into_iter().flatten() {
                    changed.insert(folder.clone());
                    changed.extend(subfolder.map(|name| folder.join(name)));
                }
            }
        }
    }
}
