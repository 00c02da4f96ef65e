//! Tells an agent and its log what has become of a job.

use tenon_harness::agent::Delivery;
use tenon_harness::jobs::JobInfo;
use tenon_harness::prelude::*;
use tenon_harness::record::{InboxAdded, Logged, Record, TurnStarted};

pub struct Notices {
    pub agents: Optional<Agents>,
    pub sessions: Optional<Sessions>,
    pub max_wakes: usize,
}

impl Notices {
    /// Logs the job's state for front ends. Calls that belong to no conversation have the empty `owner`.
    pub fn log(&self, owner: &str, job: &JobInfo) {
        if let Some(sessions) = self.sessions.get().filter(|_| !owner.is_empty())
            && let Err(error) = sessions.log(owner, job)
        {
            debug!("the state of {} was not logged: {error:#}", job.id);
        }
    }

    pub fn tell(&self, owner: &Agent, job: &JobInfo) -> Result<()> {
        let (Some(agents), Some(sessions)) = (self.agents.get(), self.sessions.get()) else { return Ok(()) };
        let types = [InboxAdded::TYPE, TurnStarted::TYPE].map(String::from).into();
        let records = sessions.read(&owner.session, 0, Some(types))?;
        let is_users =
            |record: &Record| matches!(record.parse(), Ok(Some(InboxAdded { message, .. })) if message.is_from_user());
        let since_user = records.iter().rev().take_while(|record| !is_users(record));
        // The first of these turns is the user's own.
        let wakes = since_user.filter(|record| record.kind == TurnStarted::TYPE).count().saturating_sub(1);
        let may_wake = wakes < self.max_wakes && owner.ancestors.is_empty();
        let text = format!(
            "<system-reminder>\nThe background job {} ({}) has ended: {}. `{}` gives its output.\n</system-reminder>",
            job.id,
            job.label,
            job.status(),
            crate::READER,
        );
        let delivery = if may_wake { Delivery::Steer } else { Delivery::Inject };
        agents.send(&owner.session, delivery, Message::context("jobs", text))
    }
}
