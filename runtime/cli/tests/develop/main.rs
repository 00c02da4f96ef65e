//! `tenon new` and `tenon dev`, as an author uses them.
//!
//! The tests that compile the SDK from a scaffold take minutes, so they are ignored. `.ci/steps.d/install.sh` runs them
//! with an installed `tenon`.

mod dev;
mod kinds;
mod new;
mod studio;
#[allow(dead_code)]
#[path = "../cli/support.rs"]
mod support;
mod tutorial;
mod views;
