//! A model adapter for OpenRouter.

use tenon_adapter::chat::{Completions, Dialect, Service};
use tenon_adapter::{Client, Settings, Vendor};
use tenon_harness::prelude::*;

#[derive(Clone)]
struct OpenRouter;

impl Service for OpenRouter {
    const VENDOR: Vendor = Vendor {
        provider: "openrouter",
        url: "https://openrouter.ai/api/v1",
        url_variable: "OPENROUTER_BASE_URL",
        path: "/chat/completions",
        key_name: "OPENROUTER_API_KEY",
        models: &["~anthropic/claude-sonnet-latest", "~openai/gpt-latest", "~google/gemini-flash-latest"],
        context_window: 1_000_000,
    };
    const DIALECT: Dialect = Dialect::Openrouter;
}

type Row = Settings<Completions<OpenRouter>>;

#[tenon_sdk::plugin(name = "llm-openrouter-api")]
fn apply(ctx: Context, sessions: Sessions, keys: Credentials, config: Config<Row>) -> Result<()> {
    tenon_adapter::register_fallback(&ctx, sessions, keys, config.0, Client::into_stream)
}
