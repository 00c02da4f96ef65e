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

mod bash;
mod docs;
mod escalation;
mod files;
mod jobs;
mod limits;
mod rig;
mod sandbox;
mod search;
#[allow(dead_code)]
#[path = "../agent/server.rs"]
mod server;
#[allow(dead_code)]
#[path = "../agent/support.rs"]
mod support;
mod swaps;
mod tasks;
mod web_search;
