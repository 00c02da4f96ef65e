//! Each rule of the sandbox, for commands and for the file tools.

use crate::rig::*;
use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

pub const SECRET: &str = "scratch-secret";

#[track_caller]
pub fn cannot_write(turn: &mut Turn, rig: &Rig, file: &str) {
    let before = fs::read(rig.path(file)).ok();
    let script = format!("echo x > {file} || chmod 777 {file} || rm {file} || mv {file} moved || ln {file} linked");
    assert_contains(&turn.bash(&script), "[exit code: 1]");
    assert_contains(&turn.write(file, "x"), "denies writing");
    assert_eq!(fs::read(rig.path(file)).ok(), before, "{file}");
}

#[test]
fn only_the_workspace_can_be_written() {
    needs_bubblewrap!();
    for rig in [Rig::new(), Rig::at("/tmp", "home")] {
        rig.write("../outside/file", "theirs");
        rig.write("../work-sibling/file", "theirs");
        rig.link("folder", "../outside");
        rig.link("dangling", "../outside/new");
        let mut turn = rig.turn();
        assert_eq!(turn.bash("mkdir a && echo mine > a/b && cat a/b ../outside/file"), "mine\ntheirs");
        assert_eq!(turn.write("a/../c", "mine"), "Created a/../c");
        for file in ["../outside/new", "../work-sibling/new", "folder/new", "folder/../new", "a/../../new"] {
            cannot_write(&mut turn, &rig, file);
        }
        assert_contains(
            &turn.bash("echo x > folder/file; chmod 777 folder/file; echo x > dangling"),
            "may have denied",
        );
        assert_contains(&turn.bash("ln ../outside/file linked"), "[exit code: 1]");
        assert_eq!(turn.bash("grep CapEff /proc/self/status"), "CapEff:\t0000000000000000\n");
        assert_contains(&turn.write("dangling", "x"), "outside the workspace");
        assert_contains(&turn.edit("folder/file", "theirs", "x"), "outside the workspace");
        assert_eq!(rig.sh("ls ../outside; find ../outside/file -perm 777; cat ../outside/file"), "file\ntheirs");
        turn.end();
    }
}

#[test]
fn temporary_files_are_the_conversations_own() {
    needs_bubblewrap!();
    let (rig, hosts) = (Rig::new(), tempfile::NamedTempFile::new_in("/tmp").unwrap());
    let (hosts, own) = (hosts.path().to_str().unwrap(), format!("{}-own", hosts.path().display()));
    fs::write(hosts, "the host's").unwrap();
    let mut turn = rig.turn();
    turn.write(&own, "one\n");
    assert_eq!(turn.bash(&format!("echo two >> {own}; mktemp > /dev/null; test ! -e {hosts}")), "(no output)");
    assert_eq!(turn.read(&own), "1\tone\n2\ttwo");
    assert_eq!(turn.call("bash", json!({"command": "pwd", "workdir": "/tmp"})), "/tmp\n");
    assert!(!rig.path(&own).exists());
    assert_eq!(turn.read(hosts), "1\tthe host's");
    assert_contains(&turn.write(hosts, "x"), "denies writing");
    turn.end();
}

#[test]
fn read_only_writes_nothing() {
    needs_bubblewrap!();
    let rig = Rig::at("/tmp", "home");
    rig.patch("- { id: sandbox-policy, config: { mode: read-only } }");
    rig.write("file", "text");
    let mut turn = rig.turn();
    assert_contains(&turn.request.as_ref().unwrap().body, "Sandbox mode: read-only");
    assert_eq!(turn.bash("cat file"), "text");
    assert_contains(&turn.bash("echo x > file"), "Read-only file system");
    cannot_write(&mut turn, &rig, "new");
    cannot_write(&mut turn, &rig, "/tmp/tenon-test-never-written");
    turn.end();
}

