//! Plugin folders that are not what a tidy user would make.

use crate::support::*;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

fn provider(n: u32) -> Puppet {
    puppet(&format!("a{n}")).provides(Alpha)
}

#[track_caller]
fn comes_to_serve(rig: &Rig, label: &str) {
    wait_until(label, || rig.ask(Alpha, [Who]).is_ok_and(|who| who == label));
}

#[test]
fn pipes_link_loops_and_20000_other_files_are_passed_over() {
    let scratch = Scratch::with([provider(1)]);
    let litter = |scratch: &Scratch, tag: &str| {
        let at = |name: &str| scratch.folder().join(format!("{tag}{name}"));
        assert!(Command::new("mkfifo").arg(at("pipe.so")).status().unwrap().success());
        [("loop.so", "loop.so"), ("ping", "pong"), ("pong", "ping")]
            .iter()
            .for_each(|(to, from)| symlink(at(to), at(from)).unwrap());
        symlink("/dev/zero", at("device.so")).unwrap();
        fs::create_dir(at("folder.so")).unwrap();
        (0..10_000).for_each(|n| fs::write(at(&format!("{n}.txt")), "").unwrap());
    };
    litter(&scratch, "early-");
    let rig = scratch.start(|builder| builder.strict());
    litter(&rig, "late-");
    rig.write(&provider(2));
    comes_to_serve(&rig, "a2");
    assert_eq!(rig.runtime.status().problems, []);
}

#[test]
fn a_folder_is_deleted_made_again_moved_and_switched_by_a_link() {
    let rig = Scratch::with([provider(1)]).start(|builder| builder);
    fs::remove_dir_all(rig.folder()).unwrap();
    wait_until("the plugin to go", || rig.states().is_empty());
    fs::create_dir(rig.folder()).unwrap();
    rig.write(&provider(2));
    comes_to_serve(&rig, "a2");

    fs::create_dir(rig.path("next")).unwrap();
    rig.build(&provider(3)).drop_into(rig.path("next"), "a");
    fs::rename(rig.folder(), rig.path("old")).and_then(|()| fs::rename(rig.path("next"), rig.folder())).unwrap();
    comes_to_serve(&rig, "a3");

    fs::rename(rig.folder(), rig.path("next")).and_then(|()| symlink("old", rig.folder())).unwrap();
    comes_to_serve(&rig, "a2");
    symlink("next", rig.path("link")).and_then(|()| fs::rename(rig.path("link"), rig.folder())).unwrap();
    comes_to_serve(&rig, "a3");
    rig.write(&provider(4));
    comes_to_serve(&rig, "a4");
}

#[test]
fn a_folder_that_cannot_be_listed_does_not_pass_for_an_empty_one() {
    let rig = Scratch::with([provider(1)]).start(|builder| builder);
    let events = rig.runtime.events();
    // Permissions would not stop root.
    fs::rename(rig.folder(), rig.path("aside")).and_then(|()| symlink(rig.folder(), rig.folder())).unwrap();
    assert_eq!(changed(vec![events.recv_timeout(PATIENCE).unwrap()]).removed, ["a"]);
    mentions(refused(vec![events.recv_timeout(PATIENCE).unwrap()]), &["plugins", "cannot be listed"]);
    mentions(rig.builder().strict().start().err().unwrap(), &["cannot be listed"]);

    fs::remove_file(rig.folder()).and_then(|()| fs::rename(rig.path("aside"), rig.folder())).unwrap();
    comes_to_serve(&rig, "a1");
    rig.settle();
    assert_eq!(rig.runtime.status().problems, []);
}

#[test]
fn two_hosts_follow_one_folder() {
    let rig = Scratch::with([provider(1)]).start(|builder| builder);
    let second = rig.builder().start().unwrap();
    rig.write(&provider(2));
    comes_to_serve(&rig, "a2");
    wait_until("the second host", || answer(&second, Alpha, [Who]).unwrap() == "a2");
    drop(second);
    rig.write(&provider(3));
    comes_to_serve(&rig, "a3");
}

/// Runs the test alone in a user namespace, whose own inotify `limit` is then `value`.
fn is_alone_with_limit(limit: &str, value: u32) -> bool {
    let script = format!("echo {value} > /proc/sys/user/{limit} && exec \"$@\"");
    let launcher = ["unshare", "--map-root-user", "sh", "-c", &script, "sh"];
    let works = || Command::new(launcher[0]).args(&launcher[1..]).arg("true").status().is_ok_and(|it| it.success());
    if !crate::common::is_second_run() && !works() {
        tenon_tests::skip("this user may not make a user namespace");
        return false;
    }
    crate::common::is_alone(&launcher)
}

fn follows_by_polling() {
    let rig = Scratch::with([provider(1)]).start(|builder| builder.trust_folder(std::env::temp_dir()));
    rig.write(&provider(2));
    comes_to_serve(&rig, "a2");
    assert_eq!(logged("files are polled").len(), 1);
}

#[test]
fn a_host_that_can_have_no_watcher_polls() {
    if is_alone_with_limit("max_inotify_instances", 0) {
        follows_by_polling();
    }
}

#[test]
fn a_host_that_runs_out_of_watches_polls() {
    if is_alone_with_limit("max_inotify_watches", 1) {
        follows_by_polling();
    }
}
