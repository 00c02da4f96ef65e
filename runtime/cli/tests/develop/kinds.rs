//! Each kind builds, passes its own test and runs in `tenon dev`, unedited.

use crate::studio::{has, studio};
use crate::support::assert_says;
use tenon_tests::skip;

/// Runs the command that the scaffold's README suggests, and gives what it printed.
fn tried(kind: &str) -> String {
    let (sandbox, name) = (studio(), format!("my-{kind}"));
    sandbox.scaffold(&name, kind);
    if kind == "c" {
        assert_says(&sandbox.shell(&name, "make test"), &["passed"]);
    } else {
        sandbox.passes_its_test(&name);
        sandbox.shell(&name, "cargo fmt --check");
    }
    let host = sandbox.start(&format!("dev {name}"));
    assert_eq!(host.tree(), name, "{}", host.log());
    let readme = sandbox.read(&format!("{name}/README.md"));
    let suggested = readme.lines().filter_map(|line| line.strip_prefix("    tenon ")).nth(1);
    let ran = sandbox.run(&suggested.unwrap().replace('\'', ""));
    ran.stdout + &ran.stderr
}

macro_rules! kinds {
    ($($test:ident: $kind:literal prints $text:literal,)*) => {$(
        #[test]
        #[ignore = "compiles the SDK"]
        fn $test() {
            assert_says(&tried($kind), &[$text]);
        }
    )*};
}

kinds! {
    tool: "tool" prints "Hello, Ada!",
    card: "card" prints "Hello, Ada!",
    skill: "skill" prints "in the imperative",
    service: "service" prints "2\n",
    interceptor: "interceptor" prints "DENIED: `top-secret` is off limits",
    provider: "provider" prints r#""provider":"my-provider""#,
    agent_loop: "loop" prints "disabled: agent-loop",
}

#[test]
fn c() {
    if !has("make") {
        return skip("there is no make");
    }
    assert_eq!(tried("c"), "Hello from C!\n");
}

#[test]
#[ignore = "compiles the SDK"]
fn a_scaffold_builds_when_it_is_moved_committed_and_cloned() {
    let sandbox = studio();
    sandbox.ok("new wanderer");
    std::fs::rename(sandbox.path("wanderer"), sandbox.path("moved")).unwrap();
    let commit = "git -c user.name=Ada -c user.email=ada@example.com -c commit.gpgsign=false commit -m Start";
    ["git init", "git add .", commit, "git clone . ../cloned"]
        .iter()
        .for_each(|words| _ = sandbox.shell("moved", words));
    std::fs::remove_dir_all(sandbox.path("moved")).unwrap();
    sandbox.share_sdk("cloned");
    sandbox.ok("plugin add ./cloned");
    assert_eq!(sandbox.ok(r#"tool wanderer {"name":"Ada"}"#), "Hello, Ada!\n");
}
