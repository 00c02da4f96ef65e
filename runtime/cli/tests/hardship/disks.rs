//! A home that is full, read-only or `noexec`, and too few descriptors.

use crate::support::*;
use std::fs;
use std::process::Command;
use tenon_tests::Library;

const PATCH: &str = "- {id: greeter, config: {greeting: Kept}}\n";

/// Runs a shell script, in which `tenon` is the command, with a home that is a file system of its own. It holds the
/// added plugin `greeter` and a patch. `None` if the test has to be skipped.
fn with_own_disk(script: &str) -> Option<String> {
    const NAMESPACE: [&str; 2] = ["--map-root-user", "--mount"];
    if !Command::new("unshare").args(NAMESPACE).arg("true").status().is_ok_and(|status| status.success()) {
        tenon_tests::skip("this user may not make a mount namespace");
        return None;
    }
    let sandbox = Sandbox::new();
    ["greeter", "fixture-note"].iter().for_each(|name| drop(sandbox.place(&Library::of(name), "incoming", name)));
    sandbox.write("patch.yml", PATCH);
    fs::create_dir(&sandbox.home).unwrap();
    // In the namespace, root's folders may seem to belong to a stranger.
    let prelude = r#"
        tenon() { "$0" "$@" --trust-folder "$TRUSTED" 2>&1; echo "exit $?"; }
        mount -t tmpfs -o size=200m,mode=700 none home
        tenon plugin add incoming/greeter.so >/dev/null
        cp patch.yml home/profiles/default/cordis.patch.yml
    "#;
    let ending = "cmp patch.yml home/profiles/default/cordis.patch.yml && echo the patch is whole";
    let mut shell = Command::new("unshare");
    shell.args(NAMESPACE).args(["sh", "-c", &format!("{prelude}\n{script}\n{ending}"), env!("CARGO_BIN_EXE_tenon")]);
    shell.current_dir(sandbox.path("")).env("TENON_HOME", &sandbox.home).env("TRUSTED", std::env::temp_dir());
    let ran = Ran::from(shell.output().unwrap());
    assert_says(&ran.stdout, &["the patch is whole"]);
    println!("{}{}", ran.stdout, ran.stderr);
    Some(ran.stdout)
}

const CHANGES: &str = "tenon plugin add incoming/fixture-note.so; tenon plugin disable greeter";
/// Boots a host, which has no tool to run.
const BOOT: &str = "tenon tool --plugins home/plugins --json >boot.txt; tail -n 1 boot.txt; tenon plugin list";

fn assert_refused_but_working(output: &str, cause: &str) {
    assert_eq!(output.lines().filter(|line| line.starts_with("error") && line.contains(cause)).count(), 2);
    let exits = Vec::from_iter(output.lines().filter(|line| line.starts_with("exit")));
    assert_eq!(exits, ["exit 1", "exit 1", "exit 0", "exit 0"]);
    let listed = output.rsplit("exit 0").nth(1).unwrap();
    assert!(listed.contains("greeter") && !listed.contains("note") && !listed.contains("disabled"));
}

#[test]
fn a_full_disk_refuses_changes_and_loses_nothing() {
    let Some(output) = with_own_disk(&format!("cat /dev/zero >home/filler; {CHANGES}; {BOOT}")) else { return };
    assert_refused_but_working(&output, "No space left");
}

#[test]
fn a_read_only_home_refuses_changes_and_still_boots() {
    let Some(output) = with_own_disk(&format!("mount -o remount,ro home; {CHANGES}; {BOOT}")) else { return };
    assert_refused_but_working(&output, "Read-only file system");
}

#[test]
fn a_noexec_home_works() {
    let Some(output) = with_own_disk(&format!("mount -o remount,noexec home; {BOOT}; tenon check")) else { return };
    assert_eq!(output.matches("exit 0").count(), 3);
}

#[test]
fn with_too_few_descriptors_a_boot_works_or_says_why_not() {
    let sandbox = Sandbox::with(&["greet-tool"]);
    let outcomes = (4..40).step_by(2).chain([256]).map(|limit| {
        let script = format!(r#"ulimit -n {limit}; exec "$0" tool greet '{{"name":"Ada"}}'"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_tenon")]).env("TENON_HOME", &sandbox.home);
        let ran = Ran::from(shell.env_remove("RUST_BACKTRACE").output().unwrap());
        match ran.code {
            Some(0) => assert_eq!(ran.stdout, "Hello, Ada!\n"),
            Some(1) => assert_says(&ran.stderr, &["Too many open files"]),
            other => panic!("with {limit} descriptors it ended with {other:?}: {}", ran.stderr),
        }
        ran.code == Some(0)
    });
    let outcomes = Vec::from_iter(outcomes);
    assert_eq!((outcomes.first(), outcomes.last()), (Some(&false), Some(&true)));
}
