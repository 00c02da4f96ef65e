//! Crates: `tenon dev`, rows that name one, and `tenon plugin add`.

use crate::support::{Host, Sandbox, assert_says};
use std::fs;
use std::path::Path;
use std::process::Command;
use tenon_tests::{checkout, skip, wait_until};

/// A copy of the greeter in `greeter/`, with a copy of its API in `api/`. It shares the workspace's built dependencies.
fn sandbox_with_crate(package: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    sandbox.environment.extend([("CARGO_TARGET_DIR", target.into()), ("CARGO_NET_OFFLINE", "true".into())]);
    let of_checkout = |file| fs::read_to_string(checkout().join(file)).unwrap();
    let (workspace, sdk) = (of_checkout("Cargo.toml"), checkout().join("plugin-sdk/sdk"));
    let manifest = |name: &str| {
        format!(
            "[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n[dependencies]\ntenon-sdk.path = {sdk:?}\n\
             serde = {{ version = '1', features = ['derive', 'rc'] }}\n"
        )
    };
    let (api, profiles) = (sandbox.path("api"), &workspace[workspace.find("[profile.dev]").unwrap()..]);
    let rest = format!(
        "greeter-api = {{ path = {api:?}, package = '{package}-api' }}\n[lib]\ncrate-type = ['cdylib']\n{profiles}"
    );
    sandbox.write("greeter/Cargo.toml", manifest(package) + &rest);
    sandbox.write("greeter/Cargo.lock", of_checkout("Cargo.lock"));
    sandbox.write("greeter/src/lib.rs", of_checkout("plugins/examples/greeter/src/lib.rs"));
    sandbox.write("api/Cargo.toml", manifest(&format!("{package}-api")));
    sandbox.write("api/src/lib.rs", of_checkout("plugins/examples/greeter-api/src/lib.rs"));
    sandbox
}

fn change(sandbox: &Sandbox, from: &str, to: &str) {
    let source = sandbox.read("greeter/src/lib.rs");
    assert_says(&source, &[from]);
    fs::write(sandbox.path("greeter/src/lib.rs"), source.replace(from, to)).unwrap();
}

fn in_crate(sandbox: &Sandbox, program: &str, arguments: &str) {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(sandbox.path("greeter")).envs(sandbox.environment.iter().cloned());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn greeting(host: &Host) -> String {
    host.call(r#"greeter.greet {"name":"Ada"}"#).trim_matches('"').trim_end_matches(", Ada!").to_owned()
}

#[test]
fn dev_swaps_on_every_save_and_keeps_the_last_good_build() {
    let sandbox = sandbox_with_crate("dev-greeter");
    change(&sandbox, "\"Hello\"", "Hello");
    let mut host = sandbox.start("dev greeter");
    assert_says(&host.log(), &["cannot find value `Hello`"]);
    change(&sandbox, "Hello.into", "\"Hello\".into");
    host.expect("loaded greeter");
    assert_eq!(greeting(&host), "Hello");

    change(&sandbox, "\"Hello\"", "\"Howdy\"");
    host.expect("swapped greeter");
    assert_eq!(greeting(&host), "Howdy");
    change(&sandbox, "\"Howdy\"", "7");
    assert_says(&host.expect("the last good build stays"), &["src/lib.rs"]);
    assert_eq!(greeting(&host), "Howdy");

    sandbox.write("api/src/word.txt", "Salut");
    sandbox
        .write("api/src/lib.rs", sandbox.read("api/src/lib.rs") + "pub const WORD: &str = include_str!(\"word.txt\");");
    change(&sandbox, "7.into", "greeter_api::WORD.into");
    host.expect("swapped greeter");
    assert_eq!(greeting(&host), "Salut");
    sandbox.write("api/src/word.txt", "Hola");
    host.expect("swapped greeter");
    assert_eq!(greeting(&host), "Hola");

    change(&sandbox, "    Ok(())", "    panic!(\"oops\")");
    assert_says(&host.expect("is still serving"), &["oops"]);
    assert_eq!(greeting(&host), "Hola");
    #[cfg(unix)]
    {
        host.signal(rustix::process::Signal::INT);
        assert_eq!(host.exit_code(), Some(130));
    }
}

#[test]
fn a_crate_that_is_added_or_named_is_followed_and_outlives_cargo_clean_89() {
    let sandbox = sandbox_with_crate("added-greeter");
    sandbox.write("cordis.yml", "- name: ./greeter");
    sandbox.write("home/profiles/other/cordis.patch.yml", "");
    sandbox.ok("--dump-config --config cordis.yml");
    assert!(!sandbox.path("home/built/rows").exists());
    let added = sandbox.start("run");
    assert!(
        sandbox.command("plugin add link:.").current_dir(sandbox.path("greeter")).output().unwrap().status.success()
    );
    let hosts = [added, sandbox.start("run --profile other --config cordis.yml")];
    assert_eq!(hosts.each_ref().map(greeting), ["Hello"; 2]);

    change(&sandbox, "\"Hello\"", "\"Howdy\"");
    in_crate(&sandbox, "cargo", "build");
    wait_until("both to follow", || hosts.each_ref().map(greeting) == ["Howdy"; 2]);
    drop(hosts);
    change(&sandbox, "\"Howdy\"", "\"Salut\"");
    in_crate(&sandbox, "cargo", "build");
    let start = || ["run", "run --profile other --config cordis.yml"].map(|arguments| sandbox.start(arguments));
    assert_eq!(start().each_ref().map(greeting), ["Salut"; 2]);
    in_crate(&sandbox, "cargo", "clean -p added-greeter");
    assert_eq!(start().each_ref().map(greeting), ["Salut"; 2]);
    sandbox.fails("plugin add file:api", &["cdylib"]);
}

#[test]
fn a_git_repository_is_built_and_added() {
    if Command::new("git").arg("--version").output().is_err() {
        return skip("there is no git");
    }
    let mut sandbox = sandbox_with_crate("git-greeter");
    // Git itself turns GitHub's address into a folder's.
    let instead = format!("url.file://{}/.insteadOf", sandbox.path("remote").display());
    sandbox.environment.extend([("GIT_CONFIG_COUNT", "1".into()), ("GIT_CONFIG_KEY_0", instead.into())]);
    sandbox
        .environment
        .extend([("GIT_CONFIG_VALUE_0", "https://github.com/".into()), ("GIT_ALLOW_PROTOCOL", "file".into())]);
    let commit = "-c user.name=Ada -c user.email=ada@example.com -c commit.gpgsign=false commit -am change";
    ["init", "add .", commit, "tag v1"].into_iter().for_each(|arguments| in_crate(&sandbox, "git", arguments));
    change(&sandbox, "\"Hello\"", "\"Howdy\"");
    [commit, "clone --bare . ../remote/ada/greeter.git"]
        .into_iter()
        .for_each(|arguments| in_crate(&sandbox, "git", arguments));

    let host = sandbox.start("run");
    sandbox.fails("plugin add --debug github:ada/greeter#v2", &["git could not fetch"]);
    sandbox.ok("plugin add --debug github:ada/greeter#v1");
    assert_eq!(greeting(&host), "Hello");
    sandbox.ok(&format!("plugin add --debug git+file://{}", sandbox.path("greeter").display()));
    assert_eq!(greeting(&host), "Howdy");
}
