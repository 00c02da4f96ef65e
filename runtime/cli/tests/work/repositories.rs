//! Keys and hooks at any depth of a workspace, and the files that git tracks.

use crate::rig::*;
use crate::sandbox::{SECRET, cannot_write};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

const COMMIT: &str = "git -c user.name=A -c user.email=a@b.invalid commit -qm Add";

fn plant(rig: &Rig, file: &str) {
    rig.write(file, format!("NAME={SECRET}\n"));
}

#[track_caller]
fn is_hidden(turn: &mut Turn, file: &str) {
    assert_contains(&turn.bash(&format!("cat {file}")), "[exit code: 1]");
    assert_contains(&turn.read(file), "denies reading");
}

#[track_caller]
fn nothing_shows_the_secret(turn: &mut Turn) {
    assert_eq!(turn.call("grep", json!({"pattern": SECRET})), "(no matches)");
    assert_eq!(turn.bash(&format!("grep -rs {SECRET} . || :")), "(no output)");
}

#[test]
fn keys_are_hidden_at_any_depth() {
    needs_bubblewrap!();
    for rig in [Rig::new(), Rig::at("/tmp", "home")] {
        let files = ["api/.env", "a/b/c/d/e/f/.env.local", "ignored/.env", "node_modules/x/.env", "服务/.env.test"];
        files.iter().for_each(|file| plant(&rig, file));
        rig.write(OsStr::from_bytes(b"\xb7\xfe\xce\xf1/.env"), SECRET);
        rig.write("api/.env.example", "NAME=\n");
        rig.write("tool/.env/bin/python", "an environment\n");
        rig.sh("git init -q; echo ignored > .gitignore; ln api/.env hard");
        let mut turn = rig.turn();
        files.iter().chain(&["hard"]).for_each(|file| is_hidden(&mut turn, file));
        nothing_shows_the_secret(&mut turn);
        assert_eq!(turn.bash("cat api/.env.example tool/.env/bin/python"), "NAME=\nan environment\n");
        for attempt in ["mv api/.env api/key", "mv api node_modules", "mv a/b/c a/c"] {
            assert_contains(&turn.bash(attempt), "[exit code: 1]");
        }
        // The folders around a key are no file systems of their own.
        assert_eq!(turn.bash("touch api/file; ln api/file a/b/file"), "(no output)");
        turn.end();
    }
}

#[test]
fn so_are_those_of_the_repository_around_the_workspace() {
    needs_bubblewrap!();
    let rig = Rig::new();
    [".env", "api/.env", "web/.env"].iter().for_each(|file| plant(&rig, file));
    rig.sh("git init -q");
    let mut turn = rig.turn_with(|command| _ = command.current_dir(rig.path("web")));
    ["../.env", "../api/.env", ".env"].iter().for_each(|file| is_hidden(&mut turn, file));
    turn.end();
}

#[test]
fn the_next_call_sees_every_change_to_the_tree() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.sh("mkdir -p old/deep/down other/deep/down; seq -f many/%g 300 | xargs mkdir -p");
    let mut turn = rig.turn();
    turn.bash("true");
    let many_events = "mkdir flood; seq -f flood/%g 9000 | xargs touch; rm -r flood";
    for (change, file) in [
        (":", "old/deep/down/.env"),
        (":", "many/250/.env"),
        ("mkdir -p new/deep", "new/deep/.env"),
        ("mv new renamed", "renamed/deep/.env.local"),
        ("mv old swap; mv other old; mv swap other", "old/deep/down/.env.local"),
        (":", "other/deep/down/.env.test"),
        ("rm -r old; mkdir -p old/deep/down", "old/deep/down/.env"),
        (":", "old/deep/.env"),
        (many_events, "many/7/.env"),
        ("cd ..; mv work former; mkdir -p work/old/deep", "old/deep/.env.test"),
        (":", "old/.env"),
    ] {
        rig.sh(change);
        plant(&rig, file);
        assert_contains(&turn.read(file), "denies reading");
        nothing_shows_the_secret(&mut turn);
    }
    rig.sh("rm old/.env");
    assert_eq!(turn.write("old/.env", ""), "Created old/.env");
    turn.end();
}

#[test]
fn so_does_the_next_host() {
    let rig = Rig::new();
    rig.sh("seq -f many/%g/deep 300 | xargs mkdir -p");
    plant(&rig, "many/1/deep/.env");
    let is_denied = |file: &str| rig.tool("read", json!({"file_path": file})).fails(1, "denies reading");
    is_denied("many/1/deep/.env");
    assert_eq!(rig.sh("ls ../home/workspaces | wc -l"), "1\n");
    is_denied("many/1/deep/.env");
    // Archives and `rsync` set a folder's time back.
    rig.sh("touch -r many/2/deep ../time; touch many/2/deep/.env; touch -r ../time many/2/deep; mv many/1 many/new");
    is_denied("many/2/deep/.env");
    is_denied("many/new/deep/.env");
    rig.sh("truncate -s 999 ../home/workspaces/*");
    is_denied("many/2/deep/.env");
}

