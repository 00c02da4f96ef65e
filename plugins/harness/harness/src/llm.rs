//! The model seam: requests, streamed replies and adapters.

use crate::agent::Agent;
use crate::message::{Block, Message, RequestedCall};
use crate::record::Logged;
use crate::session::Sessions;
use crate::tools::ToolSpec;
use std::collections::{BTreeMap, HashSet};
use tenon_sdk::Service;
use tenon_sdk::prelude::*;

/// Sends requests to the adapter of their provider.
#[tenon_sdk::service(name = "llm", rebindable)]
pub trait LlmService {
    /// Fills in what `settings` leaves open with the defaults.
    fn resolve(&self, settings: ModelSettings) -> Result<ModelSettings>;
    /// The models that the adapters name. Others may work too.
    fn models(&self) -> Result<Vec<Model>>;
    /// Makes one attempt. The last chunk, and only that, is [`Chunk::Finish`] or [`Chunk::Failed`].
    async fn stream(&self, request: Request) -> Result<Stream<Chunk>>;
}

impl Llm {
    /// Adds the adapter of `provider`.
    pub fn register(&self, provider: &str, adapter: Adapter) -> Result<()> {
        self.context().registry()?.add(provider, adapter).map(drop)
    }

    /// Makes one attempt, and waits for the whole reply.
    ///
    /// ```
    /// # use tenon_harness::prelude::*;
    /// # use tenon_harness::llm::Request;
    /// async fn ask(llm: &Llm, question: &str) -> Result<String> {
    ///     let (messages, purpose) = (vec![Message::user(question)], Some("quiz".into()));
    ///     let reply = llm.complete(Request { messages, purpose, ..Request::default() }).await?;
    ///     reply.map(|(message, _)| message.text()).map_err(|failure| anyhow!(failure.message))
    /// }
    /// ```
    pub async fn complete(&self, request: Request) -> Result<Result<(Message, Finish), Failure>> {
        let (mut chunks, mut reply) = (self.stream(request).await?, Reply::default());
        while let Some(chunk) = chunks.try_next().await? {
            reply.push(chunk);
        }
        let end = reply.end.clone().context("the reply ended without saying why")?;
        Ok(end.map(|finish| (reply.into_message(), finish)))
    }
}

/// Speaks one provider's protocol. Its key is the provider's name.
///
/// ```
/// # use tenon_harness::prelude::*;
/// # use tenon_harness::llm::{Adapter, Chunk, Finish, Model};
/// #[tenon_sdk::plugin(name = "oracle")]
/// fn apply(llm: Llm) -> Result<()> {
///     let models = vec![Model { provider: "oracle".into(), id: "deep".into(), context_window: None }];
///     let stream = Callback::new(|_request| Ok(Stream::iter([Chunk::Text("42".into()), Chunk::Finish(Finish::Stop)])));
///     llm.register("oracle", Adapter { models, secret: None, stream })
/// }
/// ```
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "llm/adapters")]
pub struct Adapter {
    /// Its models. The first is its default.
    pub models: Vec<Model>,
    /// The name of the secret without which its requests fail.
    #[serde(default)]
    pub secret: Option<String>,
    /// Starts a reply. [`Transcripts`](crate::transcript::Transcripts) gives the request's prompt, tools and messages.
    pub stream: Callback<Request, Stream<Chunk>>,
}

/// An adapter that serves only while no [`Adapter`] has its key, so that it takes no provider's name from the user.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "llm/fallbacks")]
#[serde(transparent)]
pub struct Fallback {
    /// The adapter.
    pub adapter: Adapter,
}

/// Each provider, with the name of the secret that it needs.
pub fn providers(ctx: &Context) -> Result<BTreeMap<String, Option<String>>> {
    let mut providers = BTreeMap::new();
    for fallback in ctx.registry::<Fallback>()?.entries()? {
        providers.insert(fallback.key, fallback.value.adapter.secret);
    }
    for adapter in ctx.registry::<Adapter>()?.entries()? {
        providers.insert(adapter.key, adapter.value.secret);
    }
    Ok(providers)
}

/// A model on offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    /// Its adapter's key.
    pub provider: String,
    /// Its name at the provider.
    pub id: String,
    /// How many tokens it can read, if that is known.
    pub context_window: Option<u64>,
}

/// Which model answers, and how. What is empty is left to the defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelSettings {
    /// An adapter's key.
    pub provider: String,
    /// The model's name at the provider.
    pub model: String,
    /// Such as `low`, `high` or `max`; `off` for no thinking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    /// The sampling temperature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The most tokens in one reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    /// Texts at which a reply ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
}

/// All of a request but its messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestHeader {
    /// The model.
    pub settings: ModelSettings,
    /// The system prompt.
    pub system: String,
    /// The tools on offer.
    pub tools: Vec<ToolSpec>,
}

/// A conversation's history by reference, so that it is not copied at each step.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HistoryRef {
    /// Whose history.
    pub agent: Agent,
    /// Records from this number on are not part of it.
    pub until: u64,
}

/// A request's system prompt and tools. [`Request::header`] reads either form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Preamble {
    /// These.
    Given {
        /// The system prompt.
        system: String,
        /// The tools on offer.
        tools: Vec<ToolSpec>,
    },
    /// Those of the `request/header` with this number in the history's log, so that they are not copied at each step.
    Logged(u64),
}

impl Default for Preamble {
    fn default() -> Self {
        Self::Given { system: String::new(), tools: Vec::new() }
    }
}

