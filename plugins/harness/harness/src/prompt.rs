//! The system prompt, and facts that change too often to be in it.

use crate::agent::Agent;
use crate::llm::ModelSettings;
use tenon_sdk::Service;
use tenon_sdk::prelude::*;

/// Joins the sections.
#[tenon_sdk::service(name = "systemPrompt", rebindable)]
pub trait SystemPromptService {
    /// The prompt. The same sections give the same bytes.
    async fn assemble(&self, audience: Audience) -> Result<String>;
}

impl SystemPrompt {
    /// Adds a section.
    pub fn section(&self, name: &str, section: Section) -> Result<()> {
        self.context().registry()?.add(name, section).map(drop)
    }

    /// Adds a [`Fact`]. Its messages have `name` as their source.
    pub fn fact(
        &self,
        name: &str,
        text: impl Fn(Situation) -> Result<Option<String>> + Send + Sync + 'static,
    ) -> Result<()> {
        self.context().registry()?.add(name, Fact { text: Callback::new(text), when_gone: None }).map(drop)
    }
}

/// A part of the prompt. Sections go by order, then by name.
///
/// ```
/// # use tenon_harness::prelude::*;
/// #[tenon_sdk::plugin(name = "terse")]
/// fn apply(prompt: SystemPrompt) -> Result<()> {
///     prompt.section("terse", Section::new(10, "Answer in one sentence."))
/// }
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize, Entry)]
#[entry(registry = "system-prompt/sections")]
#[serde(default)]
pub struct Section {
    /// The identity is -100, a persona 0, and guidance on tools 100 to 199.
    pub order: i32,
    /// `{{model}}`, `{{provider}}` and `{{cwd}}` are filled in, and `\{{` gives `{{`.
    pub text: String,
    /// Whether it displaces all other sections.
    pub complete: bool,
    /// The tool without which it is left out.
    pub tool: Option<String>,
}

impl Section {
    /// A section that is always there.
    pub fn new(order: i32, text: impl Into<String>) -> Self {
        Self { order, text: text.into(), ..Self::default() }
    }

    /// Leaves it out for an agent that cannot see `tool`.
    pub fn about_tool(self, tool: &str) -> Self {
        Self { tool: Some(tool.into()), ..self }
    }
}

/// Whom a prompt is for.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Audience {
    /// The agent.
    pub agent: Agent,
    /// Its model.
    pub settings: ModelSettings,
    /// The names of its tools.
    pub tools: Vec<String>,
}

/// A prompt is being made. Listeners can change its sections.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "system-prompt/assemble", waterfall = Vec<(String, Section)>)]
pub struct Assemble {
    /// Whom it is for.
    pub audience: Audience,
    /// The sections with their names, in order.
    pub sections: Vec<(String, Section)>,
}

/// Something that the model should know and that may change. It is asked for before each step, and added to the
/// history when it differs from what the model last saw, which keeps the provider's cache.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "system-prompt/facts")]
#[serde(rename_all = "camelCase")]
pub struct Fact {
    /// The text, if there is anything to say. An error leaves the last text standing.
    pub text: Callback<Situation, Option<String>>,
    /// What to tell a model that has seen a text once there is none.
    pub when_gone: Option<String>,
}

/// What a [`Fact`] is asked about.
#[derive(Clone, Serialize, Deserialize)]
pub struct Situation {
    /// The agent.
    pub agent: Agent,
    /// The names of its tools.
    pub tools: Vec<String>,
}
