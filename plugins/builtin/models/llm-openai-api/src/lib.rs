//! A model adapter for OpenAI's Responses API, and any server that speaks it. Nothing is stored at the server: each
//! request has the whole conversation, with the model's reasoning in its encrypted form.

mod decode;
mod encode;
mod items;

pub use decode::Output;

use tenon_adapter::{Client, Settings};
use tenon_harness::prelude::*;

type Row = Settings<encode::Body>;

#[tenon_sdk::plugin(name = "llm-openai-api")]
fn apply(ctx: Context, sessions: Sessions, keys: Credentials, config: Config<Row>) -> Result<()> {
    tenon_adapter::register_fallback(&ctx, sessions, keys, config.0, Client::into_stream)
}
