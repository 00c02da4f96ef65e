//! What `tenon new` writes, and refuses to.

use crate::studio::files_under;
use crate::support::{Sandbox, assert_says};
use std::fs;
use std::process::Command;
use tenon_tests::checkout;

#[test]
fn a_scaffold_has_its_own_sdk_and_no_path_into_the_checkout() {
    let sandbox = Sandbox::new();
    let made = sandbox.command("new").arg("插件/My Clock").output().unwrap();
    assert_says(&String::from_utf8_lossy(&made.stderr), &["`my-clock`", "tenon tool my_clock"]);
    let source = fs::read_to_string(checkout().join("plugin-sdk/sdk/src/lib.rs")).unwrap();
    assert_eq!(sandbox.read("插件/My Clock/sdk/sdk/src/lib.rs"), source);
    for file in files_under(&sandbox.path("插件")) {
        let text = fs::read_to_string(&file).unwrap();
        assert!(!file.is_symlink() && !text.contains(checkout().join("plugin").to_str().unwrap()), "{file:?}");
    }
}

#[test]
fn nothing_is_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("taken/src/lib.rs", "mine");
    sandbox.fails("new taken", &["lib.rs is there already"]);
    sandbox.fails("new taken/src/lib.rs/below", &["is a file"]);
    assert_eq!(files_under(&sandbox.path("taken")), [sandbox.path("taken/src/lib.rs")]);

    sandbox.write("blocked/src", "a file");
    sandbox.fails("new blocked", &["cannot write"]);
    assert_eq!(fs::read_dir(sandbox.path("blocked")).unwrap().count(), 1);

    sandbox.write("repository/README.md", "mine");
    sandbox.ok("new repository");
    assert_eq!(sandbox.read("repository/README.md"), "mine");
    sandbox.fails("new repository", &["is there already"]);
}

#[test]
fn a_name_that_would_not_work_is_refused() {
    let sandbox = Sandbox::new();
    for (name, cause) in [("天气", "ASCII"), ("3d", "a letter first"), ("tools", "built-in"), ("tenon-sdk", "taken")]
    {
        let ran = sandbox.run(&format!("new {name}"));
        assert_eq!((ran.code, sandbox.path(name).exists()), (Some(2), false));
        assert_says(&ran.stderr, &[cause, "--name"]);
    }
    sandbox.ok("new 天气 --name sky");
    assert_says(&sandbox.read("天气/Cargo.toml"), &["name = \"sky\""]);
}

#[test]
fn bash_completes_commands_and_kinds() {
    let sandbox = Sandbox::new();
    let ask = r#"COMP_WORDS=(tenon new --kind inter); COMP_CWORD=3; _tenon tenon inter --kind; echo "${COMPREPLY[@]}""#;
    let Ok(completed) = Command::new("bash").args(["-c", &(sandbox.ok("completions bash") + ask)]).output() else {
        return tenon_tests::skip("there is no bash");
    };
    assert_eq!(String::from_utf8_lossy(&completed.stdout), "interceptor\n");
}

#[test]
fn the_skill_has_the_manual_and_points_to_files_that_a_scaffold_has() {
    let sandbox = Sandbox::new();
    let skill = sandbox.ok(r#"tool skill {"name":"plugin-development"}"#);
    assert_says(&skill, &["plugin_install", fs::read_to_string(checkout().join("docs/kinds.md")).unwrap().trim()]);
    sandbox.ok("new made");
    let paths = Vec::from_iter(skill.split('`').filter(|quoted| quoted.starts_with("sdk/")));
    assert!(paths.len() > 4 && paths.iter().all(|path| sandbox.path("made").join(path).exists()), "{paths:?}");
}
