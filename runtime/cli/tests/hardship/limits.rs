//! Each limit that the manual states, with so little memory and CPU time that only an early refusal gets to say so.

use crate::support::*;
use std::fs::File;
use std::process::Command;

/// Each process may have 512 MiB of data, and 30 seconds of CPU time.
pub fn capped(packages: &[&str]) -> Sandbox {
    let mut sandbox = Sandbox::with(packages);
    sandbox.caps = &["-d 524288", "-t 30"];
    sandbox
}

/// A file of zeros that takes no room.
fn hollow(sandbox: &Sandbox, path: &str, length: u64) {
    sandbox.write(path, "");
    File::create(sandbox.path(path)).unwrap().set_len(length).unwrap();
}

fn compile(sandbox: &Sandbox, output: &str, source: &str) {
    sandbox.write("source.c", source);
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "source.c", "-o", output]).current_dir(sandbox.path(""));
    assert!(cc.status().unwrap().success());
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    format!("[{}]", Vec::from_iter((0..count).map(item)).join(","))
}

fn include(file: &str) -> String {
    format!("{{name: 'cordis:include', config: {{path: {file}}}}}")
}

#[test]
fn of_the_configuration() {
    let sandbox = capped(&[]);
    (0..10).for_each(|n| sandbox.write(&format!("{n}.yml"), list(1, |_| include(&format!("{}.yml", n + 1)))));
    sandbox.write("empty.yml", "");
    let aliases: String = (1..30).map(|n| format!("    k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    let (services, heirs) = (list(6000, |n| format!("s{n}")), list(6000, |_| "{name: x}".into()));
    for (rows, words) in [
        ("[".repeat(1 << 20), "64 levels"),
        ("- ".repeat(1 << 20), "64 levels"),
        (format!("- name: x\n  config:\n    k0: &k0 x\n{aliases}"), "aliases expand to too much"),
        (sandbox.read("0.yml"), "8 deep"),
        (list(257, |_| include("empty.yml")), "256 includes"),
        (list(1, |_| include("cordis.yml")), "includes itself"),
        ("[{group: true, config: ".repeat(18) + "[]" + &"}]".repeat(18), "16 levels"),
        (format!("- {{id: {}, name: x}}", "a".repeat(257)), "256 bytes"),
        (format!("- {{group: true, inject: {services}, config: {heirs}}}"), "too many services"),
    ] {
        sandbox.write("cordis.yml", rows);
        sandbox.fails("check --config cordis.yml", &[words]);
    }
    hollow(&sandbox, "huge.yml", 64 << 30);
    sandbox.fails("check --config huge.yml", &["8 MiB"]);
    sandbox.fails("check --patch huge.yml", &["8 MiB"]);
    hollow(&sandbox, PROFILE_PATCH, 64 << 30);
    sandbox.fails("plugin disable tools", &["8 MiB"]);
}

#[test]
fn files_that_patches_include_count_towards_their_layer() {
    let sandbox = capped(&[]);
    sandbox.write("cordis.yml", "- {id: i, name: 'cordis:include', config: {path: empty.yml}}");
    sandbox.write("empty.yml", "");
    sandbox.write("large.yml", "#".repeat(3 << 20));
    for (file, words) in [("large.yml", "8 MiB"), ("empty.yml", "256 includes")] {
        sandbox.write("patch.yml", list(1000, |_| format!("{{id: i, config: {{path: {file}}}}}")));
        sandbox.fails("check --config cordis.yml --patch patch.yml", &[words]);
    }
}

#[test]
fn many_mistakes_cost_no_more_than_their_size() {
    let sandbox = capped(&[]);
    let lines = |line: fn(usize) -> String| String::from_iter((0..8000).map(line));
    sandbox.write("cordis.yml", lines(|n| format!("- {{id: r{n}, name: x}}\n")));
    sandbox.fails("check --config cordis.yml", &["r7999 was not loaded"]);
    sandbox.write(PROFILE_PATCH, lines(|n| format!("- {{id: r{n}}}\n")));
    sandbox.ok("plugin list");
}

#[test]
fn of_expressions() {
    let sandbox = capped(&["greeter"]);
    for (code, words) in [
        ("(() => { for (;;); })()", "time limit of 1s"),
        (r#""x".repeat(2 ** 28)"#, "memory limit of 32 MiB"),
        ("(function deeper() { return [deeper()]; })()", "stack"),
    ] {
        sandbox.write("patch.yml", format!("- id: greeter\n  config: {{greeting: !!js '{code}'}}"));
        sandbox.fails("check --patch patch.yml", &["patch.yml:2:", words]);
    }
}

#[test]
fn of_libraries_signatures_and_keys() {
    let sandbox = capped(&["greeter"]);
    hollow(&sandbox, "long/huge.so", (2 << 30) + 1);
    for arguments in ["inspect long/huge.so", "plugin add long/huge.so", "check --plugins long"] {
        sandbox.fails(arguments, &["the limit is 2 GiB"]);
    }
    let manifest = r#"__attribute__((used, section(".tenon"))) static const char text[1 << 20] = "tenon-plugin\n";"#;
    compile(&sandbox, "long/huge.so", manifest);
    sandbox.fails("check --plugins long", &["manifest is longer than 65536 bytes"]);

    hollow(&sandbox, "huge.pub", 64 << 30);
    sandbox.fails("trust add huge.pub", &["at most 16384 bytes"]);
    sandbox.ok("keygen --no-password --key ours.key");
    sandbox.ok("trust add ours.pub");
    hollow(&sandbox, "home/plugins/greeter.so.minisig", 64 << 30);
    sandbox.fails("check", &["at most 16384 bytes"]);
    sandbox.fails("plugin add home/plugins/greeter.so", &["nothing was changed"]);
}

#[test]
fn of_calls_into_the_host_and_its_children() {
    let sandbox = capped(&["fixture-subject"]);
    let host = sandbox.host("- {name: subject, process: true}");
    let from_file = |file| {
        let mut call = sandbox.command("call subject.repeat -");
        Ran::from(call.stdin(File::open(sandbox.path(file)).unwrap()).output().unwrap()).stderr
    };
    hollow(&sandbox, "huge.json", 64 << 30);
    assert_says(&from_file("huge.json"), &["64 MiB at most"]);
    sandbox.write("deep.json", format!(r#"{{"times":1,"text":{}{}}}"#, "[".repeat(1 << 18), "]".repeat(1 << 18)));
    assert_says(&from_file("deep.json"), &["recursion limit"]);
    sandbox.fails(r#"call subject.repeat {"text":"x","times":70000000}"#, &["the process of `subject`", "64 MiB"]);
    assert_eq!(host.call(r#"subject.add {"left":1,"right":2}"#), "3");
}

#[test]
fn of_names() {
    let sandbox = capped(&[]);
    for (command, length, words) in [("run --profile", 129, "up to 128"), ("new", 65, "up to 64")] {
        assert_says(&sandbox.run(&format!("{command} {}", "a".repeat(length))).stderr, &[words]);
    }
}
