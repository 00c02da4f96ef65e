//! Runs the tests in `browser/`, once in each browser.

use crate::support::TENON;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use tenon_tests::{Library, skip};

#[test]
fn in_chromium() {
    run_in("chromium", &["chromium", "chromium-browser", "google-chrome"]);
}

#[test]
fn in_firefox() {
    run_in("firefox", &["firefox-esr", "firefox"]);
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// The browser's name in capitals is a variable that can name its program.
fn run_in(browser: &str, programs: &[&str]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/web/browser");
    let variable = browser.to_uppercase();
    let named = env::var_os(&variable).map(PathBuf::from);
    let Some(program) = named.or_else(|| programs.iter().find_map(|name| on_path(name))) else {
        return skip(&format!("there is no {browser} on PATH, and {variable} names none"));
    };
    if on_path("node").is_none() || !folder.join("node_modules/playwright-core").exists() {
        return skip("it needs Node, and `npm install --prefix runtime/cli/tests/web/browser`");
    }
    if on_path("bwrap").is_none() {
        return skip("the agent's commands need bubblewrap");
    }
    let libraries = tempfile::tempdir().unwrap();
    let mut node = Command::new("node");
    for (variable, package) in
        [("WEATHER_LIBRARY", "weather"), ("EASEL_LIBRARY", "fixture-easel"), ("NOTE_LIBRARY", "fixture-note")]
    {
        node.env(variable, Library::of(package).drop_into(&libraries, package));
    }
    node.args(["--test-reporter=spec", "main.js"])
        .current_dir(folder)
        .env("TENON_BIN", TENON)
        .env("TEST_BROWSER", browser)
        .env(variable, program);
    let output = node.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}
