//! The shell, the file tools, jobs and their sandbox: the real binary on scratch files, with the test as its model.

#![cfg(all(feature = "agent", target_os = "linux"))]

/// Returns from a test where commands cannot be confined.
macro_rules! needs_bubblewrap {
    () => {
        if !crate::rig::has_bubblewrap() {
            return tenon_tests::skip("bubblewrap is missing, or cannot make namespaces here");
        }
    };
}

/// Returns from a test that needs this version of Landlock's ABI.
macro_rules! needs_landlock {
    ($version:literal) => {
        if crate::kernel::landlock_version() < $version {
            return tenon_tests::skip(concat!("the kernel has no Landlock of version ", $version));
        }
    };
}

mod bash;
mod denials;
mod diffs;
mod docs;
mod escalation;
mod fallback;
mod files;
mod jobs;
mod kernel;
mod limits;
mod recovery;
mod repositories;
mod rig;
mod sandbox;
mod search;
#[allow(dead_code)]
#[path = "../agent/server.rs"]
mod server;
mod sockets;
#[allow(dead_code)]
#[path = "../agent/support.rs"]
mod support;
mod swaps;
mod tasks;
mod web_search;
