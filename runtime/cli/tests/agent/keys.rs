//! Storing and removing keys.

use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use tenon_tests::wait_until;

#[test]
fn a_key_is_stored_and_removed_without_harm_to_the_others() {
    let sandbox = Sandbox::plain(&[]);
    let host = Running::of(sandbox.program(TENON).arg("run"));
    wait_until("the host", || host.stderr().contains("runs the profile"));
    let call = |method: &str, arguments: Value| {
        Running::of(sandbox.program(TENON).args(["call", &format!("credentials.{method}"), &arguments.to_string()]))
    };
    let resolve = |name| serde_json::from_str::<Value>(&call("resolve", json!({"name": name})).succeeds()).unwrap();
    let (file, awkward) = (sandbox.root.join("home/.credentials.yaml"), "a: 'b' #c\nVERSION: 密");
    let utf16 = "\u{feff}ONE=from-dotenv\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    sandbox.write("work/.env", Vec::from_iter(utf16));

    let at_once = [("ONE", " 0123 \n"), ("TWO", awkward), ("THREE", "null")];
    for run in at_once.map(|(name, value)| call("set", json!({"name": name, "value": value}))) {
        run.succeeds();
    }
    assert_eq!(["ONE", "TWO", "THREE"].map(resolve), ["0123", awkward, "null"]);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    call("unset", json!({"name": "ONE"})).succeeds();
    assert_eq!(["ONE", "TWO"].map(resolve), ["from-dotenv", awkward]);

    call("set", json!({"name": "DEEPSEEK_API_KEY", "value": "x"})).fails(1, "is set in the environment");
    call("set", json!({"name": "ONE", "value": " "})).fails(1, "the value is empty");
    call("unset", json!({"name": "sk-a-key"})).fails(1, "only letters, digits and `_`");
    for (text, cause) in [
        (&b"version: 2\nkeys: []\n"[..], "version 2 of the format"),
        (b"version: 1\nrefs: [\n", "is not valid"),
        (b"version: 1\nrefs: { ONE: caf\xe9 }\n", "save it as UTF-8"),
    ] {
        fs::write(&file, text).unwrap();
        call("unset", json!({"name": "TWO"})).fails(1, cause);
        assert_eq!(fs::read(&file).unwrap(), text);
    }
}
