//! The same work in Cordis.

use std::collections::HashMap;
use std::process::Command;
use std::sync::OnceLock;
use tenon_tests::table::{Table, Versus};

/// One of the rows that `peers/cordis.js` times. It runs once, when the first is asked for.
pub fn cordis(table: &Table, row: &str) -> Versus {
    static ROWS: OnceLock<HashMap<String, f64>> = OnceLock::new();
    let rows = ROWS.get_or_init(|| {
        let arguments =
            [concat!(env!("CARGO_MANIFEST_DIR"), "/peers/cordis.js"), if table.quick { "100" } else { "1" }];
        let output = table.peers.then(|| Command::new("node").args(arguments).output().ok()).flatten();
        output.and_then(|output| serde_json::from_slice(&output.stdout).ok()).unwrap_or_else(|| {
            eprintln!("SKIPPED Cordis: it needs Node, and `npm install` in tests/bench/peers");
            HashMap::new()
        })
    });
    Versus { name: "Cordis", nanoseconds: rows.get(row).copied(), target: None }
}
