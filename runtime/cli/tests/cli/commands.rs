//! `run`, `call`, `status`, `inspect`, front ends, logs and signals.

use crate::support::{Ran, Sandbox, assert_says};
use serde_json::{Value, json};
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use tenon_tests::Library;

const GREET: &str = r#"greeter.greet {"name":"Ada"}"#;

#[test]
fn a_host_follows_the_home_the_profile_and_named_folders() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.start("run --plugins extra");
    sandbox.place(&Library::of("doorman"), "extra", "doorman");
    host.becomes("doorman:pending");
    assert_says(&sandbox.ok("status"), &["doorman  PENDING", "waits for `greeter`"]);
    let greeter = sandbox.place(&Library::of("greeter"), "home/plugins", "greeter");
    host.expect("[doorman] Hello, Grace!");
    sandbox.place(&Library::of("fixture-note"), "home/profiles/default/plugins", "note");
    host.becomes("doorman greeter note=null");
    assert_eq!(host.call(GREET), r#""Hello, Ada!""#);

    let facts: Value = serde_json::from_str(&sandbox.ok(&format!("inspect --json {}", greeter.display()))).unwrap();
    assert_eq!((&facts["name"], &facts["provides"]), (&json!("greeter"), &json!(["greeter"])));
    let build = facts["build"].as_str().unwrap();
    Library::from_bytes(b"junk".into()).drop_into(sandbox.path("home/plugins"), "greeter");
    host.expect("is still serving");
    assert_says(
        &sandbox.ok("status"),
        &["ACTIVE", build, "text null", "was not reloaded", "would not survive a restart"],
    );
    sandbox.fails(&format!("inspect {}", greeter.display()), &["greeter."]);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn inspect_and_status_say_how_a_plugin_is_swapped_and_why() {
    let mut sandbox = Sandbox::with(&["greeter"]);
    assert_says(&sandbox.ok("inspect home/plugins/greeter.so"), &["overlaps: ", "is unmapped: "]);

    sandbox.write("other.c", "int other;");
    let compile = "-shared -fPIC other.c -Wl,--no-as-needed -lgcc_s -o libother11.so";
    let cc = std::process::Command::new("cc").current_dir(sandbox.path("")).args(compile.split(' ')).status();
    assert!(cc.unwrap().success());
    let build =
        |greeting: &str| Library::of("greeter").patched("libgcc_s.so.1", "libother11.so").patched("Hello", greeting);
    sandbox.environment.push(("LD_LIBRARY_PATH", sandbox.path("").into()));
    sandbox.place(&build("Hello"), "home/plugins", "greeter");
    let facts = sandbox.ok("inspect home/plugins/greeter.so");
    assert_says(&facts, &["stops first: it uses libother11.so", "stays mapped: libother11.so may keep a pointer"]);

    let mut host = sandbox.start("run");
    for greeting in ["Howdy", "Salut", "Hallo"] {
        sandbox.place(&build(greeting), "home/plugins", "greeter");
        host.expect("with calls held for");
    }
    let grouped = "still mapped: 3 builds of greeter: libother11.so may keep";
    tenon_tests::wait_until("one line for the old builds", || sandbox.ok("status").contains(grouped));
    assert_says(&sandbox.ok("status"), &["a swap stops it first: it uses libother11.so"]);
}

#[test]
fn calls_give_results_streams_and_errors() {
    let sandbox = Sandbox::with(&["fixture-probe"]);
    sandbox.fails("call probe.value", &["no host is running", "tenon run"]);
    let mut host = sandbox.host("- {name: probe, config: {value: {城市: [1, 2.5]}}}");
    assert_eq!(host.call("probe.value"), r#"{"城市":[1,2.5]}"#);
    assert_eq!(host.call(r#"probe.count {"to":3}"#), "1\n2\n3");
    sandbox.fails("call prob.value", &["did you mean `probe`"]);
    sandbox.fails("call probe.valeu", &["did you mean `value`"]);
    sandbox.fails(
        r#"call probe.count {"to":"x"}"#,
        &["bad arguments for `probe.count`", "`to` must be of the type integer"],
    );

    let from_stdin = || {
        Ran::from(
            sandbox
                .command("call probe.count -")
                .stdin(fs::File::open(sandbox.path("args")).unwrap())
                .output()
                .unwrap(),
        )
    };
    sandbox.write("args", r#"{"to": 1}"#);
    assert_eq!(from_stdin().stdout, "1\n");

    let mut endless = sandbox.command(r#"call probe.count {"to":99999999999}"#).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(endless.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "1");
    assert_eq!(endless.wait().unwrap().code(), Some(141));
    let caller = sandbox.spawn("call probe.wait");
    host.expect("[probe] waiting");
    drop(caller);
    host.expect("[probe] cancelled");
}

#[test]
fn mistakes_in_the_command_line_exit_with_2() {
    let sandbox = Sandbox::new();
    for (arguments, words) in [
        ("", "Usage"),
        ("stauts", "'status'"),
        ("run --pacth x", "--patch"),
        ("call greeter", "a dot"),
        ("call a.b {name:1}", "JSON object"),
        ("call a.b [1]", "by name"),
        ("run --profile ../x", "letters"),
        ("--profile default hello", "no front end"),
        ("--patch x status", "--patch"),
    ] {
        let ran = sandbox.run(arguments);
        assert_eq!(ran.code, Some(2), "{arguments}: {}", ran.stderr);
        assert_says(&ran.stderr, &[words]);
    }
}

#[test]
fn dead_hosts_are_cleared_away_and_live_ones_told_apart_in_any_home() {
    let mut sandbox = Sandbox::new();
    sandbox.home = sandbox.path("家 with spaces ".repeat(10) + "é");
    let (first, second) = (sandbox.start("run"), sandbox.start("run"));
    sandbox.fails("status", &["--host PID", &first.pid().to_string(), &second.pid().to_string()]);
    assert_eq!(first.tree(), "");
    sandbox.fails("status --host 0", &["process id 0"]);
    drop(first);
    assert_says(&sandbox.ok("status"), &[&format!("host {}", second.pid())]);
    drop(second);
    sandbox.fails("status", &["no host is running"]);
    assert_eq!(fs::read_dir(sandbox.home.join("run")).unwrap().count(), 0);
}

#[test]
fn a_front_end_gets_the_arguments_and_ends_the_process() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    sandbox.write("cordis.yml", "- {name: note, inject: [launcher], config: {exit: 7}}");
    let run = |filter| {
        Ran::from(
            sandbox
                .command("--profile default --config cordis.yml --json task")
                .env("TENON_LOG", filter)
                .output()
                .unwrap(),
        )
    };
    let ran = run("");
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (Some(7), "[\"--json\", \"task\"]\n", ""));
    assert_eq!(run("note=info").stderr, "[note] up note null\n[note] down note null\n");
    assert_eq!(run("note=loud").code, Some(2));
}

#[test]
fn a_built_in_plugin_logs_under_its_name() {
    let sandbox = Sandbox::new();
    sandbox.write("home/skills/bad/SKILL.md", "---\nname: [\n---\n");
    let logs = |filter| {
        Ran::from(sandbox.command(r#"tool skill {"name":"bad"}"#).env("TENON_LOG", filter).output().unwrap()).stderr
    };
    assert_says(&logs("off,skill-filesystem=warn"), &["warning: [skill-filesystem] "]);
    assert!(!logs("skill-filesystem=off").contains("warning:"));
}

#[test]
fn a_procedural_macro_beside_the_plugins_is_passed_over() {
    let sandbox = Sandbox::with(&["greeter"]);
    let derive = sandbox.place(&Library::of("tenon-macros"), "home/plugins/deps", "derive");
    assert_says(&sandbox.ok("check"), &["greeter"]);
    sandbox.fails(&format!("inspect {}", derive.display()), &["procedural macro"]);
}

#[cfg(unix)]
mod unix {
    use super::*;
    use rustix::process::Signal;
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn a_signal_disposes_consumers_first() {
        let sandbox = Sandbox::with(&["fixture-note", "fixture-probe"]);
        for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
            let mut host = sandbox.host("- {name: note, inject: [probe]}");
            host.signal(signal);
            assert_eq!(host.exit_code(), Some(code));
            host.expect("[note] down");
            host.expect("[probe] down");
            assert_eq!(fs::read_dir(sandbox.home.join("run")).unwrap().count(), 0);
        }
    }

    #[test]
    fn stuck_cleanup_ends_at_the_deadline_or_a_second_signal_90() {
        let sandbox = Sandbox::with(&["fixture-note"]);
        let mut hosts = [(); 2].map(|()| sandbox.host("- {name: note, config: {stuck: 20}}"));
        for host in &mut hosts {
            host.signal(Signal::TERM);
            host.expect("[note] stuck");
        }
        let [impatient, patient] = &mut hosts;
        impatient.signal(Signal::INT);
        assert_eq!((impatient.exit_code(), patient.exit_code()), (Some(130), Some(143)));
        impatient.expect("interrupted again");
        patient.expect("took more than 10s to stop");
    }

    #[test]
    fn the_home_and_its_socket_are_private_and_the_protocol_is_checked() {
        let sandbox = Sandbox::new();
        let _host = sandbox.start("run");
        let mut files = fs::read_dir(sandbox.home.join("run")).unwrap().map(|entry| entry.unwrap().path());
        let socket = files.find(|file| file.extension().is_some_and(|end| end == "sock")).unwrap();
        for path in [&sandbox.home, &sandbox.home.join("run"), &socket] {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
        for (request, words) in [
            (r#"{"version":2,"request":"status"}"#, "version 1"),
            (r#"{"version":1,"request":"dance"}"#, "does not know that request"),
            ("hello", "no request"),
        ] {
            let mut stream = std::os::unix::net::UnixStream::connect(&socket).unwrap();
            writeln!(stream, "{request}").unwrap();
            assert_says(&BufReader::new(stream).lines().next().unwrap().unwrap(), &["failed", words]);
        }
    }

    #[test]
    fn a_shared_folder_needs_vouching_for() {
        let sandbox = Sandbox::new();
        let library = sandbox.place(&Library::of("greeter"), "shared", "greeter");
        sandbox.write("shared/patch.yml", "");
        fs::set_permissions(sandbox.path("shared"), fs::Permissions::from_mode(0o777)).unwrap();
        let add = format!("plugin add {}", library.display());
        for arguments in ["check --plugins shared", "check --patch shared/patch.yml", &add] {
            sandbox.fails(arguments, &["chmod go-w", "--trust-folder"]);
            sandbox.ok(&format!("{arguments} --trust-folder shared"));
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_helper_that_others_can_write_is_not_added() {
        let sandbox = Sandbox::new();
        let needy = Library::of("greeter").patched("libgcc_s.so.1", "libhelper1.so");
        sandbox.place(&needy, "downloads", "greeter");
        let helper = sandbox.place(&Library::of("greeter"), "downloads", "libhelper1");
        fs::set_permissions(helper, fs::Permissions::from_mode(0o666)).unwrap();
        sandbox.fails("plugin add downloads/greeter.so", &["every user can write to", "libhelper1.so"]);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_descriptor_limit_is_raised() {
        let mut sandbox = Sandbox::new();
        sandbox.caps = &["-Sn 100"];
        let host = sandbox.start("run");
        let limits = fs::read_to_string(format!("/proc/{}/limits", host.pid())).unwrap();
        let line = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
        assert!(line.split_whitespace().next().unwrap().parse::<u64>().unwrap() > 100, "{line}");
    }
}
