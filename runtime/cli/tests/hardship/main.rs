//! The `tenon` binary under kills, failing disks, damaged and excessive input, and with what earlier versions stored.
#![cfg(target_os = "linux")]

#[allow(dead_code)]
#[path = "../cli/support.rs"]
mod support;

mod dense;
mod disks;
mod kills;
mod limits;
mod requests;
mod stored;
mod terminals;
mod users;
