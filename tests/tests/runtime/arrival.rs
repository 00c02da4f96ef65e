//! Every way in which a file reaches a watched folder.

use crate::support::*;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::mpsc::Receiver;

fn provider(n: u32) -> Puppet {
    puppet(&format!("a{n}")).provides(Alpha)
}

fn watched(puppets: impl IntoIterator<Item = Puppet>) -> (Rig, Receiver<Event>) {
    let rig = Scratch::with(puppets).start(|builder| builder);
    let events = rig.runtime.events();
    (rig, events)
}

#[track_caller]
fn next_change(events: &Receiver<Event>) -> Summary {
    changed(vec![events.recv_timeout(PATIENCE).unwrap()])
}

/// Adds a plugin and then replaces it twice, each time by `deliver(from, to)`.
#[track_caller]
fn arrives_by(deliver: impl Fn(&Path, &Path)) {
    let (rig, events) = watched([]);
    for n in 1..=3 {
        deliver(&rig.build(&provider(n)).drop_into(rig.root(), &format!("source{n}")), &rig.file("a"));
        let summary = next_change(&events);
        assert_eq!(if n == 1 { summary.loaded } else { summary.swapped }, ["a"]);
        assert_eq!(rig.who(Alpha), format!("a{n}"));
    }
}

#[test]
fn by_rename() {
    arrives_by(|from, to| fs::rename(from, to).unwrap());
}

#[test]
fn by_a_copy_in_place() {
    arrives_by(|from, to| _ = fs::copy(from, to).unwrap());
}

#[test]
fn by_a_slow_download_that_sets_the_full_length_first() {
    arrives_by(|from, to| {
        let (bytes, mut file) = (fs::read(from).unwrap(), File::create(to).unwrap());
        file.set_len(bytes.len() as u64).unwrap();
        for part in bytes.chunks(bytes.len() / 4) {
            std::thread::sleep(std::time::Duration::from_millis(70));
            file.write_all(part).unwrap();
        }
    });
}

#[test]
fn by_deleting_and_then_linking_as_cargo_does() {
    arrives_by(|from, to| {
        let _ = fs::remove_file(to);
        fs::hard_link(from, to).unwrap();
    });
}

#[test]
fn by_deleting_and_then_copying_as_install_does() {
    arrives_by(|from, to| {
        let _ = fs::remove_file(to);
        fs::copy(from, to).unwrap();
    });
}

#[test]
fn by_a_symbolic_link() {
    arrives_by(|from, to| {
        let _ = fs::remove_file(to);
        symlink(from, to).unwrap();
    });
}

#[test]
fn by_a_change_to_a_links_target() {
    arrives_by(|from, to| {
        let target = from.with_file_name("target.so");
        fs::rename(from, &target).unwrap();
        if !to.is_symlink() {
            symlink(target, to).unwrap();
        }
    });
}

#[test]
fn while_the_edit_that_first_names_it_is_still_being_applied() {
    let scratch = Scratch::new();
    let rows = scratch.path("rows.yml");
    let rig = scratch.start(|builder| builder.optional_patch_file(&rows));
    let put = |puppet: Puppet| rig.build(&puppet).drop_into(rig.root(), "a");
    fs::write(&rows, format!("- insert: [{{name: {:?}}}]", put(provider(1).does([wait("go")])))).unwrap();
    rig.await_note("a1 at go");
    // The times of files advance in ticks.
    std::thread::sleep(std::time::Duration::from_millis(20));
    put(provider(2));
    rig.open("go");
    wait_until("the second build", || rig.ask(Alpha, [Who]).is_ok_and(|who| who == "a2"));
}

#[test]
fn under_another_name_just_after_the_old_file_was_deleted() {
    let (rig, events) = watched([provider(1)]);
    let next = rig.build(&provider(2)).drop_into(rig.root(), "next");
    fs::remove_file(rig.file("a")).and_then(|()| fs::rename(next, rig.file("renamed"))).unwrap();
    assert_eq!(next_change(&events).swapped, ["a"]);
}

#[test]
fn a_removal_that_lasts_takes_effect() {
    let (rig, events) = watched([provider(1)]);
    fs::remove_file(rig.file("a")).unwrap();
    assert_eq!(next_change(&events).removed, ["a"]);
}

#[test]
fn of_writes_in_quick_succession_the_last_wins() {
    let (rig, events) = watched([provider(0)]);
    let builds = [1, 2, 3].map(|n| rig.build(&provider(n)));
    builds.iter().for_each(|build| drop(build.drop_into(rig.folder(), "a")));
    wait_until("the last build", || rig.who(Alpha) == "a3");
    rig.settle();
    assert_eq!(rig.who(Alpha), "a3");
    assert!(events.try_iter().all(|event| changed(vec![event]).swapped == ["a"]));
}

#[test]
fn renaming_a_file_or_writing_the_same_bytes_restarts_nothing() {
    let rig = Rig::new([provider(1).noting()]);
    assert!(rig.put(provider(1).noting()).is_empty());
    fs::rename(rig.file("a"), rig.file("renamed")).unwrap();
    assert!(rig.runtime.rescan().is_empty());
    rig.saw(&["a1 up"]);
    assert_eq!(rig.plugin("a").file, Some(rig.file("renamed")));
}

#[test]
fn only_libraries_in_the_folder_and_its_direct_subfolders_count() {
    let (rig, events) = watched([]);
    fs::create_dir_all(rig.path("plugins/sub/deeper")).unwrap();
    fs::write(rig.path("plugins/b.so.bak"), rig.build(&puppet("b1")).bytes()).unwrap();
    rig.build(&puppet("c1")).drop_into(rig.path("plugins/sub/deeper"), "c");
    rig.build(&provider(1)).drop_into(rig.path("plugins/sub"), "a");
    assert_eq!(next_change(&events).loaded, ["a"]);
    assert!(rig.runtime.rescan().is_empty());
}

#[test]
fn a_change_is_one_log_line_with_what_was_swapped_and_restarted() {
    let rig = Rig::new([puppet("lighthouse1").provides(Alpha), puppet("keeper1").injects(Alpha)]);
    rig.put(puppet("lighthouse2").provides(Alpha));
    let [line] = &logged("swapped lighthouse")[..] else { panic!("{:?}", logged("lighthouse")) };
    mentions(line, &[&rig.plugin("lighthouse").build, "; restarted keeper in ", " ms"]);
}
