//! The runtime through its embedding API, with real libraries.
//!
//! Nearly every plugin here is the puppet (`fixtures/puppet`) with another script. Puppets write to a journal and wait
//! at latches, and those put the tests in order.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod support;

mod arrival;
mod bad_input;
mod chaos;
mod embedding;
mod folders;
mod fuzz;
mod hazards;
mod random_changes;

mod author {
    mod calls;
    mod effects;
    mod events;
    mod fibers;
    mod realms;
    mod services;
    mod timers;
    mod traps;
}

mod guarantee {
    mod failure;
    mod no_gap;
    mod no_stall;
    mod order;
    mod ownership;
    mod settled;
    mod state;
    mod transaction;
    mod trust;
    mod unmapping;
}
