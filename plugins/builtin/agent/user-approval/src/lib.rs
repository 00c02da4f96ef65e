//! Provides `approval`: it puts a question to the front end, logs the answer, and remembers grants.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use tenon_harness::approval::{Approval, ApprovalRequest, ApprovalService, Verdict};
use tenon_harness::prelude::*;
use tenon_harness::recent::Recent;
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
    Approval::provide(&ctx, Service { ctx: ctx.clone(), sessions, policy, grants: Recent::default() }).map(drop)
}

struct Service {
    ctx: Context,
    sessions: Sessions,
    policy: Policy,
    grants: Recent<Mutex<Grants>>,
}

/// What the records before `next` allow for the whole conversation.
#[derive(Default)]
struct Grants {
    next: u64,
    allowed: HashSet<String>,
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
        let grants = self.grants.get(session, || Ok(Mutex::default()))?;
        let grants = || grants.lock().unwrap_or_else(PoisonError::into_inner);
        let from = grants().next;
        let (records, mut grants) =
            (self.sessions.read(session, from, Some(vec![ApprovalDecided::TYPE.into()]))?, grants());
        grants.next = records.last().map_or(from, |last| last.seq + 1);
        let decisions = records.iter().filter_map(|record| record.parse::<ApprovalDecided>().ok()?);
        grants.allowed.extend(decisions.filter(|it| it.verdict == Verdict::AllowedForSession).map(|it| it.grant));
        Ok(grants.allowed.contains(grant))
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
