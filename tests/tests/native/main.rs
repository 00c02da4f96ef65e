//! Guarantees 10 and 11, with plugins in C and C++ that set no option. `tests/corpus` has those on real libraries.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;
mod probe;
#[path = "../ship/support.rs"]
#[allow(dead_code)]
mod support;

mod crashes;
mod files;
mod helpers;
mod overlap;
mod retries;
mod unmapping;
