//! Makes changes, one transaction at a time, and decides which of them to accept.

mod circumstances;
mod commit;
mod crash;
mod overlap;
mod pause;
mod plan;
mod start;
mod transaction;

use crate::collection::Key;
use crate::plugin::Spec;
use crate::state::{Shared, State, Visibility};
use crate::{Batch, Change, Config, Entry, Failure, Notice, Report, Row, RowReport, Stage, Verdict};
use event_listener::Event;
use parking_lot::Mutex;
use plan::Changes;
use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use transaction::{Abort, attempt};

pub use circumstances::Circumstances;

/// What the next transactions have to do.
#[derive(Default)]
pub(crate) struct Inbox {
    batches: VecDeque<(Batch, Arc<Reply>)>,
    pub mounts: Vec<Arc<Spec>>,
    pub unmounts: Vec<Arc<Spec>>,
    /// Services that came or went outside any `apply`.
    pub services: BTreeSet<Key>,
    /// An `apply` is waiting for one of its children.
    pub child_awaited: bool,
    outages: Vec<crash::Outage>,
    working: bool,
}

impl Inbox {
    pub fn is_quiet(&self) -> bool {
        !self.working && self.batches.is_empty() && self.outages.is_empty() && !self.has_own_work()
    }

    fn has_own_work(&self) -> bool {
        !self.mounts.is_empty() || !self.unmounts.is_empty() || !self.services.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct Reply {
    pub report: Mutex<Report>,
    pub done: Event,
}

impl Shared {
    pub fn submit(&self, batch: Batch, reply: Arc<Reply>) {
        let mut state = self.lock();
        state.inbox.batches.push_back((batch, reply));
        state.notify_later(&self.inbox_changed);
    }

    /// Follows up a service that has just been provided. One that a running `apply` provides is seen when that ends.
    pub fn announce(&self, state: &mut State, entry: &Arc<Entry>) {
        let (key, owner) = (&entry.collection, state.record(entry.fiber.uid));
        if !owner.is_active() || owner.visibility == Visibility::Gone {
            return;
        }
        if owner.is_published() {
            for uid in state.wanters(key) {
                let consumer = state.record(uid);
                let Some(edge) = consumer.edge(key).filter(|_| consumer.is_staying()) else { continue };
                let Some(pin) = &edge.pin else { continue };
                if edge.rebindable {
                    state.pin(uid, key, None);
                } else if consumer.visibility == Visibility::Staged && Arc::ptr_eq(&pin.fiber, &entry.fiber) {
                    state.pin(uid, key, Some(entry.clone()));
                }
            }
        }
        state.inbox.services.insert(key.clone());
        state.notify_later(&self.inbox_changed);
    }
}

pub(crate) async fn drive(shared: Arc<Shared>) {
    enum Job {
        Outage(crash::Outage),
        Own(Changes),
        Batch(Batch, Arc<Reply>),
    }
    loop {
        let next = |state: &mut State| {
            let inbox = &mut state.inbox;
            let job = if !inbox.outages.is_empty() {
                Some(Job::Outage(inbox.outages.remove(0)))
            } else if inbox.has_own_work() {
                let (mounts, unmounts) = (std::mem::take(&mut inbox.mounts), std::mem::take(&mut inbox.unmounts));
                Some(Job::Own(Changes {
                    mounts,
                    unmounts,
                    services: std::mem::take(&mut inbox.services),
                    ..Changes::default()
                }))
            } else {
                inbox.batches.pop_front().map(|(batch, reply)| Job::Batch(batch, reply))
            };
            if std::mem::replace(&mut inbox.working, job.is_some()) && job.is_none() {
                state.notify_later(&shared.settled);
            }
            job
        };
        match shared.wait(&shared.inbox_changed, next).await {
            Job::Outage(outage) => crash::follow(&shared, outage).await,
            Job::Own(changes) => follow(&shared, changes).await,
            Job::Batch(batch, reply) => {
                let report = decide(&shared, batch).await;
                *reply.report.lock() = report;
                reply.done.notify(usize::MAX);
            }
        }
    }
}

/// Follows what plugins did themselves. Nothing can be refused here; stopping comes first, since it needs no pause.
async fn follow(shared: &Arc<Shared>, changes: Changes) {
    let Changes { mounts, unmounts, services, .. } = changes;
    let mut report = Report::default();
    let stops = Changes { unmounts, lost: services.clone(), ..Changes::default() };
    for changes in [stops, Changes { mounts, services, ..Changes::default() }] {
        match attempt(shared, &changes, &mut report).await {
            Err(Abort::Busy(fibers)) => pause::when_idle(shared, fibers, move |shared| {
                let mut state = shared.lock();
                state.inbox.mounts.extend(changes.mounts);
                state.inbox.services.extend(changes.services);
                state.notify_later(&shared.inbox_changed);
            }),
            Err(Abort::Refused(causes)) => causes.iter().for_each(|(_, failure)| tracing::error!("{failure}")),
            Ok(()) => {}
        }
    }
    if !report.is_empty() {
        (shared.observer)(Notice::Changed(report));
    }
}

/// Tries the whole batch, then ever fewer of its changes, and last each of those that it had to leave out.
async fn decide(shared: &Arc<Shared>, batch: Batch) -> Report {
    let mut changes = Changes { atomic: batch.atomic, ..Changes::default() };
    for change in batch.changes {
        match change {
            Change::Put(row) => changes.puts.push(checked(shared, row).await),
            Change::Remove(id) => changes.removes.push(id),
        }
    }
    let mut report = Report::default();
    let mut left_out = Vec::new();
    let tried_alone = changes.puts.len() + changes.removes.len() == 1;
    while let Err(abort) = attempt(shared, &changes, &mut report).await {
        let before = changes.puts.len();
        let verdicts = abort.verdicts(shared, &changes);
        let circumstances = take_circumstances(shared);
        let mut puts = std::mem::take(&mut changes.puts).into_iter().zip(verdicts);
        if changes.atomic {
            let undone = changes.removes.drain(..).map(|id| RowReport::new(id, Verdict::Undone));
            report.rows.extend(undone);
            report.rows.extend(
                puts.map(|(spec, verdict)| {
                    row_report(&spec, verdict.unwrap_or(Verdict::Undone), circumstances.clone())
                }),
            );
            return report;
        }
        for (spec, verdict) in &mut puts {
            match verdict {
                Some(verdict) => left_out.push((spec, verdict, circumstances.clone())),
                None => changes.puts.push(spec),
            }
        }
        if changes.puts.len() == before {
            // A removal is never refused. It has met a consumer that lost its service a moment ago, and so must stop.
            changes.lost = shared.lock().inbox.services.clone();
        }
    }
    for (spec, mut verdict, mut circumstances) in left_out {
        let hopeless = spec.defect.is_some() || matches!(&verdict, Verdict::Refused(failure) if failure.hung);
        if !tried_alone && !hopeless {
            let alone = Changes { puts: vec![spec.clone()], ..Changes::default() };
            match attempt(shared, &alone, &mut report).await {
                Ok(()) => continue,
                Err(abort) => verdict = abort.verdicts(shared, &alone).pop().flatten().unwrap_or(verdict),
            }
            circumstances = take_circumstances(shared);
        }
        report.rows.push(row_report(&spec, verdict, circumstances));
    }
    report
}

fn take_circumstances(shared: &Shared) -> Arc<Circumstances> {
    Arc::new(std::mem::take(&mut shared.lock().circumstances))
}

fn row_report(spec: &Spec, verdict: Verdict, circumstances: Arc<Circumstances>) -> RowReport {
    RowReport { id: spec.row.id.clone(), verdict, circumstances: Some(circumstances) }
}

async fn checked(shared: &Shared, row: Row) -> Arc<Spec> {
    let defect = match &row.config {
        Config::Json(_) => check(shared, &row, None).await.err(),
        Config::Computed(_) => None,
    };
    Spec::new(row, None, Arc::default(), defect)
}

async fn check(shared: &Shared, row: &Row, state: Option<Arc<[u8]>>) -> Result<(), Failure> {
    let Config::Json(config) = row.config.clone() else { return Ok(()) };
    let (plugin, limit) = (row.plugin.clone(), shared.deadlines.apply);
    let outcome = shared.executor.bounded(limit, async move { plugin.check(&config, state.as_deref()).await }).await;
    let hung =
        || Failure { hung: true, ..Failure::new(Stage::Config, format!("reading it did not finish within {limit:?}")) };
    outcome.unwrap_or_else(|| Err(hung()))
}

thread_local! {
    static INSIDE_SWAP: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running an `apply` or a disposer that the swap is waiting for.
pub(crate) fn is_inside_swap() -> bool {
    INSIDE_SWAP.get()
}

pub(crate) async fn inside_swap<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    std::future::poll_fn(|cx| {
        let outer = INSIDE_SWAP.replace(true);
        let poll = future.as_mut().poll(cx);
        INSIDE_SWAP.set(outer);
        poll
    })
    .await
}
