//! A home as version 1 of each format left it, in `tests/frozen/home-1`. Never edit those files.

use crate::support::*;
use std::process::Command;
use tenon_tests::{Library, checkout};

#[test]
fn a_profile_of_version_1_boots_and_can_be_changed() {
    let sandbox = Sandbox::new();
    let mut copy = Command::new("cp");
    copy.args(["-R", "--no-preserve=mode"]).arg(checkout().join("tests/frozen/home-1")).arg(&sandbox.home);
    assert!(copy.status().unwrap().success());
    sandbox.place(&Library::of("greeter"), "home/profiles/work/plugins/greeter", "libgreeter");

    assert_says(&sandbox.ok("plugin list --profile work"), &["https://example.com/libgreeter.so"]);
    let host = sandbox.start("run --profile work");
    assert_eq!(host.call(r#"greeter.greet {"name":"Ada"}"#), r#""Bonjour, Ada!""#);
    // It had been interrupted in a removal, which is now complete.
    assert!(!sandbox.read("home/profiles/work/cordis.patch.yml").contains("doorman"));
    sandbox.ok("plugin remove greeter --profile work");
    host.becomes("");
}
