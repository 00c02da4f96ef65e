//! Times the `tenon` binary as its users drive it, beside each row's floor and peer.
//!
//! `tests/bench/run [GROUP…]` runs it. `--quick` does a fraction of the work, to prove that it
//! runs. `TENON_BIN` names another binary to time.

mod dsh;

use std::path::PathBuf;
use tenon_tests::table::{Group, Table};

/// The binary to time.
pub fn tenon() -> PathBuf {
    std::env::var_os("TENON_BIN").map_or_else(|| env!("CARGO_BIN_EXE_tenon").into(), PathBuf::from)
}

macro_rules! groups {
    ($($name:ident),*) => {
        $(mod $name;)*
        const GROUPS: &[Group] = &[$((stringify!($name), $name::run)),*];
    };
}

groups!(agent, bridges, conversations, develop, tools, web);

fn main() -> anyhow::Result<()> {
    if std::env::args().any(|argument| argument == agent::floor::FLAG) {
        return agent::floor::run();
    }
    Table::run(GROUPS)
}
