//! However a file gets there, it is reported once it is whole.
#![cfg(target_os = "linux")]

mod common;

use common::*;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use tenon_loader::Change::{self, Changed, Emptied, Removed};
use tenon_loader::{REMOVAL_DELAY, Targets, Watcher};

struct Watched {
    watcher: Watcher,
    batches: Receiver<Vec<Change>>,
    initial: Vec<PathBuf>,
}

impl Watched {
    fn new(targets: Targets) -> Self {
        let (sender, batches) = mpsc::channel();
        let watcher = Watcher::new(move |batch| drop(sender.send(batch))).unwrap();
        Self { initial: watcher.watch(targets), watcher, batches }
    }

    fn folder(folder: PathBuf) -> Self {
        Self::new(Targets { folders: vec![folder], files: vec![] })
    }

    #[track_caller]
    fn expect(&self, change: Change) {
        assert_eq!(self.batches.recv_timeout(PATIENCE).unwrap(), [change]);
    }

    #[track_caller]
    fn expect_silence(&self) {
        assert_eq!(self.batches.recv_timeout(REMOVAL_DELAY + Duration::from_millis(150)).ok(), None);
    }
}

fn move_in(scratch: &Scratch, name: &str, contents: &str) -> PathBuf {
    fs::rename(scratch.write("staged", contents), scratch.path(name)).unwrap();
    scratch.path(name)
}

fn point(scratch: &Scratch, link: &str, target: &str) {
    symlink(scratch.path(target), scratch.path("staged")).unwrap();
    fs::rename(scratch.path("staged"), scratch.path(link)).unwrap();
}

#[test]
fn counts_only_libraries_in_the_folder_and_its_subfolders() {
    let scratch = Scratch::new();
    let wanted = ["p/B.DLL", "p/a.so", "p/empty.so", "p/sub/c.dylib"];
    let wanted = wanted.map(|name| scratch.write(name, if name.contains("empty") { "" } else { "x" }));
    for name in ["p/notes.txt", "p/a.so.tmp", "p/sub/deeper/d.so"] {
        scratch.write(name, "x");
    }
    run(Command::new("mkfifo").arg(scratch.path("p/pipe.so")));
    symlink("loop.so", scratch.path("p/loop.so")).unwrap();
    symlink("circle", scratch.path("p/circle")).unwrap();
    let watched = Watched::folder(scratch.path("p"));
    assert_eq!(watched.initial, wanted);
    fs::read(&wanted[0]).unwrap();
    drop(File::options().write(true).open(&wanted[1]).unwrap());
    scratch.write("p/sub/deeper/e.so", "x");
    watched.expect_silence();
    watched.expect(Changed(move_in(&scratch, "p/new/f.so", "x")));
    watched.expect(Changed(move_in(&scratch, "p/new/f.so", "y")));
}

#[test]
fn reports_renames_copies_links_permissions_and_signatures() {
    let scratch = Scratch::new();
    let path = scratch.path("p/a.so");
    let watched = Watched::folder(scratch.path("p"));
    watched.expect(Changed(move_in(&scratch, "p/a.so", "renamed")));
    watched.expect(Changed(scratch.write("p/a.so", "copied in place")));
    chmod(&path, 0o600);
    watched.expect(Changed(path.clone()));
    chmod(&scratch.path("p"), 0o700);
    watched.expect(Changed(path.clone()));
    scratch.write("p/a.so.minisig", "signature");
    watched.expect(Changed(path.clone()));
    fs::remove_file(scratch.path("p/a.so.minisig")).unwrap();
    watched.expect(Changed(path));
    fs::hard_link(scratch.write("elsewhere/b", "x"), scratch.path("p/b.so")).unwrap();
    watched.expect(Changed(scratch.path("p/b.so")));
    watched.expect_silence();
}

