//! Root in the home of another user.

use crate::support::*;
use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

const ADA: u32 = 4321;

/// One whose `ada` is that user's home folder.
fn with_a_user() -> Option<Sandbox> {
    let mut sandbox = Sandbox::new();
    fs::set_permissions(sandbox.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    fs::create_dir(sandbox.path("ada")).unwrap();
    if chown(sandbox.path("ada"), Some(ADA), Some(ADA)).is_err() {
        tenon_tests::skip("it needs root");
        return None;
    }
    sandbox.home = sandbox.path("ada/.tenon");
    sandbox.environment.push(("HOME", sandbox.path("ada").into()));
    Some(sandbox)
}

#[test]
fn root_leaves_nothing_in_a_users_home_and_advises_no_chown() {
    let Some(sandbox) = with_a_user() else { return };
    let refuses_all = || {
        for arguments in ["run", "tool", "check --trust-folder ada", "plugin list", "keygen", "--profile headless go"] {
            let said = sandbox.fails(arguments, &["uid 4321", "run tenon as that user"]);
            assert!(!said.contains("chown"), "{said}");
        }
    };
    refuses_all();
    assert!(!sandbox.home.exists());
    fs::create_dir(&sandbox.home).unwrap();
    for owner in [0, ADA] {
        chown(&sandbox.home, Some(owner), None).unwrap();
        refuses_all();
    }
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 0);
}

#[test]
fn a_user_who_is_locked_out_is_told_which_folder_to_take_back() {
    let Some(sandbox) = with_a_user() else { return };
    fs::create_dir(&sandbox.home).unwrap();
    fs::set_permissions(&sandbox.home, PermissionsExt::from_mode(0o700)).unwrap();
    let mut check = Command::new(env!("CARGO_BIN_EXE_tenon"));
    check.arg("check").current_dir(sandbox.path("ada")).env("TENON_HOME", &sandbox.home).uid(ADA).gid(ADA);
    let Ok(output) = check.output() else { return tenon_tests::skip("other users may not run this build") };
    assert_says(&Ran::from(output).stderr, &["ada/.tenon belongs to root", "sudo chown -R"]);
}
