//! What model adapters share: config, keys, HTTP, event streams and errors. An adapter implements [`Protocol`] and
//! [`Events`], and calls [`register`].
//!
//! ```
//! use tenon_adapter::{Protocol, Settings};
//! use tenon_harness::prelude::*;
//!
//! /// With your protocol for `P`, this is the whole plugin. Its row then takes `baseUrl`, `apiKeyEnv`, `models` and so on.
//! fn apply<P: Protocol>(llm: Llm, sessions: Sessions, keys: Credentials, config: Config<Settings<P>>) -> Result<()> {
//!     tenon_adapter::register(&llm, sessions, keys, config.0)
//! }
//! ```

mod aliases;
pub mod chat;
mod client;
mod decode;
mod exchange;
pub mod failure;
pub mod json;
mod rope;
mod schema;
pub mod seal;
mod settings;

pub use client::{Client, deferred};
pub use decode::{Decoder, Events};
pub use rope::Rope;
pub use settings::{Settings, Vendor};
pub use tenon_http::reqwest::RequestBuilder;

use serde::de::DeserializeOwned;
use tenon_harness::llm::{Chunk, Failure, Fallback, Request, RequestHeader};
use tenon_harness::prelude::*;
use tenon_http::Url;

/// The most that is held back of a reply. `llm` refuses a longer one.
const MAX_HELD: usize = 16 << 20;

/// A request's body in the making. It is kept from step to step, so each message is added once.
pub trait Protocol: Clone + Send + 'static {
    /// The service that is spoken to by default.
    const VENDOR: Vendor;
    /// Reads its replies.
    type Events: Events;
    /// The row's `dialect`: how the servers that speak it differ. The default is the vendor's.
    type Dialect: Copy + Default + DeserializeOwned + JsonSchema + Send + Sync;

    /// A body with no messages yet. The tools' schemas are in a form that every server accepts.
    fn begin(header: &RequestHeader, dialect: Self::Dialect) -> Self;
    /// Adds a message.
    fn add(&mut self, message: &Message);
    /// The whole body, and the reader of its reply.
    fn finish(self) -> (Rope, Self::Events);
    /// Adds the key, by default as a bearer token, and the protocol's own headers.
    fn authorize(request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// How many tokens `model` can read, unless the row says.
    fn context_window(_model: &str) -> u64 {
        Self::VENDOR.context_window
    }

    /// The server that the row's `baseUrl` or the vendor's variable names, if either does.
    fn configured_url(base_url: Option<&str>) -> Result<Option<Url>> {
        tenon_http::configured_url(base_url, Self::VENDOR.url_variable)
    }

    /// Changes those defaults of a row that [`Vendor`] does not give.
    fn adjust_defaults(_settings: &mut Settings<Self>) {}

    /// A dialect that avoids `refusal`, if there is one. The request is made again in it, and so are later ones.
    fn dialect_after(_refusal: &Failure, _dialect: Self::Dialect) -> Option<Self::Dialect> {
        None
    }
}

/// Adds the adapter that speaks `P` to the configured server.
pub fn register<P: Protocol>(
    llm: &Llm,
    sessions: Sessions,
    credentials: Credentials,
    settings: Settings<P>,
) -> Result<()> {
    let stream = Client::new(sessions, credentials, &settings)?.into_stream();
    llm.register(&settings.provider, settings.adapter(stream))
}

/// Like [`register`], for a provider that is there unasked. It gives way to any other adapter of that name.
/// `into_stream` is [`Client::into_stream`], unless a request needs more than that.
pub fn register_fallback<P: Protocol>(
    ctx: &Context,
    sessions: Sessions,
    credentials: Credentials,
    settings: Settings<P>,
    into_stream: impl FnOnce(Client<P>) -> Callback<Request, Stream<Chunk>>,
) -> Result<()> {
    let stream = match settings.url() {
        // The variable may be meant for another program, so it must not keep the host from starting.
        Err(error) if settings.base_url.is_none() => {
            let failure = Failure::new("ADAPTER", error);
            Callback::new(move |_| Ok(Stream::iter([Chunk::Failed(failure.clone())])))
        }
        _ => into_stream(Client::new(sessions, credentials, &settings)?),
    };
    ctx.registry()?.add(&settings.provider, Fallback { adapter: settings.adapter(stream) }).map(drop)
}

/// The major and minor number in a model's name, such as `(4, 6)` of `claude-opus-4-6` and `(5, 4)` of `gpt-5.4-mini`.
/// The name has to hold `family`.
pub fn generation(model: &str, family: &str) -> Option<(u32, u32)> {
    // A longer number is a date.
    let number = |word: &str| word.parse::<u32>().ok().filter(|_| word.len() <= 2);
    let words = model.split_once(family)?.1.split(['-', '.', '@', ':']);
    let mut numbers = words.map(number).skip_while(Option::is_none);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}
