//! The `tenon` binary, driven as its users drive it. A number in a test's name is that of a Cordis scenario.

mod bad_input;
mod commands;
mod crates;
mod layers;
mod live;
mod plugin;
mod realms;
mod support;
mod switches;
