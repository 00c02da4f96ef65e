//! Nothing here runs macOS code.

use crate::support::*;
use std::fs;

const TARGET: &str = "aarch64-apple-darwin";

#[test]
fn a_mach_o_plugin_is_read() {
    let Some(vendor) = Vendor::take() else { return };
    let (desk, stubs) = (Desk::new(), scratch().join("macos-stubs"));
    // Without Apple's SDK the system's libraries are empty, and their symbols are left for the loader to find.
    fs::create_dir_all(&stubs).unwrap();
    for name in ["System", "c", "m", "iconv"] {
        let stub = format!(
            "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: /usr/lib/lib{name}.dylib\n...\n"
        );
        fs::write(stubs.join(format!("lib{name}.tbd")), stub).unwrap();
    }
    let flags = format!("-Clink-arg=-undefined -Clink-arg=dynamic_lookup -L{}", stubs.display());
    let mut pack = desk.pack(&vendor, &format!("--target {TARGET}"));
    pack.env("CARGO_TARGET_AARCH64_APPLE_DARWIN_LINKER", "rust-lld");
    let file = pack.env("CARGO_TARGET_AARCH64_APPLE_DARWIN_RUSTFLAGS", flags).succeeds();

    assert_eq!(file, "dist/vendor-1.2.3-aarch64-macos.dylib");
    let facts = desk.inspect(&file);
    assert_describes_the_vendor(&facts, "aarch64-macos");
    assert_eq!(facts["defect"], "it was built for aarch64-macos, and this is x86_64-linux");
}

#[test]
fn the_host_type_checks() {
    let Some(vendor) = Vendor::take() else { return };
    // This keeps blake3 from compiling C, for which there is no compiler.
    vendor.cargo_on_host("check", TARGET).env("CARGO_FEATURE_PURE", "1").succeeds();
}
