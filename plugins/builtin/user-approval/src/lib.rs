//! Provides `approval`: it puts a question to the front end, logs the answer, and remembers grants.

use tenon_harness::approval::{Approval, ApprovalRequest, ApprovalService, Verdict};
use tenon_harness::prelude::*;
use tenon_harness::record::{ApprovalDecided, Logged};

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Whether to `ask`, or `never` to and refuse.
    #[serde(default)]
    policy: Policy,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Policy {
    #[default]
    Ask,
    Never,
}

#[tenon_sdk::plugin(name = "user-approval", provides(Approval))]
fn apply(ctx: Context, sessions: Sessions, Config(Settings { policy }): Config<Settings>) -> Result<()> {
    Approval::provide(&ctx, Service { ctx: ctx.clone(), sessions, policy }).map(drop)
}

struct Service {
    ctx: Context,
    sessions: Sessions,
    policy: Policy,
}

impl Service {
    async fn ask(&self, request: &ApprovalRequest) -> Result<Verdict> {
        if self.policy == Policy::Never {
            return Ok(Verdict::Rejected);
        }
        // A subagent works unwatched, and so can never come by a right that its parent lacks.
        if request.call.agent.as_ref().is_some_and(|agent| !agent.ancestors.is_empty()) {
            return Ok(Verdict::Unavailable);
        }
        Agent::view(request.call.agent.as_ref(), &self.ctx)?
            .waterfall(request, async |_| Ok(Verdict::Unavailable))
            .await
    }

    fn is_granted(&self, session: &str, grant: &str) -> Result<bool> {
        let decisions = self.sessions.read(session, 0, Some(vec![ApprovalDecided::TYPE.into()]))?;
        let mut decisions = decisions.iter().filter_map(|record| record.parse::<ApprovalDecided>().ok()?);
        Ok(decisions.any(|decided| decided.verdict == Verdict::AllowedForSession && decided.grant == grant))
    }
}

impl ApprovalService for Service {
    async fn request(&self, request: ApprovalRequest) -> Result<Verdict> {
        let Some(Agent { session, .. }) = &request.call.agent else { return self.ask(&request).await };
        let grant = request.grant();
        if self.policy == Policy::Ask && self.is_granted(session, &grant)? {
            return Ok(Verdict::AllowedForSession);
        }
        self.sessions.log(session, &request)?;
        let decided = ApprovalDecided { call_id: request.call.id.clone(), grant, verdict: Verdict::Cancelled };
        let mut question = Question { sessions: &self.sessions, session, decided };
        question.decided.verdict = self.ask(&request).await?;
        Ok(question.decided.verdict)
    }
}

/// Logs the answer, also when the question is dropped without one.
struct Question<'a> {
    sessions: &'a Sessions,
    session: &'a str,
    decided: ApprovalDecided,
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.sessions.log(self.session, &self.decided) {
            warn!("an approval was not logged: {error:#}");
        }
    }
}
