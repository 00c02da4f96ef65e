//! OpenAI's chat completions, which most servers speak in one dialect or another.

mod decode;
mod encode;
mod kept;

pub use decode::Deltas;

use crate::{Protocol, Rope, Settings, Vendor};
use encode::Body;
use std::marker::PhantomData;
use tenon_harness::llm::RequestHeader;
use tenon_harness::prelude::*;

/// Strict servers refuse a whole request over one field that they do not know.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    /// Reasoning is sent back, and `thinking` turns it off.
    #[default]
    Deepseek,
    /// The limit is `max_completion_tokens`.
    Openai,
    /// Calls that another model made are marked as such, and results have their tool's name.
    Gemini,
    /// The effort is in `reasoning`, and Claude's cache is turned on.
    Openrouter,
    /// None of that.
    Plain,
}

/// A service that speaks chat completions.
pub trait Service: Clone + Send + 'static {
    /// The defaults of its row.
    const VENDOR: Vendor;
    /// Its dialect.
    const DIALECT: Dialect;
}

/// The protocol, with the defaults of `S`.
#[derive(Clone)]
pub struct Completions<S>(Body, PhantomData<S>);

impl<S: Service> Protocol for Completions<S> {
    const VENDOR: Vendor = S::VENDOR;
    type Events = Deltas;
    type Dialect = Dialect;

    fn begin(header: &RequestHeader, dialect: Dialect) -> Self {
        Self(Body::begin(header, dialect), PhantomData)
    }

    fn add(&mut self, message: &Message) {
        self.0.add(message);
    }

    fn finish(self) -> (Rope, Deltas) {
        self.0.finish()
    }

    fn adjust_defaults(settings: &mut Settings<Self>) {
        settings.dialect = S::DIALECT;
    }
}
