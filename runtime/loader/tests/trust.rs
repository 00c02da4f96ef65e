//! Where code may come from.
#![cfg(unix)]

mod common;

use common::*;
use std::os::unix::fs::{chown, symlink};
use tenon_loader::check_trusted;

#[test]
fn refuses_whatever_others_can_write_and_prints_the_fix() {
    let scratch = Scratch::new();
    let file = scratch.write("top/my plugins/a.so", "");
    for culprit in file.ancestors().take(3) {
        check_trusted(&file, &[]).unwrap();
        chmod(culprit, 0o757);
        let refusal = check_trusted(&file, &[]).unwrap_err();
        assert_eq!(refusal.culprit(), culprit.canonicalize().unwrap());
        assert_mentions(&refusal, &["chmod go-w", "--trust-folder '", "my plugins'`"]);
        assert_mentions(refusal.with_option("trust_folder(DIR)"), &["`trust_folder('"]);
        check_trusted(&file, &[scratch.path("top/my plugins")]).unwrap();
        check_trusted(&file, &[scratch.path("top/other")]).unwrap_err();
        chmod(culprit, 0o755);
    }
}

#[test]
fn a_sticky_folder_is_safe_only_as_an_ancestor() {
    let scratch = Scratch::new();
    let file = scratch.write("shared/a.so", "");
    chmod(&scratch.path("shared"), 0o1777);
    check_trusted(file, &[]).unwrap();
    check_trusted(scratch.path("shared/missing"), &[]).unwrap();
    assert_mentions(check_trusted(scratch.path("shared"), &[]).unwrap_err(), &["a folder of your own"]);
}

#[test]
fn checks_every_hop_of_a_link() {
    let scratch = Scratch::new();
    symlink(scratch.write("safe/a.so", ""), scratch.path("open/hop.so")).unwrap();
    symlink("../open/hop.so", scratch.path("plugins/a.so")).unwrap();
    check_trusted(scratch.path("plugins/a.so"), &[]).unwrap();
    chmod(&scratch.path("open"), 0o777);
    let refusal = check_trusted(scratch.path("plugins/a.so"), &[scratch.path("plugins")]).unwrap_err();
    assert!(refusal.culprit().ends_with("open"));
    let suggested = refusal.fix().rsplit_once("--trust-folder ").unwrap().1.trim_end_matches('`').into();
    check_trusted(scratch.path("plugins/a.so"), &[suggested]).unwrap();
}

#[test]
#[ignore = "needs root, to give files away"]
fn other_owners_and_groups_are_others() {
    let scratch = Scratch::new();
    let file = scratch.write("a.so", "");
    chmod(&file, 0o664);
    check_trusted(&file, &[]).unwrap();
    chown(&file, None, Some(4321)).unwrap();
    assert_mentions(check_trusted(&file, &[]).unwrap_err(), &["group 4321"]);
    chown(&file, Some(4321), Some(0)).unwrap();
    assert_mentions(check_trusted(&file, &[]).unwrap_err(), &["uid 4321", "chown"]);
}
