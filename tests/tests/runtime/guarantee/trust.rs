//! Guarantee 9: loading is a decision.

use crate::common::{is_alone, is_second_run};
use crate::support::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

fn chmod(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn no_code_runs_from_where_others_may_write_unless_the_folder_is_vouched_for() {
    for writable in ["", "plugins", "plugins/a.so"] {
        let scratch = Scratch::with([puppet("a1").noting()]);
        chmod(scratch.path(writable), 0o777);
        let error = scratch.builder().strict().start().err().unwrap();
        assert_eq!(error.problems[0].stage, Stage::Trust);
        mentions(error, &["chmod"]);
        assert_eq!((scratch.journal(), scratch.mapped()), (vec![], 0));
    }
    let scratch = Scratch::with([puppet("a1")]);
    chmod(scratch.folder(), 0o777);
    mentions(scratch.builder().strict().start().err().unwrap(), &[".trust_folder("]);
    let folder = scratch.folder();
    assert_eq!(scratch.start(|builder| builder.trust_folder(folder)).state("a"), Active);
}

#[test]
fn a_sticky_ancestor_is_no_objection() {
    let scratch = Scratch::with([puppet("a1")]);
    chmod(scratch.root(), 0o1777);
    assert_eq!(scratch.start(|builder| builder.strict()).state("a"), Active);
}

#[test]
fn a_build_that_others_may_write_does_not_replace_the_running_one() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    chmod(rig.write(&puppet("a2").provides(Alpha)), 0o666);
    assert_eq!((refused(rig.runtime.rescan()).stage, rig.who(Alpha)), (Stage::Trust, "a1".into()));
    assert_eq!(rig.runtime.load(rig.file("a")).err().unwrap().stage, Stage::Trust);
    chmod(rig.file("a"), 0o644);
    assert_eq!(changed(rig.runtime.rescan()).swapped, ["a"]);
}

#[test]
fn no_configuration_is_read_from_where_others_may_write() {
    let scratch = Scratch::new();
    fs::write(scratch.path("patch.yml"), "[]").unwrap();
    chmod(scratch.path("patch.yml"), 0o666);
    mentions(scratch.builder().patch_file(scratch.path("patch.yml")).start().err().unwrap(), &["patch.yml", "chmod"]);
}

#[test]
fn nothing_comes_from_the_working_directory_or_the_home_folder() {
    // With another home, cargo would fetch and build everything anew, so only the first run asks for a library.
    if is_second_run() {
        assert!(Path::new("plugins/a.so").exists());
        return assert!(Runtime::builder().start().unwrap().status().plugins.is_empty());
    }
    let scratch = Scratch::with([puppet("a1").noting()]);
    fs::write(scratch.path("cordis.yml"), "- name: ./plugins/a.so").unwrap();
    let root = scratch.root().to_str().unwrap();
    is_alone(&["env", "--chdir", root, &format!("HOME={root}"), &format!("TENON_HOME={root}")]);
    assert!(scratch.journal().is_empty());
}
