//! The vendor's plugin, built outside this workspace by other compilers and with other dependencies.

use crate::embedded::assert_carries_the_vendors_files;
use crate::support::*;
use serde_json::json;
use std::fs;
use std::path::Path;
use tenon_loader::LibraryFile;
use tenon_tests::vendor::{Toolchain, vendor_crate};
use tenon_tests::{Library, checkout};

/// Builds with exactly these versions of serde and tokio, which the host does not have.
fn build(toolchain: &Toolchain, name: &str, [serde, tokio]: [&str; 2], profile: &str) -> Library {
    let ours = fs::read_to_string(checkout().join("Cargo.lock")).unwrap();
    for (package, version) in [("serde", serde), ("tokio", tokio)] {
        assert!(!ours.contains(&format!("name = \"{package}\"\nversion = \"{version}\"")));
    }
    let manifest = format!(
        "serde = {{ version = \"={serde}\", features = [\"derive\"] }}\ntokio = \"={tokio}\"\n[profile.release]\n{profile}"
    );
    let folder = vendor_crate(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), &manifest);
    run(toolchain.cargo().args(["build", "--release", "--target-dir=target"]).current_dir(&folder));
    Library::from_bytes(fs::read(folder.join("target/release/libvendor.so")).unwrap())
}

fn loads_swaps_and_unmaps(library: &Library) {
    let site = Site::new();
    let file = site.put("vendor", &library.stamped("first"));
    assert_carries_the_vendors_files(&LibraryFile::read(&file).unwrap());
    let config = "- id: vendor\n  optional: true\n  config: {currency: CHF}";
    let runtime = site.builder().patch("test", config).unwatched().start().unwrap();
    let assert_serves = |build: &str| {
        assert_eq!(call(&runtime, "till.label", r#"{"item": "tea"}"#), format!("tea in CHF by {build}"));
        assert_eq!(call(&runtime, "till.total", r#"{"prices": [1, 2]}"#), json!({"total": "3 CHF", "build": build}));
        assert_eq!(call(&runtime, "till.count", r#"{"to": 3}"#), json!([1, 2, 3]));
        assert_eq!(site.mapped(&runtime), 1, "{:?}", runtime.status().still_mapped);
    };
    assert_serves("first");
    assert_mentions(try_call(&runtime, "till.jam", "{}").unwrap_err(), &["the till has jammed"]);

    site.put("vendor", &library.stamped("fail"));
    assert_mentions(refuse(&runtime), &["a bad one", "still serving"]);
    assert_serves("first");
    for build in ["second", "third"] {
        site.put("vendor", &library.stamped(build));
        accept(&runtime);
        assert_serves(build);
    }
    fs::remove_file(file).unwrap();
    runtime.rescan();
    assert_eq!(site.mapped(&runtime), 0, "{:?}", runtime.status().still_mapped);
}

#[test]
fn the_oldest_supported_rust_unoptimised_with_older_dependencies() {
    let Some(toolchain) = Toolchain::named("TENON_OLD_RUST") else { return };
    let sdk = fs::read_to_string(checkout().join("plugin-sdk/sdk/Cargo.toml")).unwrap();
    assert_mentions(sdk, &[&format!("rust-version = \"1.{}\"", toolchain.minor_version())]);
    loads_swaps_and_unmaps(&build(&toolchain, "old-rust", ["1.0.210", "1.44.2"], "opt-level = 0"));
}

#[test]
fn a_newer_rust_optimised_for_size_with_lto_and_stripped() {
    let Some(toolchain) = Toolchain::named("TENON_NEW_RUST") else { return };
    assert!(toolchain.minor_version() > Toolchain::of_host().minor_version(), "TENON_NEW_RUST is not newer");
    let profile = "opt-level = \"z\"\nlto = \"fat\"\ncodegen-units = 1\nstrip = true";
    loads_swaps_and_unmaps(&build(&toolchain, "new-rust", ["1.0.219", "1.47.1"], profile));
}
