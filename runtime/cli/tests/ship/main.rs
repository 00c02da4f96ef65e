//! From a vendor's source to a user's host, through the binary.
#![cfg(target_os = "linux")]

mod keys;
mod macos;
mod pack;
mod support;
mod windows;
