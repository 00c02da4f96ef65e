//! The agent, end to end: the real binary and libraries against loopback servers, and its services in a host.

#![cfg(all(feature = "agent", unix))]

mod asking;
mod compaction;
mod context;
mod deleting;
mod dotenv;
mod durability;
mod failures;
mod headless;
mod host;
mod inbox;
mod keys;
mod limits;
mod pipeline;
mod providers;
mod reload;
mod search;
mod server;
mod sessions;
mod signals;
mod skills;
mod subagents;
mod support;
mod tls;
mod turns;
mod weather;
