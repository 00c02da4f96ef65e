//! Work that is under way, and so in no record yet. `sessions` keeps it beside the log, and logs it if the work is cut off.

use crate::tools::Card;
use tenon_sdk::prelude::*;

/// More of the reply that is arriving. Unlike [`Streamed`](crate::agent::Streamed) it comes twice a second at most, and
/// not at all for a quick reply.
#[derive(Clone, Default, Serialize, Deserialize, Event)]
#[event(name = "agent/reply-progress")]
pub struct ReplyProgress {
    /// Whose.
    pub session: String,
    /// Whether the reply begins with this.
    pub first: bool,
    /// The new reasoning.
    pub reasoning: String,
    /// The new prose.
    pub text: String,
}

/// How a running call looks by now. A tool emits it a few times a second at most, with a small card that has no secret.
/// If a cancel or a crash ends the call, its result has the last such card.
#[derive(Clone, Serialize, Deserialize, Event)]
#[event(name = "tools/progress")]
#[serde(rename_all = "camelCase")]
pub struct CallProgress {
    /// Whose.
    pub session: String,
    /// The call.
    pub call_id: String,
    /// It takes the place of the call's earlier cards.
    pub card: Card,
}
