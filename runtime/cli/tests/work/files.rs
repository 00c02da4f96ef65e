//! `read`, `write` and `edit`.

use crate::rig::*;
use std::fs;

#[test]
fn read_gives_a_window_and_says_how_to_go_on() {
    let rig = Rig::new();
    rig.sh("seq 2500 > many; yes $(seq -s '' 500) | head -n 100 > wide; : > empty; mkfifo pipe");
    rig.sh("seq 3000000 > huge; printf 'a\\0b' > binary");
    rig.write("中 文.txt", format!("\u{feff}一\r\n{}\r\nend", "长".repeat(2001)));
    rig.write("utf16", b"\xff\xfea\0");
    let mut turn = rig.turn();
    assert!(turn.read("many").ends_with("\n2000\t2000\n[more follows; go on with offset 2001]"));
    assert_eq!(turn.call("read", json!({"file_path": "many", "offset": 2499, "limit": 2})), "2499\t2499\n2500\t2500");
    assert_contains(&turn.call("read", json!({"file_path": "many", "offset": 2501})), "at line 2500");
    assert_eq!(turn.call("read", json!({"file_path": "huge", "offset": 3_000_000})), "3000000\t3000000");
    assert!(turn.read("wide").ends_with("go on with offset 37]"));
    let long = format!("1\t一\n2\t{}… [line cut at 2000 characters]\n3\tend", "长".repeat(2000));
    assert_eq!(turn.read("中 文.txt"), long);
    assert_eq!(turn.read("empty"), "(the file is empty)");
    for (file, cause) in [
        ("pipe", "not a regular file"),
        ("/dev/zero", "not a regular file"),
        (".", "it is a folder"),
        ("missing", "there is no such file"),
        ("binary", "binary"),
        ("utf16", "UTF-16"),
        ("", "the path is empty"),
    ] {
        assert_contains(&turn.read(file), cause);
    }
    assert_contains(&turn.edit("huge", "1", "2"), "over 16 MiB");
    turn.end();
}

#[test]
fn a_change_keeps_the_mode_the_bom_the_line_endings_and_links() {
    let rig = Rig::new();
    rig.write("script", "\u{feff}one\r\ntwo\r\nthree\r\n");
    rig.sh("chmod 750 script; ln -s script link");
    let (mut turn, before) = (rig.turn(), fs::File::open(rig.path("script")).unwrap());
    turn.read("script");
    assert_eq!(turn.edit("link", "one\ntwo", "1\n2\n2½"), "Edited link");
    assert_eq!(rig.read("script"), "\u{feff}1\r\n2\r\n2½\r\nthree\r\n");
    assert_eq!(turn.write("link", "new\ntext\n"), "Replaced link");
    assert_eq!(rig.read("script"), "\u{feff}new\r\ntext\r\n");
    assert_eq!(rig.sh("stat -c %a script; readlink link; ls -A"), "750\nscript\nlink\nscript\n");
    assert_contains(&std::io::read_to_string(before).unwrap(), "one\r\ntwo");
    assert_eq!(turn.write("new/deep/file", "a\r\nb\n"), "Created new/deep/file");
    assert_eq!(rig.read("new/deep/file"), "a\r\nb\n");
    rig.sh("ln script hard");
    assert_eq!(
        turn.edit("script", "new", "newer"),
        "Edited script\n[it had other hard links, which keep the old text]"
    );
    assert_eq!(rig.read("hard"), "\u{feff}new\r\ntext\r\n");
    turn.end();
}

#[test]
fn an_edit_changes_only_what_it_matches() {
    let rig = Rig::new();
    let mut turn = rig.turn();
    for (number, (text, old, new, expected)) in [
        ("a\r\nb\nc\r\n", "b", "b\nB", "a\r\nb\nB\nc\r\n"),
        ("a\r\nb\nc\r\n", "c", "c\nC", "a\r\nb\nc\r\nC\r\n"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\nb\n", "a\r\nb", "$0\r\n\\1", "$0\n\\1\n"),
        ("a\rb\r\r\nc", "c", "d", "a\rb\r\r\nd"),
    ]
    .into_iter()
    .enumerate()
    {
        turn.write(&number.to_string(), text);
        turn.edit(&number.to_string(), old, new);
        assert_eq!(rig.read(number.to_string()), expected);
    }
    turn.write("twice", "aaa x x");
    assert_contains(&turn.edit("twice", "x", "y"), "2 times");
    assert_contains(&turn.edit("twice", "aa", "b"), "2 times");
    assert_contains(&turn.edit("twice", "z", "y"), "is not in it");
    assert_contains(&turn.edit("twice", "", "y"), "is empty");
    assert_contains(&turn.edit("missing", "x", "y"), "there is no such file");
    let all = json!({"file_path": "twice", "old_string": "x", "new_string": "xx", "replace_all": true});
    assert_eq!(turn.call("edit", all), "Replaced 2 occurrences in twice");
    assert_eq!(rig.read("twice"), "aaa xx xx");
    turn.end();
}

#[test]
fn nothing_is_overwritten_unseen() {
    let rig = Rig::new();
    rig.write("file", "mine");
    rig.write("latin", b"fine\ncaf\xe9");
    rig.sh("echo x > locked; chmod 444 locked");
    let mut turn = rig.turn();
    assert_contains(&turn.write("file", "theirs"), "has not been read");
    assert_contains(&turn.edit("file", "mine", "theirs"), "has not been read");
    turn.read("file");
    rig.sh("cp -p file stamp; printf MINE > file; touch -r stamp file");
    assert_contains(&turn.write("file", "theirs"), "has changed since it was read");
    assert_eq!(rig.read("file"), "MINE");
    turn.read("file");
    rig.sh("touch file");
    assert_eq!(turn.edit("file", "MINE", "ours"), "Edited file");

    assert_eq!(turn.read("latin"), "1\tfine\n2\tcaf\u{fffd}\n[\u{fffd} stands for bytes that are not UTF-8]");
    assert_contains(&turn.edit("latin", "fine", "good"), "line 2 has bytes that are not UTF-8");
    assert_contains(&turn.write("latin", "good\ncaf\u{fffd}"), "not UTF-8");
    assert_eq!(fs::read(rig.path("latin")).unwrap(), b"fine\ncaf\xe9");
    rig.write("config", format!("key: {KEY}"));
    assert_eq!(turn.read("config"), "1\tkey: [redacted]");
    assert_contains(&turn.write("config", "name: [redacted]"), "holds a key");
    turn.edit("config", "key:", "name:");
    assert_eq!(rig.read("config"), format!("name: {KEY}"));
    turn.read("locked");
    assert_contains(&turn.write("locked", "y"), "marked read-only");
    turn.end();
}

#[test]
fn nor_by_a_client_that_has_no_conversation() {
    let rig = Rig::new();
    rig.write("file", "mine");
    let host = Running::of(rig.command(TENON).args(["mcp", "--work-tools", "--http", "--port", "0"]));
    let write = || rig.tool("write", json!({"file_path": "file", "content": "theirs"}));
    let has_tools = || rig.command(TENON).args(["call", "tools.discover"]).output().unwrap().stdout;
    tenon_tests::wait_until("the host", || String::from_utf8_lossy(&has_tools()).contains("old_string"));
    write().fails(1, "has not been read");
    rig.tool("read", json!({"file_path": "file"})).succeeds();
    write().succeeds();
    assert_eq!(rig.read("file"), "theirs");
    drop(host);
}
