//! A model adapter for DeepSeek and any server that speaks OpenAI's chat completions.

mod decode;
mod encode;

pub use decode::Deltas;

use tenon_adapter::Settings;
use tenon_harness::prelude::*;

#[tenon_sdk::plugin(name = "llm-deepseek")]
fn apply(llm: Llm, sessions: Sessions, credentials: Credentials, config: Config<Settings<encode::Body>>) -> Result<()> {
    tenon_adapter::register(&llm, sessions, credentials, config.0)
}