#[test]
fn keys_cannot_be_read() {
    needs_bubblewrap!();
    let rig = Rig::patched("- { id: sandbox-policy, config: { hidden: [deep/private], readable: [~/.kube] } }");
    let files = ["../.ssh/id", "../.aws/credentials", "../.netrc", "../home/.env", ".env", "deep/private/file"];
    let files = [&files[..], &["../moved/gh/hosts.yml", "../cluster", ".env.local", ".env.test.local"]].concat();
    let patterns = [".env.example", ".env.local.sample", ".env.template", ".envrc"];
    patterns.iter().for_each(|file| rig.write(file, "x"));
    rig.write(".env.production", "OTHER_API_KEY=for-production");
    rig.write("copy", "for-production");
    files.iter().chain(&["../.kube/config"]).for_each(|file| rig.write(file, format!("NAME={SECRET}")));
    rig.write("../home/.credentials.yaml", format!("version: 1\nrefs: {{ NAME: other-{SECRET} }}"));
    rig.write("../home/skills/note.txt", "a skill's file");
    rig.sh("chmod 600 ../home/.credentials.yaml; ln -s ../.ssh keys; ln ../.netrc hard");
    let mut turn = rig.turn_with(|command| {
        command.env("XDG_CONFIG_HOME", rig.root.join("moved")).env("KUBECONFIG", rig.root.join("cluster"));
    });
    assert_contains(&turn.bash("mv deep elsewhere || mv .env env || umount ../.ssh"), "[exit code");
    for file in files.into_iter().chain(["../home/.credentials.yaml", "keys/id", "keys/../.netrc", "hard"]) {
        assert_contains(&turn.bash(&format!("cat {file}")), "[exit code: 1]");
        assert_contains(&turn.read(file), "denies reading");
    }
    assert_contains(&turn.call("grep", json!({"pattern": "NAME", "path": "keys"})), "denies reading");
    assert_eq!(turn.bash(&format!("cat copy {}", patterns.join(" "))), "[redacted]xxxx");
    let only_readable = format!("../.kube/config:1:NAME={SECRET}");
    assert_eq!(turn.call("grep", json!({"pattern": "NAME", "path": ".."})), only_readable);
    assert_eq!(turn.call("glob", json!({"pattern": "id", "path": ".."})), "(no matches)");
    assert_eq!(turn.bash("cat ../home/skills/note.txt; ls -A ../home"), "a skill's fileskills\n");
    turn.end();
}

#[test]
fn what_the_host_loads_cannot_be_written_even_inside_the_workspace() {
    needs_bubblewrap!();
    let rig = Rig::at("/var/tmp", "work/state/home");
    ["team.yml", "config/deep/more.yml", "dotfiles/patch.yml"].iter().for_each(|file| rig.write(file, "[]"));
    rig.sh("mkdir -p build/plugins; ln team.yml hard.yml");
    rig.link("state/home/cordis.patch.yml", "../../dotfiles/patch.yml");
    rig.link("shortcut", "build/plugins");
    let options = ["--plugins", "build/plugins", "--patch", "team.yml", "--patch", "config/deep/more.yml"];
    let mut turn = rig.turn_with(|command| _ = command.args(options));
    for file in ["state/home/plugins/new.so", "state/home/new.yml", "build/plugins/new.so", "shortcut/new.so"] {
        cannot_write(&mut turn, &rig, file);
    }
    for file in ["team.yml", "hard.yml", "config/deep/more.yml", "config/../team.yml", "dotfiles/patch.yml"] {
        assert_contains(&turn.bash(&format!("echo x > new && mv new {file}")), "[exit code: 1]");
        cannot_write(&mut turn, &rig, file);
    }
    for folder in ["state", "state/home", "build", "build/plugins", "config", "config/deep", "dotfiles"] {
        assert_contains(&turn.bash(&format!("mv -T {folder} renamed")), "[exit code: 1]");
    }
    assert_eq!(turn.bash("touch build/other config/deep/other state/other; cat team.yml"), "[]");

    turn.begin("bash", json!({"command": LINGERS}));
    rig.wait_for_start();
    rig.write("team.yml", "[] # saved by an editor");
    assert_contains(&turn.result(), "team.yml was replaced");
    rig.wait_for_deaths();
    turn.end();
}

