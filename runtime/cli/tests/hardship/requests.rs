//! Damaged requests on the control socket. `TENON_SEEDS=500` tries more.

use crate::support::*;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use tenon_tests::{mutated, seeds};

#[test]
fn each_is_answered_and_the_host_goes_on() {
    let sandbox = crate::limits::capped(&["greeter"]);
    let host = sandbox.start("run");
    let mut files = std::fs::read_dir(sandbox.home.join("run")).unwrap().map(|entry| entry.unwrap().path());
    let socket = files.find(|file| file.extension().is_some_and(|end| end == "sock")).unwrap();
    let ask = |request: &[u8]| -> Value {
        let mut stream = UnixStream::connect(&socket).unwrap();
        // The host stops reading at its limit.
        let _ = stream.write_all(&[request, b"\n"].concat());
        serde_json::from_str(&BufReader::new(stream).lines().next().unwrap().unwrap()).unwrap()
    };
    let call = json!({"service": "greeter", "method": "greet", "args": r#"{"name":"Ada"}"#});
    let sound = json!({"version": 1, "request": {"call": call}}).to_string();
    for mut rng in seeds() {
        for _ in 0..50 {
            let reply = ask(&mutated(&mut rng, sound.as_bytes()));
            assert!(reply["failed"].is_string() || reply["done"].as_str().unwrap().contains("Hello"), "{reply}");
        }
    }
    assert_says(&ask("[".repeat(1 << 20).as_bytes()).to_string(), &["no request"]);
    assert_says(&ask(&vec![b' '; 65 << 20]).to_string(), &["64 MiB at most"]);
    assert_eq!(host.call(r#"greeter.greet {"name":"Ada"}"#), r#""Hello, Ada!""#);
}
