//! Provides `llm`: it sends each request to the adapter of its provider.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use tenon_harness::llm::{Adapter, Chunk, Failure, Fallback, LlmService, Model, ModelSettings, Request};
use tenon_harness::prelude::*;
use tenon_harness::recent::{Recent, is_at};
use tenon_sdk::futures_lite::stream;

const DEFAULT_PROVIDER: &str = "deepseek";
/// Far beyond what any model writes, so that only a broken server meets them.
const MAX_REPLY_MIB: usize = 16;
const MAX_CALLS: usize = 1024;

#[tenon_sdk::plugin(name = "llm", provides(Llm))]
fn apply(ctx: Context, Config(mut defaults): Config<ModelSettings>) -> Result<()> {
    if defaults.provider.is_empty() {
        defaults.provider = DEFAULT_PROVIDER.into();
    }
    let adapters = Adapters { chosen: ctx.registry()?, fallbacks: ctx.registry()? };
    let (listed, views) = Default::default();
    Llm::provide(&ctx, Router { ctx: ctx.clone(), adapters, defaults, listed, views }).map(drop)
}

#[derive(Clone)]
struct Adapters {
    chosen: Registry<Adapter>,
    fallbacks: Registry<Fallback>,
}

/// The models at one version of each registry. They are asked for at each step.
#[derive(Clone)]
struct Listed {
    chosen_version: u64,
    fallbacks_version: u64,
    models: Arc<[Model]>,
}

struct Router {
    ctx: Context,
    adapters: Adapters,
    defaults: ModelSettings,
    listed: Mutex<Option<Listed>>,
    views: Recent<Context>,
}

impl Router {
    fn listed(&self) -> Result<Arc<[Model]>> {
        let listed = || self.listed.lock().unwrap_or_else(PoisonError::into_inner);
        let known = listed().clone();
        if let Some(known) = known
            && is_at(&self.adapters.chosen, known.chosen_version)
            && is_at(&self.adapters.fallbacks, known.fallbacks_version)
        {
            return Ok(known.models);
        }
        let (chosen, fallbacks) = (self.adapters.chosen.entries()?, self.adapters.fallbacks.entries()?);
        let mut models = Vec::from_iter(chosen.iter().flat_map(|adapter| adapter.models.clone()));
        for fallback in fallbacks.iter() {
            if chosen.iter().all(|adapter| adapter.key != fallback.key) {
                models.extend_from_slice(&fallback.adapter.models);
            }
        }
        let models = Arc::<[Model]>::from(models);
        let (chosen_version, fallbacks_version) = (chosen.version(), fallbacks.version());
        *listed() = Some(Listed { chosen_version, fallbacks_version, models: models.clone() });
        Ok(models)
    }
}

async fn dispatch(adapters: Adapters, request: Request) -> Result<Stream<Chunk>> {
    let provider = &request.settings.provider;
    if let Some(adapter) = adapters.chosen.get(provider)? {
        return adapter.stream.call_async(request).await;
    }
    if let Some(fallback) = adapters.fallbacks.get(provider)? {
        return fallback.adapter.stream.call_async(request).await;
    }
    let mut known = BTreeSet::from_iter(adapters.chosen.entries()?.into_iter().map(|adapter| adapter.key));
    known.extend(adapters.fallbacks.entries()?.into_iter().map(|fallback| fallback.key));
    let known = Vec::from_iter(known).join(", ");
    let cause = format!("no adapter has the provider `{provider}` (there are: {known}); see the config of `llm`");
    Ok(Stream::iter([Chunk::Failed(Failure::new("NO_ADAPTER", cause))]))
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
