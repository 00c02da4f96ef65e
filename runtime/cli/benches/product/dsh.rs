//! DeepSeek Harness, as `tests/bench/run` installs it.

use std::path::{Path, PathBuf};
use std::process::Command;
use tenon_tests::table::Table;

pub fn folder() -> PathBuf {
    tenon_tests::checkout().join("tests/bench/peers/dsh")
}

/// Its command, with `home` as its home and `server` in place of every outside service.
pub fn command(table: &Table, home: &Path, server: &str) -> Option<Command> {
    let program = folder().join("node_modules/@deepseek-ai/dsh/lib/bin.js");
    if !table.peers || table.quick || !program.exists() {
        return None;
    }
    let mut node = Command::new(std::env::var_os("DSH_NODE").unwrap_or_else(|| "node".into()));
    // Reading more certificates would be counted as its start.
    node.arg(program).env_remove("NODE_EXTRA_CA_CERTS").env("DSH_TELEMETRY_DISABLED", "1").env("DSH_HOME", home);
    node.env("DEEPSEEK_BASE_URL", server).env("DEEPSEEK_SEARCH_BASE_URL", server).env("DEEPSEEK_API_KEY", "unused");
    Some(node)
}
