//! A model adapter for DeepSeek and any server that speaks OpenAI's chat completions.

use tenon_adapter::chat::{Completions, Dialect, Service};
use tenon_adapter::{Settings, Vendor};
use tenon_harness::prelude::*;

#[derive(Clone)]
struct DeepSeek;

impl Service for DeepSeek {
    const VENDOR: Vendor = Vendor {
        provider: "deepseek",
        url: "https://api.deepseek.com",
        url_variable: "DEEPSEEK_BASE_URL",
        path: "/chat/completions",
        key_name: "DEEPSEEK_API_KEY",
        models: &["deepseek-flash", "deepseek-v4-pro"],
        context_window: 1_000_000,
    };
    const DIALECT: Dialect = Dialect::Deepseek;
}

#[tenon_sdk::plugin(name = "llm-deepseek")]
fn apply(
    llm: Llm,
    sessions: Sessions,
    keys: Credentials,
    config: Config<Settings<Completions<DeepSeek>>>,
) -> Result<()> {
    tenon_adapter::register(&llm, sessions, keys, config.0)
}
