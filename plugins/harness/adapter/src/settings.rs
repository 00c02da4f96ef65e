//! An adapter's config.

use crate::Protocol;
use std::num::NonZeroU64;
use tenon_harness::llm::{Adapter, Chunk, Model, Request};
use tenon_harness::prelude::*;
use tenon_http::Url;

/// A protocol's own service, which gives the defaults of [`Settings`].
pub struct Vendor {
    /// The provider's name.
    pub provider: &'static str,
    /// Its base URL.
    pub url: &'static str,
    /// The variable that names another.
    pub url_variable: &'static str,
    /// What follows the base URL.
    pub path: &'static str,
    /// The name of the secret that is the key.
    pub key_name: &'static str,
    /// Its models.
    pub models: &'static [&'static str],
    /// How many tokens they can read.
    pub context_window: u64,
}

/// Where a model is, and how to speak to it.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound = "P: Protocol")]
#[schemars(bound = "P: Protocol", rename = "Settings")]
pub struct Settings<P: Protocol> {
    /// The name that `llm` knows this row by.
    pub provider: String,
    /// The server; by default the one that the environment names, or the vendor's.
    #[serde(alias = "baseURL")]
    pub base_url: Option<String>,
    /// The name of the secret that is the key.
    pub api_key_env: String,
    /// Whether a request fails without a key. A local server may want none.
    pub require_key: bool,
    /// The models on offer. The first is the default.
    pub models: Vec<String>,
    /// How many tokens they can read; by default what is known of each.
    pub context_window: Option<u64>,
    /// Which fields the server accepts.
    pub dialect: P::Dialect,
    /// How long the server may be silent. It may send nothing but keep-alives for three times as long.
    pub idle_timeout_ms: NonZeroU64,
}

impl<P: Protocol> Default for Settings<P> {
    fn default() -> Self {
        let mut settings = Self {
            provider: P::VENDOR.provider.into(),
            base_url: None,
            api_key_env: P::VENDOR.key_name.into(),
            require_key: true,
            models: P::VENDOR.models.iter().copied().map(String::from).collect(),
            context_window: None,
            dialect: P::Dialect::default(),
            idle_timeout_ms: const { NonZeroU64::new(300_000).unwrap() },
        };
        P::adjust_defaults(&mut settings);
        settings
    }
}

impl<P: Protocol> Settings<P> {
    /// The adapter with these models and this key, whose replies come from `stream`.
    pub(crate) fn adapter(&self, stream: Callback<Request, Stream<Chunk>>) -> Adapter {
        let model = |id: &String| Model {
            provider: self.provider.clone(),
            id: id.clone(),
            context_window: Some(self.context_window.unwrap_or_else(|| P::context_window(id))),
        };
        let secret = self.require_key.then(|| self.api_key_env.clone());
        Adapter { models: self.models.iter().map(model).collect(), secret, stream }
    }

    pub(crate) fn url(&self) -> Result<Url> {
        let Vendor { url, path, .. } = P::VENDOR;
        let base = P::configured_url(self.base_url.as_deref())?;
        Ok(tenon_http::with_path(base.map_or_else(|| tenon_http::parse_url(url), Ok)?, path))
    }
}