/// One request. As the waterfall `llm/stream`, it wraps each attempt.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Event)]
#[event(name = "llm/stream", waterfall = Stream<Chunk>)]
#[serde(default)]
pub struct Request {
    /// The model.
    pub settings: ModelSettings,
    /// The system prompt and tools.
    pub preamble: Preamble,
    /// The messages that come first.
    pub history: Option<HistoryRef>,
    /// The messages that follow them.
    pub messages: Vec<Message>,
    /// Why it is made, such as `title`, if it is no step of a turn.
    pub purpose: Option<String>,
}

impl Request {
    /// Its model, prompt and tools.
    pub fn header(&self, sessions: &Sessions) -> Result<RequestHeader> {
        let settings = self.settings.clone();
        let seq = match self.preamble.clone() {
            Preamble::Given { system, tools } => return Ok(RequestHeader { settings, system, tools }),
            Preamble::Logged(seq) => seq,
        };
        let history = self.history.as_ref().context("a logged preamble needs a history")?;
        let headers = sessions.read(&history.agent.session, seq, Some(vec![RequestHeader::TYPE.into()]))?;
        let logged = headers.first().filter(|record| record.seq == seq).map_or(Ok(None), |record| record.parse())?;
        Ok(RequestHeader { settings, ..logged.with_context(|| format!("record {seq} is no `request/header`"))? })
    }
}

/// A piece of a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Chunk {
    /// More prose.
    Text(String),
    /// More reasoning.
    Reasoning(String),
    /// What the provider may want back, in a form that only its adapter reads. It ends the block of reasoning that is
    /// open, or else makes one without text.
    Signature(String),
    /// More of a call. An id or name that is not empty is the whole of it; arguments add up.
    ToolCall {
        /// Tells the reply's calls apart, and orders them.
        index: usize,
        /// The new part.
        part: RequestedCall,
    },
    /// The reply's usage so far.
    Usage(Usage),
    /// The reply is complete.
    Finish(Finish),
    /// The attempt failed, and what came before is void.
    Failed(Failure),
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    /// The model was done, with or without calls.
    Stop,
    /// It ran out of tokens, so its calls may be cut short.
    MaxTokens,
}

/// Tokens used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    /// Input, without what was read from or written to the cache.
    pub input_tokens: u64,
    /// Output, with reasoning.
    pub output_tokens: u64,
    /// Input read from the cache.
    pub cache_read_tokens: u64,
    /// Input written to the cache.
    pub cache_write_tokens: u64,
    /// The part of the output that is reasoning.
    pub reasoning_tokens: u64,
}

impl Usage {
    /// All input and output.
    pub fn total(&self) -> u64 {
        let parts = [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens];
        parts.into_iter().fold(0, u64::saturating_add)
    }
}

/// Why a request or a turn failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Failure {
    /// Such as `AUTH`, `RATE_LIMIT` or `CONTEXT_WINDOW_EXCEEDED`.
    pub code: String,
    /// The cause, for people.
    pub message: String,
    /// The HTTP status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// How long the provider asks to be left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// The provider's id of the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

impl Failure {
    /// A failure with nothing but a code and a cause.
    pub fn new(code: &str, message: impl std::fmt::Display) -> Self {
        Self { code: code.into(), message: format!("{message:#}"), ..Self::default() }
    }
}

/// Puts a reply together from its chunks.
#[derive(Default)]
pub struct Reply {
    /// An empty call keeps the place at which each of `calls` began.
    blocks: Vec<Block>,
    calls: BTreeMap<usize, RequestedCall>,
    /// The last usage reported.
    pub usage: Option<Usage>,
    /// How it ended, once it has.
    pub end: Option<Result<Finish, Failure>>,
}

impl Reply {
    /// Adds a chunk.
    pub fn push(&mut self, chunk: Chunk) {
        match (chunk, self.blocks.last_mut()) {
            (Chunk::Text(more), Some(Block::Text { text }))
            | (Chunk::Reasoning(more), Some(Block::Reasoning { text, signature: None })) => text.push_str(&more),
            (Chunk::Text(text), _) => self.blocks.push(Block::Text { text }),
            (Chunk::Reasoning(text), _) => self.blocks.push(Block::Reasoning { text, signature: None }),
            (Chunk::Signature(seal), Some(Block::Reasoning { signature: signature @ None, .. })) => {
                *signature = Some(seal)
            }
            (Chunk::Signature(seal), _) => {
                self.blocks.push(Block::Reasoning { text: String::new(), signature: Some(seal) })
            }
            (Chunk::ToolCall { index, part }, _) => {
                if !self.calls.contains_key(&index) {
                    self.blocks.push(Block::ToolCall(RequestedCall::default()));
                }
                let call = self.calls.entry(index).or_default();
                call.arguments.push_str(&part.arguments);
                for (known, given) in [(&mut call.id, part.id), (&mut call.name, part.name)] {
                    if known.is_empty() {
                        *known = given;
                    }
                }
            }
            (Chunk::Usage(usage), _) => self.usage = Some(usage),
            (Chunk::Finish(finish), _) => self.end = Some(Ok(finish)),
            (Chunk::Failed(failure), _) => self.end = Some(Err(failure)),
        }
    }

    /// The message, with its blocks in the order in which they began. It has calls only if the reply came to its
    /// natural end, and gives each an id of its own.
    pub fn into_message(self) -> Message {
        let mut blocks = self.blocks;
        if self.end != Some(Ok(Finish::Stop)) {
            blocks.retain(|block| !matches!(block, Block::ToolCall(_)));
        }
        let mut ids = HashSet::new();
        let places = blocks.iter_mut().filter(|block| matches!(block, Block::ToolCall(_)));
        for (place, (index, mut call)) in places.zip(self.calls) {
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = format!("{}call_{index}", call.id);
            }
            *place = Block::ToolCall(call);
        }
        Message::assistant(blocks)
    }
}
