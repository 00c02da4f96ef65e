//! Provides `llm`: it sends each request to the adapter of its provider.

use std::sync::{Arc, Mutex, PoisonError};
use tenon_harness::llm::{Adapter, Chunk, Failure, LlmService, Model, ModelSettings, Request};
use tenon_harness::prelude::*;
use tenon_harness::recent::{Recent, is_at};
use tenon_sdk::futures_lite::stream;

const DEFAULT_PROVIDER: &str = "deepseek";
/// Far beyond what any model writes, so that only a broken server meets them.
const MAX_REPLY_MIB: usize = 16;
const MAX_CALLS: usize = 1024;

#[tenon_sdk::plugin(name = "llm", provides(Llm))]
fn apply(ctx: Context, adapters: Registry<Adapter>, Config(mut defaults): Config<ModelSettings>) -> Result<()> {
    if defaults.provider.is_empty() {
        defaults.provider = DEFAULT_PROVIDER.into();
    }
    let (listed, views) = Default::default();
    Llm::provide(&ctx, Router { ctx: ctx.clone(), adapters, defaults, listed, views }).map(drop)
}

struct Router {
    ctx: Context,
    adapters: Registry<Adapter>,
    defaults: ModelSettings,
    /// The models at one version of the registry. They are asked for at each step.
    listed: Mutex<Option<(u64, Arc<[Model]>)>>,
    views: Recent<Context>,
}

impl Router {
    fn listed(&self) -> Result<Arc<[Model]>> {
        let listed = || self.listed.lock().unwrap_or_else(PoisonError::into_inner);
        let known = listed().clone();
        if let Some((version, models)) = known
            && is_at(&self.adapters, version)
        {
            return Ok(models);
        }
        let adapters = self.adapters.entries()?;
        let models = Arc::from_iter(adapters.iter().flat_map(|adapter| adapter.models.clone()));
        *listed() = Some((adapters.version(), Arc::clone(&models)));
        Ok(models)
    }
}

async fn dispatch(adapters: Registry<Adapter>, request: Request) -> Result<Stream<Chunk>> {
    let provider = &request.settings.provider;
    let Some(adapter) = adapters.get(provider)? else {
        let known = Vec::from_iter(adapters.entries()?.into_iter().map(|adapter| adapter.key)).join(", ");
        let cause = format!("no adapter has the provider `{provider}` (there are: {known}); see the config of `llm`");
        return Ok(Stream::iter([Chunk::Failed(Failure::new("NO_ADAPTER", cause))]));
    };
    adapter.stream.call_async(request).await
}

impl LlmService for Router {
    fn resolve(&self, mut settings: ModelSettings) -> Result<ModelSettings> {
        let defaults = self.defaults.clone();
        // The defaults were chosen for their provider, and may mean nothing to another.
        if settings.provider.is_empty() || settings.provider == defaults.provider {
            settings = ModelSettings {
                provider: defaults.provider,
                model: if settings.model.is_empty() { defaults.model } else { settings.model },
                reasoning_effort: settings.reasoning_effort.or(defaults.reasoning_effort),
                temperature: settings.temperature.or(defaults.temperature),
                max_tokens: settings.max_tokens.or(defaults.max_tokens),
                stop: if settings.stop.is_empty() { defaults.stop } else { settings.stop },
            };
        }
        if settings.model.is_empty()
            && let Some(first) = self.listed()?.iter().find(|model| model.provider == settings.provider)
        {
            settings.model = first.id.clone();
        }
        Ok(settings)
    }

    fn models(&self) -> Result<Vec<Model>> {
        Ok(self.listed()?.to_vec())
    }

    async fn stream(&self, mut request: Request) -> Result<Stream<Chunk>> {
        request.settings = self.resolve(request.settings)?;
        let (adapters, agent) = (self.adapters.clone(), request.history.as_ref().map(|history| &history.agent));
        let view = self.views.get(agent.map_or("", |agent| &agent.session), || Agent::view(agent, &self.ctx))?;
        let started = match view.has_listeners_async::<Request>().await {
            Ok(false) => dispatch(adapters, request).await,
            _ => view.waterfall(&request, |request| dispatch(adapters, request)).await,
        };
        Ok(with_one_end(started.unwrap_or_else(|error| Stream::new(stream::once(Err(error))))))
    }
}

/// However an adapter ends, or fails to, its reader sees exactly one `Finish` or `Failed`.
fn with_one_end(chunks: Stream<Chunk>) -> Stream<Chunk> {
    Stream::new(stream::unfold(Some((chunks, 0)), async |reading: Option<(Stream<Chunk>, usize)>| {
        let (mut chunks, mut bytes) = reading?;
        let chunk = match chunks.next().await {
            Some(Ok(chunk)) => measured(chunk, &mut bytes),
            Some(Err(error)) => Chunk::Failed(Failure::new("ADAPTER", error)),
            None => Chunk::Failed(Failure::new("STREAM_CLOSED", "the reply ended before it was complete")),
        };
        let is_last = matches!(chunk, Chunk::Finish(_) | Chunk::Failed(_));
        Some((Ok(chunk), (!is_last).then_some((chunks, bytes))))
    }))
}

/// Adds the chunk's size to `bytes`, and gives a failure in its place if that is too much.
fn measured(chunk: Chunk, bytes: &mut usize) -> Chunk {
    let refusal =
        |limit: String| Chunk::Failed(Failure::new("BAD_RESPONSE", format!("a reply may have {limit} at most")));
    *bytes += match &chunk {
        Chunk::Text(text) | Chunk::Reasoning(text) | Chunk::Signature(text) => text.len(),
        Chunk::ToolCall { index: MAX_CALLS.., .. } => return refusal(format!("{MAX_CALLS} calls")),
        Chunk::ToolCall { part, .. } => part.id.len() + part.name.len() + part.arguments.len(),
        Chunk::Usage(_) | Chunk::Finish(_) | Chunk::Failed(_) => 0,
    };
    if *bytes > MAX_REPLY_MIB << 20 { refusal(format!("{MAX_REPLY_MIB} MiB")) } else { chunk }
}
