//! Fibers whose code has died under them: each fails, and is applied again after a pause.

use super::plan::{Cause, Changes};
use super::transaction::attempt;
use crate::plugin::Spec;
use crate::state::{Shared, State, Visibility};
use crate::{Failure, Fiber, Notice, Report};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// A row that is down, or about to be.
pub(crate) struct Outage {
    /// Weak, so that a pause does not keep a plugin that has been replaced.
    spec: Weak<Spec>,
    /// The fiber that crashed, until it has been taken out.
    fiber: Option<u64>,
    pause: Box<dyn FnMut() -> Duration + Send>,
}

impl Fiber {
    /// Says that this fiber's code is gone, and its state with it. It becomes FAILED, and its consumers wait. Then it is
    /// applied again until that works or its row changes; `pause` gives the time before each attempt.
    pub fn crash(&self, failure: Failure, pause: impl FnMut() -> Duration + Send + 'static) {
        let mut state = self.shared.lock();
        let Some(record) = state.fibers.get_mut(&self.uid) else { return };
        let Some(spec) = record.spec.as_ref().map(Arc::downgrade) else { return };
        record.crash = Some(failure);
        let keeper = record.keeper.take();
        state.drop_later(keeper);
        state.inbox.outages.push(Outage { spec, fiber: Some(self.uid), pause: Box::new(pause) });
        state.notify_later(&self.shared.inbox_changed);
    }
}

impl Outage {
    /// The fiber to replace next, unless something else has replaced it.
    fn due(&self, state: &State) -> Option<(u64, Cause)> {
        let spec = self.spec.upgrade()?;
        let live = state.fibers_of(&spec).find(|record| record.visibility == Visibility::Live)?;
        match self.fiber {
            Some(crashed) => (live.fiber.uid == crashed).then_some((crashed, Cause::LOST)),
            None => live.failure.is_some().then_some((live.fiber.uid, Cause::default())),
        }
    }
}

/// Takes a crashed fiber out, or tries to start a failed one again.
pub(super) async fn follow(shared: &Arc<Shared>, mut outage: Outage) {
    let Some(restart) = outage.due(&shared.lock()) else { return };
    let mut report = Report::default();
    if attempt(shared, &Changes { restarts: vec![restart], ..Changes::default() }, &mut report).await.is_ok() {
        outage.fiber = None;
    }
    if !report.is_empty() {
        (shared.observer)(Notice::Changed(report));
    }
    if outage.due(&shared.lock()).is_none() {
        return;
    }
    let (owner, due) = (shared.clone(), shared.executor.now() + (outage.pause)());
    let wait = async move {
        owner.executor.until(due, std::future::pending::<()>()).await;
        let mut state = owner.lock();
        state.inbox.outages.push(outage);
        state.notify_later(&owner.inbox_changed);
    };
    shared.executor.spawn(wait).detach();
}
