//! A model adapter. Its model `echo` repeats what the user last said.
//!
//! For a server that streams events, add `tenon-adapter.workspace = true` to the dependencies and implement its
//! `Protocol`. It does the config, the key, HTTP and errors.

#[cfg(test)]
mod tests;

use tenon_harness::llm::{Adapter, Chunk, Finish, Model, Request};
use tenon_harness::prelude::*;
use tenon_harness::transcript::Transcripts;

const PROVIDER: &str = "my-plugin";

#[tenon_sdk::plugin]
fn apply(llm: Llm, sessions: Sessions) -> Result<()> {
    // It remembers what `encode` has made of each conversation, so a step costs only its new messages.
    let transcripts = std::sync::Arc::new(Transcripts::new(sessions));
    let stream = Callback::new_async(async move |request: Request| {
        reply(transcripts.fold(&request, encode)?).await
    });
    let models = vec![Model {
        provider: PROVIDER.into(),
        id: "echo".into(),
        context_window: None,
    }];
    let adapter = Adapter {
        models,
        secret: None,
        stream,
    };
    llm.register(PROVIDER, adapter)
}

/// Adds a message to what will be sent.
fn encode(prompt: &mut String, message: &Message) {
    if message.is_from_user() {
        *prompt = message.text();
    }
}

/// A reply ends with `Chunk::Finish` or `Chunk::Failed`.
async fn reply(prompt: String) -> Result<Stream<Chunk>> {
    Ok(Stream::iter([
        Chunk::Text("You said: ".into()),
        Chunk::Text(prompt),
        Chunk::Finish(Finish::Stop),
    ]))
}
