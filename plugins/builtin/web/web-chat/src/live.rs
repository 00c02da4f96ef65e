//! What a page shows that is in no log: replies and calls under way, open prompts, and what has changed.

use crate::prompts::Open;
use parking_lot::{Mutex, MutexGuard};
use std::collections::HashMap;
use std::sync::Arc;
use tenon_harness::agent::{Status, Streamed};
use tenon_harness::llm::Chunk;
use tenon_harness::prelude::*;
use tenon_harness::record::{AssistantMessage, Logged, Record, Retrying, Title, ToolAnswered, TurnEnded};
use tenon_harness::session::{Appended, Created, Deleted};
use tenon_harness::unfinished::CallProgress;
use tenon_sdk::tokio::sync::watch;

/// Readers are only told that something changed, and then look. So a slow one costs no memory and misses nothing.
#[derive(Default)]
pub struct Live {
    now: Mutex<Now>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
pub struct Now {
    /// Counts the changes to the list of conversations.
    pub list_version: u64,
    /// For each conversation whose line in the list has changed, the version at which it last did.
    pub relisted: HashMap<String, u64>,
    /// Counts the keys that were stored.
    pub setup_version: u64,
    pub activity: HashMap<String, Activity>,
    pub prompts: Vec<Open>,
}

/// A conversation that has been written to since this plugin started.
#[derive(Default)]
pub struct Activity {
    /// The number of its next record.
    pub next: u64,
    pub reply: Option<Partial>,
    replies: u64,
    /// The running calls that have reported progress, by id.
    pub calls: HashMap<String, Progress>,
    reports: u64,
}

/// How a running call looks by now.
pub struct Progress {
    /// Higher in each of the conversation's later reports.
    pub number: u64,
    /// The number that the next record had when it came.
    pub at: u64,
    pub card: Card,
}

/// A reply that is not yet in the log.
#[derive(Default)]
pub struct Partial {
    /// Tells it from the conversation's other replies.
    pub number: u64,
    /// The number that the next record had when it began.
    pub began_at: u64,
    pub reasoning: String,
    pub text: String,
    /// The tool whose arguments the model is writing.
    pub calling: Option<String>,
}

/// Whether the reply that was under way before `record` is over.
pub fn ends_reply(record: &Record) -> bool {
    [AssistantMessage::TYPE, Retrying::TYPE, TurnEnded::TYPE].contains(&record.kind.as_str())
}

impl Live {
    pub fn follow(ctx: &Context) -> Result<Arc<Self>> {
        let live = Arc::new(Self::default());
        live.on(ctx, |now, Appended { session, record }| {
            if record.kind == Title::TYPE {
                now.relist(session.clone());
            }
            let activity = now.activity.entry(session).or_default();
            activity.next = record.seq + 1;
            if ends_reply(&record) {
                activity.reply = None;
                activity.calls.clear();
            } else if record.kind == ToolAnswered::TYPE {
                activity.calls.remove(record.data["callId"].as_str().unwrap_or_default());
            }
        })?;
        live.on(ctx, |now, CallProgress { session, call_id, card }| {
            let activity = now.activity.entry(session).or_default();
            activity.reports += 1;
            activity.calls.insert(call_id, Progress { number: activity.reports, at: activity.next, card });
        })?;
        // With no activity, the reply began before this plugin did, and is shown once it is whole.
        live.on(ctx, |now, Streamed { session, chunk }| {
            if let Some(activity) = now.activity.get_mut(&session) {
                activity.push(chunk);
            }
        })?;
        live.on(ctx, |now, Status { agent, .. }| now.relist(agent.session))?;
        live.on(ctx, |now, Created(header)| now.relist(header.id))?;
        live.on(ctx, |now, Deleted(session)| {
            now.activity.remove(&session);
            now.relist(session);
        })?;
        Ok(live)
    }

    fn on<E>(self: &Arc<Self>, ctx: &Context, change: fn(&mut Now, E)) -> Result<Effect>
    where
        E: Event<Mode = tenon_sdk::mode::Emit, Output = ()>,
    {
        let live = self.clone();
        ctx.on(move |event: E| {
            live.change(|now| change(now, event));
            Ok(())
        })
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Now) -> T) -> T {
        let outcome = change(&mut self.now.lock());
        self.changed.send_replace(());
        outcome
    }

    /// Never to be held during a call to another plugin.
    pub fn now(&self) -> MutexGuard<'_, Now> {
        self.now.lock()
    }

    pub fn watch(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub fn is_watched(&self) -> bool {
        self.changed.receiver_count() > 0
    }
}

impl Now {
    fn relist(&mut self, session: String) {
        self.list_version += 1;
        self.relisted.insert(session, self.list_version);
    }
}

impl Activity {
    fn push(&mut self, chunk: Chunk) {
        let reply = self.reply.get_or_insert_with(|| {
            self.replies += 1;
            Partial { number: self.replies, began_at: self.next, ..Partial::default() }
        });
        match chunk {
            Chunk::Text(more) => reply.text.push_str(&more),
            Chunk::Reasoning(more) => reply.reasoning.push_str(&more),
            Chunk::ToolCall { part, .. } if !part.name.is_empty() => reply.calling = Some(part.name),
            Chunk::Failed(_) => self.reply = None,
            _ => {}
        }
    }
}
