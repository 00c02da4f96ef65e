//! Threads sleep when idle and end with their owners. One test, since it counts the threads of the whole process.
#![cfg(target_os = "linux")]

mod common;

use common::*;
use std::time::{Duration, Instant};
use std::{fs, thread};
use tenon_loader::{LibraryFile, Targets, Watcher};

fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline);
        thread::sleep(Duration::from_millis(5));
    }
}

fn switches_of_own_threads() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses = tasks.map(|task| fs::read_to_string(task.path().join("status")).unwrap());
    let own = statuses.filter(|status| status.starts_with("Name:\ttenon-"));
    own.map(|status| status.lines().filter(|line| line.contains("ctxt_switches")).collect()).collect()
}

#[test]
fn nothing_wakes_when_idle_and_nothing_is_left() {
    let scratch = Scratch::new();
    let file = LibraryFile::read(scratch.plugin("plugins/a.so", "", "1", &[])).unwrap();
    let resources = || (count("/proc/self/task"), count("/proc/self/fd"));
    let (before, loader) = (resources(), scratch.loader());
    assert_eq!(resources(), before);
    for _ in 0..200 {
        loader.discard(loader.map(&file).unwrap(), "a");
    }
    let watcher = Watcher::new(drop).unwrap();
    watcher.watch(Targets { folders: vec![scratch.path("plugins")], files: vec![] });
    eventually(|| {
        let switches = switches_of_own_threads();
        thread::sleep(Duration::from_millis(700));
        switches.len() == 2 && switches == switches_of_own_threads()
    });
    drop((loader, watcher));
    eventually(|| resources() == before);
    assert!(!is_mapped(&scratch.path("copies")));
}
