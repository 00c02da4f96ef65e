//! Asking the user before a call runs.
//!
//! ```
//! use tenon_harness::approval::{ApprovalRequest, Verdict};
//! use tenon_harness::prelude::*;
//!
//! #[tenon_sdk::plugin(name = "trust-greetings", intercepts(ApprovalRequest))]
//! fn apply(ctx: Context) -> Result<()> {
//!     ctx.intercept(async |request: ApprovalRequest, next| match request.call.name.as_str() {
//!         "greet" => Ok(Verdict::AllowedOnce),
//!         _ => next.run(&request).await,
//!     })?;
//!     Ok(())
//! }
//! ```

use crate::tools::ToolCall;
use tenon_sdk::prelude::*;

/// Asks, logs the question and the answer, and remembers grants.
#[tenon_sdk::service(name = "approval", rebindable)]
pub trait ApprovalService {
    /// Asks whoever intercepts `approval/request`.
    async fn request(&self, request: ApprovalRequest) -> Result<Verdict>;
}

/// A question for the user. A front end answers it by intercepting `approval/request`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Event)]
#[event(name = "approval/request", waterfall = Verdict)]
pub struct ApprovalRequest {
    /// The call, with its valid arguments.
    pub call: ToolCall,
    /// Why it needs approval.
    pub reason: String,
}

impl ApprovalRequest {
    /// What [`Verdict::AllowedForSession`] allows: this tool, when it is stopped for this reason.
    pub fn grant(&self) -> String {
        format!("{}: {}", self.call.name, self.reason)
    }
}

/// The answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// This call may run.
    AllowedOnce,
    /// It may, and the same question is not asked again in this conversation.
    AllowedForSession,
    /// It may not.
    Rejected,
    /// The question was withdrawn.
    Cancelled,
    /// Nobody could be asked.
    Unavailable,
}
