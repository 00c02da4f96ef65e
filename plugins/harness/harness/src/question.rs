//! Asking the user a question.
//!
//! ```
//! use tenon_harness::prelude::*;
//! use tenon_harness::question::{Ask, Question, Response};
//!
//! async fn ask_name(ctx: &Context, call: &Call) -> Result<Response> {
//!     let question = Question { question: "What is it called?".into(), options: Vec::new(), multiple: false };
//!     Ask { agent: call.agent.clone(), call_id: Some(call.id.clone()), questions: vec![question] }.send(ctx).await
//! }
//! ```

use crate::agent::Agent;
use tenon_sdk::prelude::*;

/// Questions for the user. A front end answers by intercepting `question/ask`; a dropped call withdraws them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Event)]
#[event(name = "question/ask", waterfall = Response)]
#[serde(rename_all = "camelCase")]
pub struct Ask {
    /// Who asks, unless it belongs to no conversation.
    pub agent: Option<Agent>,
    /// The tool call that waits for the answers.
    pub call_id: Option<String>,
    /// At least one.
    pub questions: Vec<Question>,
}

impl Ask {
    /// Puts the questions to whichever front end takes them.
    pub async fn send(&self, ctx: &Context) -> Result<Response> {
        Agent::view(self.agent.as_ref(), ctx)?.waterfall(self, async |_| Ok(Response::Unavailable)).await
    }
}

/// One question.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    /// The whole question.
    pub question: String,
    /// Answers to choose from. The user can always write another.
    #[serde(default)]
    pub options: Vec<Choice>,
    /// Whether several options can be chosen.
    #[serde(default)]
    pub multiple: bool,
}

/// An answer on offer.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    /// A few words.
    pub label: String,
    /// What choosing it means.
    #[serde(default)]
    pub description: String,
}

/// The answer to [`Ask`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Response {
    /// For each question, in order, the labels that were chosen and any text that was written.
    Answered(Vec<Vec<String>>),
    /// The user would rather not say.
    Declined,
    /// Nobody could be asked.
    Unavailable,
}
