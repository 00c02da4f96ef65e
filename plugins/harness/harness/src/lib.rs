//! The services, events and entries of Tenon's agent. It has definitions only: each provider is a plugin.
//!
//! ```
//! use tenon_harness::prelude::*;
//!
//! /// Greet someone by name.
//! #[derive(Deserialize, JsonSchema)]
//! struct Greet {
//!     /// The name to greet.
//!     name: String,
//! }
//!
//! #[tenon_sdk::plugin(name = "greet-tool")]
//! fn apply(tools: Tools) -> Result<()> {
//!     tools.register(Tool::new("greet", async |args: Greet| Ok(format!("Hello, {}!", args.name))))
//! }
//! ```
//!
//! Every service here is rebindable, and what plugins register is kept by the host, so swapping a provider restarts
//! nobody and loses nothing. Work is cancelled by dropping its future.

pub mod agent;
pub mod approval;
pub mod command;
pub mod credentials;
pub mod foreign;
pub mod fs;
pub mod host;
pub mod http;
pub mod jobs;
pub mod json;
pub mod launcher;
pub mod llm;
pub mod message;
pub mod paths;
pub mod prompt;
pub mod question;
pub mod recent;
pub mod record;
pub mod sandbox;
pub mod search;
pub mod session;
pub mod shell;
pub mod skill;
pub mod stdio;
pub mod subagent;
pub mod tool;
pub mod tools;
pub mod transcript;
pub mod unfinished;

/// What most plugins of the agent use, and the SDK's prelude.
pub mod prelude {
    pub use crate::agent::{Agent, Agents};
    pub use crate::credentials::Credentials;
    pub use crate::llm::Llm;
    pub use crate::message::Message;
    pub use crate::prompt::{Section, SystemPrompt};
    pub use crate::session::Sessions;
    pub use crate::skill::{Skill, Skills};
    pub use crate::tool::{Call, Tool};
    pub use crate::tools::{Card, Decision, PostExecute, PreExecute, ToolCall, ToolResult, Tools};
    pub use serde_json::{self, Value, json};
    pub use tenon_sdk::prelude::*;
}
