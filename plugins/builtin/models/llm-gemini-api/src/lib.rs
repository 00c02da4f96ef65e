//! A model adapter for Google's Gemini, through its chat completions.

use tenon_adapter::chat::{Completions, Dialect, Service};
use tenon_adapter::{Client, Settings, Vendor};
use tenon_harness::prelude::*;

#[derive(Clone)]
struct Gemini;

impl Service for Gemini {
    const VENDOR: Vendor = Vendor {
        provider: "gemini",
        url: "https://generativelanguage.googleapis.com/v1beta/openai",
        url_variable: "GEMINI_BASE_URL",
        path: "/chat/completions",
        key_name: "GEMINI_API_KEY",
        models: &["gemini-3.8-flash", "gemini-3.1-pro-preview"],
        context_window: 1_000_000,
    };
    const DIALECT: Dialect = Dialect::Gemini;
}

type Row = Settings<Completions<Gemini>>;

#[tenon_sdk::plugin(name = "llm-gemini-api")]
fn apply(ctx: Context, sessions: Sessions, keys: Credentials, config: Config<Row>) -> Result<()> {
    tenon_adapter::register_fallback(&ctx, sessions, keys, config.0, Client::into_stream)
}