#[test]
fn waits_for_a_writer_to_close() {
    let scratch = Scratch::new();
    let download = |name| {
        let mut file = File::create(scratch.path(name)).unwrap();
        file.set_len(10_000).unwrap();
        file.write_all(b"start").unwrap();
        file
    };
    let early = download("p/early.so");
    let watched = Watched::folder(scratch.path("p"));
    assert!(watched.initial.is_empty());
    let late = download("p/late.so");
    watched.expect_silence();
    drop(late);
    watched.expect(Changed(scratch.path("p/late.so")));
    drop(early);
    watched.expect(Changed(scratch.path("p/early.so")));
}

#[test]
fn a_removal_needs_a_lasting_absence() {
    let scratch = Scratch::new();
    let path = scratch.write("p/a.so", "old");
    let watched = Watched::folder(scratch.path("p"));
    fs::remove_file(&path).unwrap();
    watched.expect(Changed(scratch.write("p/a.so", "new")));
    watched.expect_silence();
    let start = Instant::now();
    fs::remove_file(&path).unwrap();
    watched.expect(Removed(path));
    assert!(start.elapsed() >= REMOVAL_DELAY);
}

#[test]
fn follows_a_link_and_its_target() {
    let scratch = Scratch::new();
    let link = scratch.path("p/a.so");
    let watched = Watched::folder(scratch.path("p"));
    scratch.write("one/lib", "1");
    point(&scratch, "p/a.so", "one/lib");
    watched.expect(Changed(link.clone()));
    scratch.write("one/lib", "edited");
    watched.expect(Changed(link.clone()));
    scratch.write("two/lib", "2");
    point(&scratch, "p/a.so", "two/lib");
    watched.expect(Changed(link.clone()));
    scratch.write("one/lib", "no longer the target");
    fs::remove_dir_all(scratch.path("two")).unwrap();
    watched.expect(Removed(link.clone()));
    move_in(&scratch, "two/lib", "back");
    watched.expect(Changed(link));
}

#[test]
fn follows_a_folder_that_comes_goes_and_moves() {
    let scratch = Scratch::new();
    let watched = Watched::folder(scratch.path("home").join("deep/p"));
    for _ in 0..3 {
        let path = move_in(&scratch, "home/deep/p/a.so", "x");
        watched.expect(Changed(path));
        fs::remove_dir_all(scratch.path("home")).unwrap();
    }
    let path = move_in(&scratch, "home/deep/p/a.so", "x");
    watched.expect(Changed(path.clone()));
    fs::rename(scratch.path("home"), scratch.path("moved")).unwrap();
    watched.expect(Removed(path.clone()));
    fs::rename(scratch.path("moved"), scratch.path("home")).unwrap();
    watched.expect(Changed(path));
}

#[test]
fn follows_a_folder_that_a_link_switches() {
    let scratch = Scratch::new();
    scratch.write("v1/a.so", "1");
    scratch.write("v2/a.so", "2");
    point(&scratch, "current", "v1");
    let watched = Watched::folder(scratch.path("current"));
    point(&scratch, "current", "v2");
    watched.expect(Changed(scratch.path("current/a.so")));
    scratch.write("v1/b.so", "1");
    scratch.write("v2/c.so", "2");
    watched.expect(Changed(scratch.path("current/c.so")));
}

#[test]
fn watches_named_files_and_changes_its_targets() {
    let scratch = Scratch::new();
    let config = scratch.path("profile").join("patch.yml");
    let watched = Watched::new(Targets { folders: vec![], files: vec![config.clone()] });
    watched.expect(Changed(move_in(&scratch, "profile/patch.yml", "a: 1")));
    scratch.write("profile/patch.yml", "");
    watched.expect_silence();
    watched.expect(Changed(scratch.write("profile/patch.yml", "a: 2")));
    watched.expect(Emptied(scratch.write("profile/patch.yml", "")));
    let library = scratch.write("p/a.so", "x");
    assert_eq!(watched.watcher.watch(Targets { folders: vec![scratch.path("p")], files: vec![] }), [library]);
    fs::remove_file(config).unwrap();
    watched.expect_silence();
    watched.expect(Changed(scratch.write("p/a.so", "new")));
}