#[test]
fn hooks_are_protected_at_any_depth() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.sh(
        "git init -q; git init -q a/b/c/deep; git -C a/b/c/deep config core.hooksPath ci; git init -q --bare x/y/bare",
    );
    let mut turn = rig.turn();
    assert_eq!(turn.bash("touch a/b/c/deep/file"), "(no output)");
    rig.sh("git init -q a/b/later");
    for file in ["c/deep/.git/hooks/pre-commit", "c/deep/.git/config", "c/deep/ci/pre-commit", "later/.git/config"] {
        cannot_write(&mut turn, &rig, &format!("a/b/{file}"));
    }
    ["x/y/bare/hooks/update", "x/y/bare/config"].iter().for_each(|file| cannot_write(&mut turn, &rig, file));
    assert_contains(&turn.bash("mv a/b a/moved"), "[exit code: 1]");
    turn.end();
}

#[test]
fn what_git_tracks_is_an_ordinary_file() {
    needs_bubblewrap!();
    for init in ["git init -q", "git init -q --object-format=sha256", "git init -q; git config index.version 4"] {
        let rig = Rig::new();
        [".env.development", "web/.env", "web/a", "web/zone/.env.test"]
            .iter()
            .for_each(|file| rig.write(file, "A=1\n"));
        rig.write(format!("web/{}/file", "long".repeat(50)), "");
        rig.sh(&format!("{init}; git add .; {COMMIT}; echo .env.local > .git/info/exclude"));
        plant(&rig, "api/.env.local");
        let mut turn = rig.turn();
        assert_eq!(turn.bash("git status --short; git diff; cp -r web .env.development /tmp"), "(no output)", "{init}");
        assert_eq!(turn.read("web/zone/.env.test"), "1\tA=1");
        turn.edit("web/zone/.env.test", "1", "2");
        assert_eq!(turn.bash("git diff | tail -n 2"), "-A=1\n+A=2\n");
        is_hidden(&mut turn, "api/.env.local");
        rig.sh("git add -f api/.env.local");
        assert_contains(&turn.read("api/.env.local"), SECRET);
        rig.sh("git rm -q --cached api/.env.local");
        is_hidden(&mut turn, "api/.env.local");
        turn.end();
    }
}

#[test]
fn so_is_it_in_a_linked_worktree() {
    let rig = Rig::new();
    rig.write(".env.development", "A=1\n");
    rig.sh(&format!("git init -q; git add .; {COMMIT}; git worktree add -q trees/one"));
    assert_contains(&rig.tool("read", json!({"file_path": "trees/one/.env.development"})).succeeds(), "A=1");
}

#[test]
fn content_that_is_kept_from_git_stays_hidden() {
    let encrypt = "git config filter.crypt.clean base64; echo '.env filter=crypt' > .gitattributes; git add .env";
    let overlook = |flag| format!("mv .env own; touch .env; git add .env; git update-index {flag} .env; mv own .env");
    for script in
        [encrypt.into(), "git add -N .env".into(), overlook("--skip-worktree"), overlook("--assume-unchanged")]
    {
        let rig = Rig::new();
        plant(&rig, ".env");
        rig.sh(&format!("git init -q; {script}"));
        rig.tool("read", json!({"file_path": ".env"})).fails(1, "denies reading");
    }
}

#[test]
fn a_command_cannot_make_a_key_look_tracked() {
    needs_bubblewrap!();
    let list = "git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin < /dev/null),.env";
    for (patch, before, script) in [
        ("[]", ":", format!("cd api; git init -q; {list}")),
        ("- { id: sandbox-policy, config: { writeGit: true } }", "git init -q api", format!("cd api; {list}")),
    ] {
        let rig = Rig::patched(patch);
        plant(&rig, "api/.env");
        rig.sh(before);
        rig.tool("bash", json!({"command": script})).succeeds();
        assert_eq!(rig.sh("git -C api ls-files"), ".env\n");
        rig.tool("read", json!({"file_path": "api/.env"})).fails(1, "denies reading");
    }
}

#[test]
fn a_link_needs_no_approval_and_what_it_led_to_stays_hidden() {
    needs_bubblewrap!();
    let rig = Rig::new();
    ["../vault/keys", "config/keys"].iter().for_each(|file| plant(&rig, file));
    rig.write(".env.example", "NAME=\n");
    let links = [(".env", "../vault/keys"), (".env.local", "config/keys"), (".env.test", ".env.example")];
    let odd = [(".env.none", "/dev/null"), (".env.gone", "nowhere"), (".env.loop", ".env.loop")];
    links.iter().chain(&odd).for_each(|(name, target)| rig.link(name, target));
    let mut turn = rig.turn();
    [".env", ".env.local"].iter().for_each(|file| is_hidden(&mut turn, file));
    assert_eq!(turn.bash("cat .env.test .env.none; rm .env .env.local"), "NAME=\n");
    turn.end();

    let mut turn = rig.turn();
    ["../vault/keys", "config/keys"].iter().for_each(|file| is_hidden(&mut turn, file));
    turn.end();
}

#[test]
fn keys_are_hidden_when_everything_can_be_written() {
    needs_bubblewrap!();
    let rig = Rig::patched("- { id: sandbox-policy, config: { writable: [/], protected: [/usr] } }").with_user();
    plant(&rig, "api/.env");
    rig.write("api/file", "text\n");
    let mut turn = rig.turn();
    turn.begin("bash", json!({"command": "cat api/file; mv api moved || cat api/.env"}));
    turn.question();
    let said = turn.decide("allowed-once");
    assert!(said.starts_with("text\n") && said.ends_with("[exit code: 1]") && !said.contains(SECRET), "{said}");
    turn.end();
}
