//! The examples in the manual are real.

use crate::rig::*;

/// The fenced blocks of one language in a page.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(tenon_tests::checkout().join("docs").join(page)).unwrap();
    let fence = format!("```{language}\n");
    let blocks = Vec::from_iter(text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()));
    assert!(!blocks.is_empty(), "{page} has no {language}");
    blocks
}

#[test]
fn the_commands_run() {
    needs_bubblewrap!();
    let rig = Rig::new();
    let script = format!("tenon() {{ '{TENON}' \"$@\"; }}\n{}", blocks("tools.md", "sh").concat());
    assert_contains(&rig.sh(&script), "notes.txt:1:hello");
}

#[test]
fn commands_run_without_bubblewrap_as_stated() {
    needs_bubblewrap!();
    needs_landlock!(1);
    let rig = Rig::patched(&blocks("security.md", "yaml").concat());
    let mut turn = rig.turn_through(rig.in_user_namespace("--disable-userns"));
    assert_contains(&turn.bash("touch inside ../outside"), "outside cannot be written");
    assert!(rig.path("inside").exists());
    turn.end();
}

#[test]
fn the_configuration_does_what_it_says() {
    needs_bubblewrap!();
    let rig = Rig::patched(&blocks("security.md", "yaml").concat());
    ["../.cargo/registry/index", "../.cargo/bin/cargo", "secrets/key", ".env"]
        .iter()
        .for_each(|file| rig.write(file, ""));
    let command =
        "touch ~/.cargo/registry/new && cat .env && ! touch ~/.cargo/bin/new && ! cat secrets/key && echo as stated";
    assert!(rig.tool("bash", json!({"command": command})).succeeds().starts_with("as stated"));
}
