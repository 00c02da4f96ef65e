//! `tenon web`, through HTTP and through a real browser.
#![cfg(all(unix, feature = "agent", feature = "download"))]

mod access;
mod browser;
mod chat;
mod routes;
#[allow(dead_code)]
#[path = "../agent/server.rs"]
mod server;
mod site;
#[allow(dead_code)]
#[path = "../agent/support.rs"]
mod support;