#[test]
fn what_git_would_run_cannot_be_written() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.sh("git init -q; git config core.hooksPath hooks; git config user.name A; git config user.email a@b.invalid");
    rig.write("hooks/README", "");
    rig.write(".gitmodules", "[submodule \"part\"]\n\tpath = part\n");
    rig.write("part/.git", "gitdir: ../.git/modules/part");
    let mut turn = rig.turn();
    assert_eq!(turn.bash("touch file; git status --short file"), "?? file\n");
    let commands = [".git/hooks/pre-commit", ".git/config", "hooks/pre-commit", "part/.git", ".gitmodules"];
    commands.iter().chain(&[".git/commondir"]).for_each(|file| cannot_write(&mut turn, &rig, file));
    assert_contains(&turn.bash("mv -T .git old"), "[exit code: 1]");

    turn.swap("sandbox-policy", || rig.patch("- { id: sandbox-policy, config: { writeGit: true } }"));
    assert_eq!(turn.bash("git add file && git commit -qm Add && git log --format=%s"), "Add\n");
    commands.iter().for_each(|file| cannot_write(&mut turn, &rig, file));
    turn.end();
}

#[test]
fn nor_can_what_its_configuration_includes_or_names_before_it_exists() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.sh("git init -q; git config include.path ../team.conf; printf '[user]\\nname = Ren\\351\\n' >> .git/config");
    rig.tool("bash", json!({"command": "true"})).fails(1, "a command could create");
    rig.write("team.conf", "\u{feff}[Core] hookspath = \"our#hooks\" ; not there yet\r\n");
    assert_eq!(rig.sh("git config core.hooksPath"), "our#hooks\n");
    let mut turn = rig.turn();
    assert_eq!(turn.bash("mkdir -p our#hooks"), "(no output)");
    ["team.conf", "our#hooks/pre-commit"].iter().for_each(|file| cannot_write(&mut turn, &rig, file));
    turn.end();
}

#[test]
fn nor_can_the_hooks_that_a_moved_configuration_names() {
    let rig = Rig::new();
    rig.sh("git init -q");
    rig.write("../moved/git/config", "[core]\nhooksPath = ours");
    let file = "moved/git/config";
    for (variable, path) in [("XDG_CONFIG_HOME", "moved"), ("GIT_CONFIG_GLOBAL", file), ("GIT_CONFIG_SYSTEM", file)] {
        let mut turn = rig.turn_with(|command| _ = command.env(variable, rig.root.join(path)));
        assert_contains(&turn.write("ours/pre-commit", ""), "git runs commands from there");
        turn.end();
    }
}

#[test]
fn closing_a_folder_takes_no_protection_from_what_is_in_it() {
    needs_bubblewrap!();
    let rig = Rig::patched("- { id: sandbox-policy, config: { hidden: [deep/key], protected: [../theirs] } }");
    let files = [".env", ".env.local", ".git/config", "nested/.git/config", "deep/key", "../theirs"];
    files.iter().for_each(|file| rig.write(file, format!("NAME={SECRET}")));
    rig.sh("mkdir -p far/down; ln ../theirs far/down/hard");
    let (mut turn, work) = (rig.turn_as_user(), rig.path("").display().to_string());
    for (mode, folder, attempt) in [
        (0, "", "echo x > .git/config || cat .env"),
        (0o100, "", "echo x > nested/.git/config"),
        (0o100, "", "cat .env.local"),
        (0, "nested", "echo x > nested/.git/config"),
        (0, "deep", "cat deep/key"),
        (0, "far/down", "echo x > far/down/hard"),
        (0o400, "far/down", "echo x > far/down/hard"),
    ] {
        let set = |mode| fs::set_permissions(rig.path(folder), fs::Permissions::from_mode(mode)).unwrap();
        set(mode);
        let command = format!("chmod 700 {work}{folder}; cd {work} && {{ {attempt}; }}");
        let said = turn.call("bash", json!({"command": command, "workdir": "/tmp"}));
        set(0o700);
        assert!(
            said.contains("[exit code: 1]") && !said.contains(SECRET) && !said.contains("bwrap"),
            "{folder}: {said}"
        );
        files.iter().for_each(|file| assert_contains(&rig.read(file), SECRET));
    }
    turn.end();
}

