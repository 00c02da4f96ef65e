//! The bridges, end to end: the real binary against the official MCP client and servers, real hook scripts and QuickJS.

#![cfg(all(feature = "agent", unix))]

#[allow(dead_code)]
#[path = "../agent/host.rs"]
mod host;
#[allow(dead_code)]
#[path = "../agent/server.rs"]
mod server;
#[allow(dead_code)]
#[path = "../agent/support.rs"]
mod support;

mod code_mode;
mod common;
mod hooks;
mod mcp_client;
mod mcp_server;
mod pipeline;
