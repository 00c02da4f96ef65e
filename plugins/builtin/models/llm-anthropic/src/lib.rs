//! A model adapter for Anthropic's Messages API, and any server that speaks it.

mod decode;
mod encode;
mod thinking;

pub use decode::Blocks;

use tenon_adapter::Settings;
use tenon_harness::prelude::*;

#[tenon_sdk::plugin(name = "llm-anthropic")]
fn apply(llm: Llm, sessions: Sessions, credentials: Credentials, config: Config<Settings<encode::Body>>) -> Result<()> {
    tenon_adapter::register(&llm, sessions, credentials, config.0)
}
