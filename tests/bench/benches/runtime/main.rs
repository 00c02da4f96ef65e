//! Times the runtime through real libraries, beside each row's floor and peer.
//!
//! `cargo bench -p tenon-bench [-- GROUP…]`; the groups are `calls`, `fibers` and `files`. `--quick` does a
//! fraction of the work, to prove that it runs. `npm install` in `peers/` adds Cordis.
#![allow(unsafe_code)]

mod calls;
mod fibers;
mod files;
mod table;

use table::Table;
use tenon_sdk::Result;
use tenon_tests::{Cargo, Library};

type Group = fn(&mut Table) -> Result<()>;

/// One of the benchmarks' plugins, built with `profile` unless the benchmark itself is not optimised.
fn built(name: &str, profile: &str) -> Library {
    let profile = if cfg!(debug_assertions) { "dev" } else { profile };
    Cargo::package(&format!("bench-{name}")).with("--profile").with(profile).library()
}

fn library(name: &str) -> Library {
    built(name, "bench")
}

fn small_library(name: &str) -> Library {
    built(name, "small")
}

fn main() -> Result<()> {
    let (flags, groups): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    // All builds come first, so that none runs beside a measurement.
    let _fast = ["provider", "driver", "listener", "even", "odd"].map(library);
    let _small = ["provider", "listener"].map(small_library);
    let mut table =
        Table::new(flags.iter().any(|flag| flag == "--quick"), !flags.iter().any(|flag| flag == "--no-peers"));
    let all: [(&str, Group); 3] = [("calls", calls::run), ("fibers", fibers::run), ("files", files::run)];
    all.iter()
        .filter(|(name, _)| groups.is_empty() || groups.iter().any(|group| group == name))
        .try_for_each(|(_, run)| run(&mut table))
}
