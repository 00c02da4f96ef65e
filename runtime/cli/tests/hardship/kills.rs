//! `kill -9` at random moments. `TENON_KILLS=500` tries more.

use crate::support::*;
use fastrand::Rng;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use tenon_tests::{Library, wait_until};

/// The paths below `folder`.
fn files_in(folder: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let below =
        entries.flat_map(|entry| files_in(&entry.path()).into_iter().chain([entry.path().display().to_string()]));
    below.collect()
}

fn processes_under(home: &Path) -> usize {
    let variable = format!("TENON_HOME={}\0", home.display());
    let environments = fs::read_dir("/proc").unwrap().filter_map(|it| fs::read(it.ok()?.path().join("environ")).ok());
    environments.filter(|environment| memchr::memmem::find(environment, variable.as_bytes()).is_some()).count()
}

#[test]
fn every_profile_boots_afterwards_and_nothing_piles_up() {
    let mut sandbox = Sandbox::with(&["greeter"]);
    fs::create_dir(sandbox.path("tmp")).unwrap();
    sandbox.environment.push(("TMPDIR", sandbox.path("tmp").into()));
    sandbox.write(HOME_PATCH, "- {id: greeter, process: true}");
    let note = Library::of("fixture-note");
    // Bytes after its end make another build of it.
    let build = |n: u32| Library::from_bytes([note.bytes(), &n.to_le_bytes()].concat());
    let add = format!("plugin add {}", sandbox.place(&build(0), "incoming", "note").display());
    let tidy_run = || {
        sandbox.ok(&add);
        sandbox.ok("plugin enable note");
        let mut host = sandbox.start("run");
        assert_eq!(host.call(r#"greeter.greet {"name":"Ada"}"#), r#""Hello, Ada!""#);
        host.signal(rustix::process::Signal::TERM);
        host.exit_code();
        let files = ["home", "tmp"].into_iter().flat_map(|folder| files_in(&sandbox.path(folder)));
        BTreeSet::from_iter(files)
    };
    sandbox.ok(&add);
    sandbox.write(PROFILE_PATCH, "- {id: note, config: {text: mine}}\n");
    let (began, before) = (Instant::now(), tidy_run());
    let span = began.elapsed() / 2;

    let mut rng = Rng::with_seed(1);
    for kill in 1..=std::env::var("TENON_KILLS").map_or(9, |kills| kills.parse().unwrap()) {
        sandbox.place(&build(kill), "incoming", "note");
        let spawn = |arguments| sandbox.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let serving = (kill % 3 != 0).then(|| sandbox.start("run"));
        let switch = ["plugin disable note", "plugin enable note"][rng.usize(..2)];
        let mut victim = spawn(["run", &add, switch][kill as usize % 3]);
        std::thread::sleep(Duration::from_secs_f64(span.as_secs_f64() * rng.f64().powi(2)));
        // The host is swapping what the command has changed.
        drop((victim.kill(), serving, victim.wait()));
        wait_until("the child processes to end", || processes_under(&sandbox.home) == 0);
        sandbox.ok("check");
        assert_says(&sandbox.read(PROFILE_PATCH), &["text: mine"]);
    }
    // Few kills fall between the writing of a file and its renaming.
    sandbox.write("home/profiles/default/.tenon-partial-killed", "- {id: no");
    assert_eq!(Vec::from_iter(tidy_run().difference(&before)), Vec::<&String>::new());
}
