//! What the compiler tells an author who makes a usual mistake.

use std::collections::BTreeMap;
use std::process::Command;
use tenon_sdk::serde_json::{self, Value};

const SOURCE: &str = include_str!("../../fixtures/mistakes/src/lib.rs");

#[test]
fn each_mistake_is_reported_on_its_line_with_what_to_write() {
    let build = "build --package fixture-mistakes --features wrong --message-format=json";
    let output = Command::new(env!("CARGO")).args(build.split(' ')).output().unwrap();
    let mut first_errors = BTreeMap::new();
    for line in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let message = line.unwrap()["message"].take();
        let place = message["spans"].as_array().and_then(|spans| spans.iter().find(|span| span["is_primary"] == true));
        let Some(place) = place.filter(|_| message["level"] == "error") else { continue };
        // The quoted source could show the marker itself.
        let said = message["rendered"].as_str().unwrap().lines().filter(|line| !line.contains("//~"));
        let line = place["line_start"].as_u64().unwrap() as usize;
        first_errors.entry(line).or_insert(Vec::from_iter(said).join("\n"));
    }
    let all = String::from_iter(first_errors.values().map(|error| format!("{error}\n")));
    let markers =
        SOURCE.lines().enumerate().filter_map(|(above, line)| Some((above, line.trim().strip_prefix("//~ ")?)));
    for (line, advice) in markers {
        let error = first_errors.remove(&line).unwrap_or_else(|| String::from_utf8_lossy(&output.stderr).into());
        assert!(error.contains(advice), "line {line} should say {advice:?}, and says:\n{error}\n\nAll:\n{all}");
    }
    let elsewhere = Vec::from_iter(first_errors.into_values()).join("\n");
    assert!(elsewhere.is_empty(), "errors on other lines:\n{elsewhere}");
}
