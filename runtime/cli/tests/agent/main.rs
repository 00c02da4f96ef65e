//! The agent, end to end: the real binary and libraries against loopback servers, and its services in a host.

#![cfg(all(feature = "agent", unix))]

mod context;
mod failures;
mod headless;
mod host;
mod pipeline;
mod reload;
mod server;
mod sessions;
mod support;
mod turns;
mod weather;
