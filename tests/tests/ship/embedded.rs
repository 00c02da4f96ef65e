use crate::support::*;
use std::fs;
use tenon_loader::LibraryFile;
use tenon_sdk::Result;
use tenon_tests::{Library, checkout};

pub fn assert_carries_the_vendors_files(file: &LibraryFile) {
    let source = |name| fs::read_to_string(checkout().join("tests/fixtures/vendor").join(name)).unwrap();
    assert_eq!(file.manifest().provides, ["till"]);
    assert_eq!(file.embedded().patch, Some(source("cordis.patch.yml").as_str()));
    assert_eq!(file.embedded().assets, [("client.js", source("client.js").as_bytes())]);
}

#[test]
fn a_library_carries_its_crates_patch_and_named_assets() {
    let site = Site::new();
    assert_carries_the_vendors_files(&LibraryFile::read(site.put("vendor", &Library::of("fixture-vendor"))).unwrap());
    let plain = LibraryFile::read(site.put("greeter", &Library::of("greeter"))).unwrap();
    assert_eq!(plain.embedded(), Default::default());
}

#[tenon_sdk::plugin(name = "linked", patch = "fixtures/vendor/cordis.patch.yml", assets("fixtures/vendor/client.js"))]
fn linked() -> Result<()> {
    Ok(())
}

#[test]
fn a_linked_plugin_offers_them_too() {
    assert_eq!(LINKED.patch(), Some(include_str!("../../fixtures/vendor/cordis.patch.yml")));
    assert_eq!(LINKED.asset("fixtures/vendor/client.js"), Some(&include_bytes!("../../fixtures/vendor/client.js")[..]));
    assert_eq!(LINKED.asset("other.js"), None);
}

#[test]
fn so_does_a_plugin_in_c_and_damaged_records_are_refused() {
    let site = Site::new();
    let records = r#"TENON_EMBED(patch, "patch", "[]"); TENON_EMBED(script, "assets/a.js", "1 + 1");"#;
    let library = site.compile(&(acme_source("1.0.0", "a") + records), &["-O2", "-s", "-Wl,--gc-sections"]);
    let file = LibraryFile::read(site.put("acme", &library)).unwrap();
    assert_eq!((file.embedded().patch, file.embedded().asset("a.js")), (Some("[]"), Some(&b"1 + 1"[..])));
    let error = LibraryFile::read(site.put("acme", &library.patched("tnf1", "tnf9"))).unwrap_err();
    assert_mentions(error, &["embedded files", "unknown format"]);
}
