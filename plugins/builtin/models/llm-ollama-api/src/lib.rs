//! A model adapter for an Ollama server.
//!
//! It speaks Ollama's own protocol. Over chat completions a request cannot set the size of the window, which may be
//! 4,096 tokens, and the server drops what does not fit without a word.

mod decode;
mod encode;
mod host;
mod server;

pub use decode::Lines;

use encode::Body;
use server::Server;
use std::sync::Arc;
use tenon_adapter::{Protocol, Settings, deferred};
use tenon_harness::llm::Request;
use tenon_harness::prelude::*;

#[tenon_sdk::plugin(name = "llm-ollama-api")]
fn apply(ctx: Context, sessions: Sessions, keys: Credentials, Config(settings): Config<Settings<Body>>) -> Result<()> {
    let window = settings.context_window.unwrap_or(Body::VENDOR.context_window);
    tenon_adapter::register_fallback(&ctx, sessions, keys, settings, |client| {
        let server = Arc::new(Server::new(client, window));
        Callback::new(move |request: Request| {
            let server = server.clone();
            Ok(deferred(async move { server.start(&request).await }))
        })
    })
}
