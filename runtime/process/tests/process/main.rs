//! A plugin in a child process behaves as it does in the host, and its faults stay in the child.
#![cfg(target_os = "linux")]

mod behaviour;
mod faults;
mod processes;
mod rig;
#[path = "../../../../tests/fixtures/subject/src/lib.rs"]
mod subject;
