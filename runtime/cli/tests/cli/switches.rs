//! `tenon plugin enable` and `disable` leave nothing behind that stops a later start or edit.

use crate::support::*;
use std::fs;
use tenon_tests::Library;

#[test]
fn a_library_that_is_switched_off_can_be_deleted() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    let file = sandbox.place(&Library::of("greeter"), "home/plugins", "greeter");
    sandbox.write(HOME_PATCH, "- {id: greeter, config: {greeting: Hi}}");
    sandbox.ok("plugin disable greeter");
    fs::remove_file(file).unwrap();
    assert_eq!(sandbox.start("run").tree(), "note=null");

    sandbox.place(&Library::of("greeter"), "home/plugins", "greeter");
    assert_eq!(sandbox.start("run").tree(), "note=null");
    sandbox.ok("plugin enable greeter");
    assert_eq!(sandbox.read(PROFILE_PATCH), "");
}

#[test]
fn a_switch_that_a_host_refuses_is_not_saved() {
    const MINE: &str = "- {id: note, config: {fail: true}, disabled: true}\n";
    let sandbox = Sandbox::with(&["greeter", "fixture-note"]);
    sandbox.write(PROFILE_PATCH, MINE);
    let host = sandbox.start("run");
    sandbox.fails("plugin enable note", &["nothing was changed", "told to fail"]);
    assert_eq!(sandbox.read(PROFILE_PATCH), MINE);
    sandbox.ok("plugin disable greeter");
    assert_eq!(host.tree(), "");
}

#[test]
fn a_refusal_names_what_decides() {
    let sandbox = Sandbox::with(&["greeter", "fixture-note"]);
    sandbox.write(PROFILE_PATCH, "- insert: [{id: all, group: true, disabled: true, config: [{name: note}]}]");
    sandbox.write(HOME_PATCH, "- {id: greeter, disabled: false}");
    sandbox.fails("plugin enable note", &["the group `all`"]);
    sandbox.fails("plugin disable greeter", &["home/cordis.patch.yml decides"]);
}
