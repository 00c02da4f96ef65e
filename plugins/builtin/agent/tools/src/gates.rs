//! From the arguments as they were written to a call that may run.

use crate::batch::{Batch, Tool};
use tenon_harness::approval::{ApprovalRequest, Verdict};
use tenon_harness::prelude::*;
use tenon_harness::tools::{Guard, Plan, Prepare, Prepared, ToolEntry, ToolRewritten};

/// What the gates have made of a call.
pub struct Passage {
    /// With the arguments that the gates saw.
    pub call: ToolCall,
    pub parallel: bool,
    pub context: Vec<Message>,
}

impl Batch<'_> {
    /// `whose` says, for an error, where the arguments come from.
    pub fn validate(&self, tool: &ToolEntry, arguments: &Value, whose: &str) -> Result<Plan, Box<ToolResult>> {
        let invalid = |cause: String| ToolResult::error("INVALID_ARGS", format!("invalid arguments{whose}: {cause}"));
        let violations = self.pipeline.schemas.violations(&tool.parameters, arguments);
        if let Some(violations) = violations.map_err(|error| ToolResult::error("TOOL_FAILED", error))? {
            return Err(invalid(violations).into());
        }
        let plan = tool.plan.as_ref().map(|planner| planner.call(arguments.clone())).transpose();
        Ok(plan.map_err(|error| invalid(format!("{error:#}")))?.unwrap_or_default())
    }

    pub async fn refusal(&self, tool: &Tool, passage: &mut Passage) -> Result<Option<ToolResult>> {
        let Prepared { rewrite, mut decision, context } = self.prepare(&passage.call, None).await?;
        passage.context = context;
        if let Some(rewrite) = rewrite.filter(|it| !is_denial(&decision) && it.arguments != passage.call.arguments) {
            if let Some((sessions, session)) = self.log()? {
                sessions.log(session, &ToolRewritten { call_id: passage.call.id.clone(), rewrite: rewrite.clone() })?;
            }
            match self.validate(tool, &rewrite.arguments, &format!(" after a rewrite by {}", rewrite.by)) {
                Ok(plan) => passage.parallel &= plan.parallel,
                Err(invalid) => return Ok(Some(*invalid)),
            }
            passage.call.arguments = rewrite.arguments;
            decision = decision.and(self.prepare(&passage.call, Some(rewrite.by)).await?.decision);
        }
        let call = &passage.call;
        if !is_denial(&decision) && self.view.hears::<PreExecute>().await? {
            decision = decision
                .and(self.view.events.waterfall(&PreExecute(call.clone()), async |_| Ok(Decision::Allow)).await?);
        }
        let denial = match decision {
            Decision::Allow => None,
            Decision::Deny(reason) => Some(reason),
            Decision::Ask(reason) => self.ask(call, reason).await?,
        };
        let is_guarded = denial.is_none() && self.view.hears::<Guard>().await?;
        let denial = if is_guarded { self.view.events.bail(&Guard(call.clone()))? } else { denial };
        Ok(denial.map(|reason| ToolResult::error("DENIED", reason)))
    }

    async fn prepare(&self, call: &ToolCall, rewritten_by: Option<String>) -> Result<Prepared> {
        if !self.view.hears::<Prepare>().await? {
            return Ok(Prepared::default());
        }
        self.view
            .events
            .waterfall(&Prepare { call: call.clone(), rewritten_by }, async |_| Ok(Prepared::default()))
            .await
    }

    /// Why the call is not approved, if it is not.
    async fn ask(&self, call: &ToolCall, reason: String) -> Result<Option<String>> {
        let verdict = match self.pipeline.approval.get() {
            Some(approval) => approval.request(ApprovalRequest { call: call.clone(), reason: reason.clone() }).await?,
            None => Verdict::Unavailable,
        };
        let outcome = match verdict {
            Verdict::AllowedOnce | Verdict::AllowedForSession => return Ok(None),
            Verdict::Rejected => "it was refused",
            Verdict::Cancelled => "the question was withdrawn",
            Verdict::Unavailable => "there is nobody to ask",
        };
        Ok(Some(format!("the call needs approval ({reason}), and {outcome}")))
    }
}

fn is_denial(decision: &Decision) -> bool {
    matches!(decision, Decision::Deny(_))
}
