//! `glob` and `grep`.

use crate::rig::*;

fn tree() -> Rig {
    let rig = Rig::new();
    for file in ["src/a.rs", "src/deep/b.rs", "built/c.rs", ".ci/d.yml", ".git/e.rs", "../outside/f.rs"] {
        rig.write(file, "first\r\nneedle\r\n");
    }
    rig.write(".gitignore", "built\n");
    rig.write("binary", "needle\0");
    rig.link("link", "../outside");
    rig.sh("touch -d 2001-01-01 src/a.rs; touch -d 2003-01-01 src/deep/b.rs; touch -d 2002-01-01 built/c.rs");
    rig
}

#[test]
fn glob_gives_the_newest_files_first() {
    let rig = tree();
    rig.sh("mkdir many; cd many; seq -w 150 | xargs touch -d 2001-01-01; touch 149");
    let mut turn = rig.turn();
    let mut glob = |arguments| turn.call("glob", arguments);
    assert_eq!(glob(json!({"pattern": "*.rs"})), "src/deep/b.rs\nbuilt/c.rs\nsrc/a.rs");
    assert_eq!(glob(json!({"pattern": "./src/*.{rs,yml}"})), "src/a.rs");
    assert_eq!(glob(json!({"pattern": rig.path("src/**/b.*")})), "src/deep/b.rs");
    assert_eq!(glob(json!({"pattern": "*", "path": "../outside"})), "../outside/f.rs");
    assert_eq!(glob(json!({"pattern": "{src/deep,built}/*.rs"})), "src/deep/b.rs\nbuilt/c.rs");
    assert_eq!(glob(json!({"pattern": "src/deep/**"})), "src/deep/b.rs");
    assert_eq!(glob(json!({"pattern": "*.c"})), "(no matches)");
    let many = glob(json!({"pattern": "*", "path": "many"}));
    assert!(many.starts_with("many/149\nmany/001\n") && many.contains("many/099\n[there are more than these 100"));
    assert_contains(&glob(json!({"pattern": "{a"})), "Error: ");
    assert_contains(&glob(json!({"pattern": "../*"})), "relative to `path`");
    assert_contains(&glob(json!({"pattern": "*", "path": "nowhere"})), "cannot search nowhere");
    turn.end();
}

#[test]
fn a_glob_enters_only_the_folders_that_it_names() {
    needs_bubblewrap!();
    let rig = tree();
    rig.sh("mkdir -m 0 closed");
    let mut turn = rig.turn_as_user();
    let mut glob = |pattern| turn.call("glob", json!({"pattern": pattern}));
    assert_eq!(glob("src/*.rs"), "src/a.rs");
    assert_eq!(glob("a.rs"), "src/a.rs\n[files or folders that could not be searched: 1]");
    turn.end();
    rig.sh("rmdir closed");
}

#[test]
fn grep_gives_the_first_lines_by_path() {
    let rig = tree();
    rig.sh("mkdir many; for name in $(seq -w 40); do yes hit | head -n 10 > many/$name; done");
    rig.write("long", format!("{0}pin{0}", "长".repeat(5000)));
    let mut turn = rig.turn();
    let mut grep = |arguments| turn.call("grep", arguments);
    assert_eq!(
        grep(json!({"pattern": "(?i)^NEEDLE$"})),
        ".ci/d.yml:2:needle\nsrc/a.rs:2:needle\nsrc/deep/b.rs:2:needle"
    );
    assert_eq!(grep(json!({"pattern": "needle", "include": "*.yml"})), ".ci/d.yml:2:needle");
    assert_eq!(grep(json!({"pattern": "needle", "path": "built/c.rs"})), "built/c.rs:2:needle");
    assert_contains(&grep(json!({"pattern": "needle", "path": "binary"})), "binary:1:needle");
    let many = grep(json!({"pattern": "hit$"}));
    assert!(many.starts_with("many/01:1:hit\n") && many.contains("many/25:10:hit\n[there are more than these 250"));
    let long = grep(json!({"pattern": "pin"}));
    assert!(long.starts_with("long:1:…长") && long.contains("pin") && long.ends_with("长…") && long.len() < 2100);
    assert_contains(&grep(json!({"pattern": "("})), "no valid regular expression");
    turn.end();
}
