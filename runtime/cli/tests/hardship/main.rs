//! The `tenon` binary under kills, failing disks and damaged requests, and with what earlier versions stored.
#![cfg(target_os = "linux")]

#[allow(dead_code)]
#[path = "../cli/support.rs"]
mod support;

mod disks;
mod kills;
mod requests;
mod stored;