#[test]
fn what_happens_during_a_callback_is_one_batch_even_in_a_flood() {
    let scratch = Scratch::new();
    let (sender, batches) = mpsc::channel();
    let (resume, resumed) = mpsc::channel::<()>();
    let watcher = Watcher::new(move |batch| _ = (sender.send(batch), resumed.recv())).unwrap();
    scratch.write("p/other", "");
    let folder = scratch.path("p");
    watcher.watch(Targets { folders: vec![folder.clone()], files: vec![] });
    // Declared after the watcher, so that a failure frees the callback before the watcher waits for it.
    let resume = { resume };
    move_in(&scratch, "p/first.so", "x");
    batches.recv_timeout(PATIENCE).unwrap();
    let together = ["p/a.so", "p/b.so"].map(|name| Changed(move_in(&scratch, name, "x")));
    for index in 0..20_000 {
        File::create(folder.join(index.to_string())).unwrap();
    }
    drop(resume);
    assert_eq!(batches.recv_timeout(PATIENCE).unwrap(), together);
    let last = move_in(&scratch, "p/last.so", "x");
    assert_eq!(batches.recv_timeout(PATIENCE).unwrap(), [Changed(last)]);
}

#[test]
fn polling_finds_the_same_changes() {
    let scratch = Scratch::new();
    let (sender, batches) = mpsc::channel();
    let watcher = Watcher::polling(move |batch| drop(sender.send(batch))).unwrap();
    let initial = watcher.watch(Targets { folders: vec![scratch.path("p")], files: vec![] });
    let watched = Watched { watcher, batches, initial };
    watched.expect(Changed(move_in(&scratch, "p/sub/a.so", "x")));
    fs::remove_file(scratch.path("p/sub/a.so")).unwrap();
    watched.expect(Removed(scratch.path("p/sub/a.so")));
}

#[test]
fn notices_a_folder_that_is_made_again_while_it_is_held_open() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("home/plugins")).unwrap();
    let targets = Targets { folders: vec![scratch.path("home/plugins")], files: vec![scratch.path("home/rows.yml")] };
    let watched = Watched::new(targets);
    let _held = ["home", "home/plugins"].map(|folder| File::open(scratch.path(folder)).unwrap());
    fs::remove_dir_all(scratch.path("home")).unwrap();
    watched.expect_silence();
    fs::create_dir_all(scratch.path("home/plugins")).unwrap();
    watched.expect(Changed(move_in(&scratch, "home/plugins/a.so", "x")));
}

#[test]
fn the_system_sends_nothing_for_writes_above_the_home() {
    use std::os::unix::fs::MetadataExt;
    const MODIFY_CLOSE_CREATE_DELETE: u32 = 0x2 | 0x8 | 0x100 | 0x200;
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("user/home/plugins")).unwrap();
    let (folders, files) = (vec![scratch.path("user/home/plugins")], vec![scratch.path("user/home/rows.yml")]);
    let _watched = Watched::new(Targets { folders, files });
    let hears_writes_in = |folder: &str| {
        let inode = format!(" ino:{:x} ", fs::metadata(scratch.path(folder)).unwrap().ino());
        let infos =
            fs::read_dir("/proc/self/fdinfo").unwrap().filter_map(|it| fs::read_to_string(it.ok()?.path()).ok());
        let infos = String::from_iter(infos);
        let mask = |line: &str| u32::from_str_radix(line.split_once(" mask:")?.1.split(' ').next()?, 16).ok();
        let masks = Vec::from_iter(infos.lines().filter(|line| line.contains(&inode)).filter_map(mask));
        assert!(!masks.is_empty(), "{folder} is not watched at all");
        masks.iter().any(|mask| mask & MODIFY_CLOSE_CREATE_DELETE != 0)
    };
    assert_eq!(["user", "user/home", "user/home/plugins"].map(hears_writes_in), [false, true, true]);
}
