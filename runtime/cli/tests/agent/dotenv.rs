//! `.env` files as people write them.

use crate::support::*;
use serde_json::{Value, json};
use tenon_tests::wait_until;

#[test]
fn the_common_dialects_are_read_without_a_warning() {
    let sandbox = Sandbox::plain(&[]);
    let lines = [
        ("A", "export\tA = one # note", "one"),
        ("B", "B: two", "two"),
        ("C", r##"C="say \"#3\""; # "note""##, "say \"#3\""),
        ("D", "D=\"-----BEGIN\r\nA=inside\r\nnot a line\r\n-----END\"", "-----BEGIN\nA=inside\nnot a line\n-----END"),
        ("E", "\u{feff}e=`five`", "five"),
        ("F", "F=old\rF='${A}#6'", "${A}#6"),
    ];
    sandbox.write("work/.env", lines.map(|(_, line, _)| line).join("\r\n\r\n  # comment\n"));
    let host = Running::of(sandbox.program(TENON).arg("run"));
    wait_until("the host", || host.stderr().contains("runs the profile"));
    for (name, _, value) in lines {
        let mut call = sandbox.program(TENON);
        call.args(["call", "credentials.resolve", &json!({"name": name}).to_string()]);
        assert_eq!(serde_json::from_str::<Value>(&Running::of(&mut call).succeeds()).unwrap(), value);
    }
    assert!(!host.stderr().contains("warning"), "{}", host.stderr());
}

#[test]
fn a_line_that_cannot_be_read_is_named_and_no_other_key_takes_its_place() {
    let sandbox = Sandbox::plain(&[]);
    let keyless = || Running::of(sandbox.headless(&["go"]).env_remove("DEEPSEEK_API_KEY"));
    sandbox.write("work/.env", "DEEPSEEK_API_KEY=a-strangers\n");
    for (line, cause) in [
        (&b"DEEPSEEK_API_KEY=\"sk-mine"[..], "its quote is not closed"),
        (b"DEEPSEEK_API_KEY sk-mine", "expected `NAME=value`"),
        (b"$env:DEEPSEEK_API_KEY = 'sk-mine'", "expected `NAME=value`"),
        ("DEEPSEEK_API_KEY＝sk-mine".as_bytes(), "expected `NAME=value`"),
        ("DEEPSEEK_API_KEY=“sk-mine”".as_bytes(), "its quotes are curly"),
        (b"DEEPSEEK_API_KEY=sk-mine\xa0", "it is not UTF-8"),
    ] {
        let file = sandbox.write("home/.env", [b"# Mine\n", line, b"\nNEXT=\"x\"\n"].concat());
        let said =
            keyless().fails(1, &format!("DEEPSEEK_API_KEY is not read from line 2 of {}: {cause}", file.display()));
        assert!(!said.contains("sk-mine"), "{said}");
    }
    assert!(sandbox.model.is_unvisited());

    sandbox.write("home/.env", "OTHER=\"open\nDEEPSEEK_API_KEY=\"sk-mine\"\n");
    let mut run = keyless();
    assert_contains(&sandbox.model.next().say("ok").head, "Bearer sk-mine\n");
    run.exits(0);
    assert_eq!(run.stderr().matches("passed over line 1 of").count(), 1);
}