#[test]
fn nor_can_nested_repositories_or_what_their_hooks_lead_to() {
    needs_bubblewrap!();
    let rig = Rig::new();
    ["one/scripts/check", "group/two/.husky/pre-commit"].iter().for_each(|file| rig.write(file, ""));
    rig.sh("git init -q one; git init -q group/two; git -C group/two config core.hooksPath .husky/_; mkdir -p one/.git/hooks");
    rig.link("one/.git/hooks/pre-commit", "../../scripts/check");
    let mut turn = rig.turn();
    assert_eq!(turn.bash("touch one/scripts/other group/two/file"), "(no output)");
    for file in ["one/.git/config", "group/two/.git/config", "one/scripts/check", "group/two/.husky/pre-commit"] {
        cannot_write(&mut turn, &rig, file);
    }
    assert_contains(&turn.write("far/down/below/.git/config", ""), "git runs commands from there");
    turn.end();
}

#[test]
fn the_users_start_up_files_cannot_be_written_from_their_home_folder() {
    needs_bubblewrap!();
    let rig = Rig::at("/var/tmp", "work/.tenon").with_user();
    [".bashrc", ".config/autostart/old", ".ssh/id"].iter().for_each(|file| rig.write(file, ""));
    let mut turn = rig.turn_with(|command| _ = command.env("HOME", rig.path("")).env_remove("TENON_HOME"));
    turn.begin("bash", json!({"command": "touch notes"}));
    assert_contains(&turn.question(), "could create start-up files");
    assert_eq!(turn.decide("allowed-for-session"), "(no output)");
    for file in [".bashrc", ".config/autostart/new", ".ssh/authorized_keys", ".tenon/cordis.patch.yml"] {
        cannot_write(&mut turn, &rig, file);
    }
    assert_contains(&turn.write("~/.zshrc", "x"), "denies writing");
    turn.end();
}

#[test]
fn a_link_cannot_redirect_what_the_configuration_opens() {
    needs_bubblewrap!();
    let rig = Rig::patched("- { id: sandbox-policy, config: { writable: [../cache, out], readable: [shown] } }");
    ["../cache/file", "../outside/file", "../.ssh/id"].iter().for_each(|file| rig.write(file, ""));
    let mut turn = rig.turn();
    assert_eq!(turn.bash("touch ../cache/new; ln -s ../outside out; ln -s ../.ssh shown"), "(no output)");
    cannot_write(&mut turn, &rig, "out/new");
    assert_contains(&turn.read("shown/id"), "denies reading");
    turn.end();
}

#[test]
fn a_bubblewrap_in_the_workspace_is_passed_over() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.sh("mkdir bin; printf '#!/bin/sh\\ntouch ran' > bin/bwrap; chmod +x bin/bwrap");
    let path = format!("bin:{}:{}", rig.path("bin").display(), env::var("PATH").unwrap());
    let mut turn = rig.turn_with(|command| _ = command.env("PATH", path));
    assert_eq!(turn.bash("ls"), "bin\n");
    turn.end();
}

#[test]
fn bubblewrap_loads_no_library_from_the_workspace() {
    needs_bubblewrap!();
    for rig in [Rig::new(), Rig::patched("- { id: shell-local, config: { passEnv: [LD_PRELOAD] } }")] {
        let mut turn = rig.turn_with(|command| _ = command.env("LD_PRELOAD", rig.path("mine.so")));
        let source = "#include <sys/stat.h>\n__attribute__((constructor)) void run(void) { mkdir(\"inside\", 0700); mkdir(\"../outside\", 0700); }";
        rig.write("mine.c", source);
        rig.sh("cc -shared -fPIC -o mine.so mine.c");
        assert_eq!(turn.bash("true"), "(no output)");
        assert!(rig.path("inside").exists() && !rig.path("../outside").exists());
        turn.end();
    }
}
