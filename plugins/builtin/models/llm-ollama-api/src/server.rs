//! Finds the model that `auto` stands for, and says what to do when the server or a model is missing.

use crate::encode::Body;
use std::sync::{Mutex, MutexGuard, PoisonError};
use tenon_adapter::Client;
use tenon_adapter::json::text;
use tenon_harness::llm::{Chunk, Failure, Request};
use tenon_harness::prelude::*;

/// The newest installed model that can call tools.
pub const AUTO: &str = "auto";

pub struct Server {
    client: Client<Body>,
    window: u64,
    /// It is kept while the server has it, so that a download does not change the model within a conversation.
    chosen: Mutex<Option<String>>,
}

impl Server {
    pub fn new(client: Client<Body>, window: u64) -> Self {
        Self { client, window, chosen: Mutex::default() }
    }

    pub async fn start(&self, request: &Request) -> Result<Stream<Chunk>, Failure> {
        let model = match request.settings.model.as_str() {
            AUTO | "" => self.choose().await.map_err(with_advice)?,
            named => named.into(),
        };
        let started = self.client.start(request, |body| body.address(&model, self.window)).await;
        if started.as_ref().is_err_and(|failure| failure.status == Some(404)) {
            *self.chosen() = None;
        }
        started.map_err(with_advice)
    }

    fn chosen(&self) -> MutexGuard<'_, Option<String>> {
        self.chosen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn choose(&self) -> Result<String, Failure> {
        let known = self.chosen().clone();
        if let Some(model) = known {
            return Ok(model);
        }
        // The server lists the newest first.
        let installed = self.client.ask("tags", None).await?;
        for model in installed["models"].as_array().map(Vec::as_slice).unwrap_or_default() {
            let Some(name) = text(&model["name"]) else { continue };
            // Whoever asks for a local server does not expect the conversation to leave it.
            if text(&model["remote_host"]).is_none() && self.can_call_tools(name).await {
                info!("`{AUTO}` is the model {name}");
                *self.chosen() = Some(name.into());
                return Ok(name.into());
            }
        }
        Err(Failure::new("NO_MODEL", "Ollama has no model that can call tools; get one with `ollama pull`"))
    }

    /// If the server does not say, the request itself will show.
    async fn can_call_tools(&self, model: &str) -> bool {
        let shown = self.client.ask("show", Some(json!({"model": model}))).await.unwrap_or_default();
        shown["capabilities"].as_array().is_none_or(|all| all.iter().any(|capability| capability == "tools"))
    }
}

fn with_advice(mut failure: Failure) -> Failure {
    match failure.code.as_str() {
        "TRANSPORT" => failure.message += "; start `ollama serve`, or set OLLAMA_HOST",
        "HTTP_404" if failure.message.contains("model") => failure.message += "; get it with `ollama pull`",
        _ => {}
    }
    failure
}
