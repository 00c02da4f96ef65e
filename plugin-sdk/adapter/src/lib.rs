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

mod decode;
mod exchange;
pub mod failure;
pub mod json;
mod rope;
mod settings;

pub use decode::{Decoder, Events};
pub use rope::Rope;
pub use settings::{Settings, Vendor};
pub use tenon_http::reqwest::RequestBuilder;

use exchange::Endpoint;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use std::time::Duration;
use tenon_harness::llm::{Adapter, Model, Request, RequestHeader};
use tenon_harness::prelude::*;
use tenon_harness::transcript::Transcripts;

/// A request's body in the making. It is kept from step to step, so each message is added once.
pub trait Protocol: Clone + Send + 'static {
    /// The service that is spoken to by default.
    const VENDOR: Vendor;
    /// Reads its replies.
    type Events: Events;
    /// The row's `dialect`: how the servers that speak it differ. The default is the vendor's.
    type Dialect: Copy + Default + DeserializeOwned + JsonSchema + Send + Sync;

    /// A body with no messages yet.
    fn begin(header: &RequestHeader, dialect: Self::Dialect) -> Self;
    /// Adds a message.
    fn add(&mut self, message: &Message);
    /// The whole body, and the reader of its reply.
    fn finish(self) -> (Rope, Self::Events);
    /// Adds the key and the protocol's own headers.
    fn authorize(request: RequestBuilder, key: Option<&str>) -> RequestBuilder;
}

/// Adds the adapter that speaks `P` to the configured server.
pub fn register<P: Protocol>(
    llm: &Llm,
    sessions: Sessions,
    credentials: Credentials,
    settings: Settings<P>,
) -> Result<()> {
    let url = settings.url()?;
    let Settings { provider, api_key_env: key_name, require_key, dialect, context_window, .. } = settings;
    let is_name = !key_name.is_empty() && key_name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    ensure!(is_name, "`apiKeyEnv` names a secret, such as {}; it is not the key", P::VENDOR.key_name);
    let secret = require_key.then(|| key_name.clone());
    let (clients, idle) = (tenon_http::Clients::default(), Duration::from_millis(settings.idle_timeout_ms.get()));
    let endpoint =
        Arc::new(Endpoint { url, clients, credentials, key_name, require_key, idle, authorize: P::authorize });
    let transcripts = Transcripts::new(sessions);
    let stream = Callback::new(move |request: Request| {
        let (body, events) = transcripts.fold_from(&request, |header| P::begin(&header, dialect), P::add)?.finish();
        Ok(endpoint.clone().exchange(body, Decoder::new(events)))
    });
    let model = |id| Model { provider: provider.clone(), id, context_window: Some(context_window) };
    llm.register(&provider, Adapter { models: settings.models.into_iter().map(model).collect(), secret, stream })
}
