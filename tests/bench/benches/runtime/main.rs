//! Times the runtime through real libraries, beside each row's floor and peer.
//!
//! `cargo bench -p tenon-bench [-- GROUP…]`; the groups are this folder's files. `--quick` does a
//! fraction of the work, to prove that it runs. `npm install` in `peers/` adds Cordis.
#![allow(unsafe_code)]

mod c;
mod calls;
mod churn;
mod cordis;
mod fibers;
mod files;
mod process;
mod sizes;

use tenon_sdk::Result;
use tenon_tests::table::Table;
use tenon_tests::{Cargo, Library};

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
    process::serve_if_child()?;
    // Each library has descriptors of its own.
    rlimit::increase_nofile_limit(1 << 16)?;
    // Built first, so that little time passes between a peer's figures and Tenon's.
    let _built = ["provider", "driver", "listener", "even", "odd"].map(library);
    Table::run(&[
        // First, since hot-lib-reloader leaves threads that keep waking up.
        ("churn", churn::run),
        ("calls", calls::run),
        ("fibers", fibers::run),
        ("process", process::run),
        ("sizes", sizes::run),
        ("c", c::run),
        ("files", files::run),
    ])
}
