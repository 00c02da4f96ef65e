//! Runs the tests in `browser/`, which share one Chromium.

use crate::support::TENON;
use std::env;
use std::path::Path;
use std::process::Command;
use tenon_tests::{Library, skip};

#[test]
fn in_chromium() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/web/browser");
    let on_path = |name| env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|file| file.is_file());
    let chromium = env::var_os("CHROMIUM").map(Into::into);
    let Some(chromium) =
        chromium.or_else(|| ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(on_path))
    else {
        return skip("there is no chromium on PATH, and CHROMIUM names none");
    };
    if on_path("node").is_none() || !folder.join("node_modules/playwright-core").exists() {
        return skip("it needs Node, and `npm install --prefix runtime/cli/tests/web/browser`");
    }
    if on_path("bwrap").is_none() {
        return skip("the agent's commands need bubblewrap");
    }
    let libraries = tempfile::tempdir().unwrap();
    let mut node = Command::new("node");
    for (variable, package) in [("WEATHER_LIBRARY", "weather"), ("EASEL_LIBRARY", "fixture-easel")] {
        node.env(variable, Library::of(package).drop_into(&libraries, package));
    }
    node.args(["--test-reporter=spec", "main.js"])
        .current_dir(folder)
        .env("TENON_BIN", TENON)
        .env("CHROMIUM", chromium);
    let output = node.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}
