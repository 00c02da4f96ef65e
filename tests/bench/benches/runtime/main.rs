//! Times the runtime through real libraries, beside each row's floor and peer.
//!
//! `cargo bench -p tenon-bench [-- GROUP…]`; the groups are `calls`, `fibers`, `files` and `dev`. `--quick` does a
//! fraction of the work, to prove that it runs. `npm install` in `peers/` adds Cordis.
#![allow(unsafe_code)]

mod calls;
mod fibers;
mod files;
mod table;

use table::Table;
use tenon_sdk::Result;
use tenon_tests::{Cargo, Library};

/// An optimised build of one of the benchmarks' plugins, unless the benchmark itself is not one.
fn library(name: &str) -> Library {
    Cargo::package(&format!("bench-{name}")).with(if cfg!(debug_assertions) { "" } else { "--release" }).library()
}

fn main() -> Result<()> {
    let (flags, groups): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    // All builds come first, so that none runs beside a measurement.
    ["provider", "driver", "listener", "even", "odd"].map(library).iter().for_each(drop);
    let mut table =
        Table::new(flags.iter().any(|flag| flag == "--quick"), !flags.iter().any(|flag| flag == "--no-peers"));
    let all: [(&str, fn(&mut Table) -> Result<()>); 3] =
        [("calls", calls::run), ("fibers", fibers::run), ("files", files::run)];
    all.iter()
        .filter(|(name, _)| groups.is_empty() || groups.iter().any(|group| group == name))
        .try_for_each(|(_, run)| run(&mut table))
}
