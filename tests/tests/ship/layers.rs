//! Each crate knows only what docs/architecture.md allows.

use serde_json::Value;
use std::collections::BTreeMap;
use std::process::Command;
use tenon_tests::checkout;

/// The workspace's crates that the crates in a folder may use. One that ends in `/` stands for all inside it.
const ALLOWED: &[(&str, &[&str])] = &[
    ("plugin-sdk/abi", &[]),
    ("plugin-sdk/suggest", &[]),
    ("plugin-sdk/macros", &["plugin-sdk/abi"]),
    ("plugin-sdk/sdk", &["plugin-sdk/abi", "plugin-sdk/macros"]),
    ("plugin-sdk/", &["plugin-sdk/"]),
    ("plugins/harness/harness", &["plugin-sdk/sdk"]),
    ("plugins/harness/", &["plugin-sdk/", "plugins/harness/"]),
    ("runtime/kernel", &["plugin-sdk/suggest"]),
    ("runtime/compose", &["plugin-sdk/suggest"]),
    ("runtime/loader", &["plugin-sdk/abi"]),
    ("runtime/bridge", &["plugin-sdk/abi", "runtime/kernel"]),
    ("runtime/process", &["runtime/kernel", "runtime/bridge", "runtime/loader"]),
    (
        "runtime/host",
        &[
            "plugin-sdk/abi",
            "plugin-sdk/sdk",
            "runtime/kernel",
            "runtime/compose",
            "runtime/loader",
            "runtime/bridge",
            "runtime/process",
        ],
    ),
    ("runtime/testing", &["plugin-sdk/", "runtime/host", "plugins/harness/", "plugins/builtin/"]),
    ("runtime/cli", &["plugin-sdk/", "runtime/", "plugins/harness/", "plugins/builtin"]),
    ("plugins/builtin", &["plugin-sdk/sdk", "plugins/builtin/"]),
    ("plugins/builtin/", &["plugin-sdk/", "plugins/harness/"]),
    ("plugins/examples/server", &["plugin-sdk/sdk", "plugins/examples/server/api", "runtime/host"]),
    ("plugins/examples/", &["plugin-sdk/", "plugins/harness/", "plugins/examples/"]),
];

fn is_in(folder: &str, pattern: &str) -> bool {
    folder == pattern || (pattern.ends_with('/') && folder.starts_with(pattern))
}

#[test]
fn crates_depend_only_on_the_layers_below_them() {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(checkout()).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let root = format!("{}/", metadata["workspace_root"].as_str().unwrap());
    let inside = |path: &Value| Some(path.as_str()?.strip_prefix(&root)?.trim_end_matches("/Cargo.toml").to_owned());
    let uses = BTreeMap::from_iter(metadata["packages"].as_array().unwrap().iter().map(|package| {
        let shipped = package["dependencies"].as_array().unwrap().iter().filter(|used| used["kind"] != "dev");
        (inside(&package["manifest_path"]).unwrap(), Vec::from_iter(shipped.filter_map(|used| inside(&used["path"]))))
    }));
    assert!(uses["runtime/host"].contains(&"runtime/kernel".into()));
    for (folder, used) in uses.iter().filter(|(folder, _)| !folder.starts_with("tests")) {
        let (_, allowed) = ALLOWED.iter().find(|(pattern, _)| is_in(folder, pattern)).expect(folder);
        let stray = used.iter().find(|used| !allowed.iter().any(|pattern| is_in(used, pattern)));
        assert_eq!(stray, None, "{folder} must not know it");
    }
    for folder in uses.keys().filter(|folder| is_in(folder, "plugins/builtin/")) {
        assert!(uses["plugins/builtin"].contains(folder), "plugins/builtin/Cargo.toml does not list {folder}");
    }
}
