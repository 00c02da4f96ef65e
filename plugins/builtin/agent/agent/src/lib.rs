//! Provides `agents`: it queues each conversation's input in the log, and has the loop run its turns.

mod driver;
mod inbox;

use driver::Driver;
use inbox::Inbox;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use tenon_harness::agent::{AgentLoop, AgentsService, Delivery, TurnEnd};
use tenon_harness::message::Role;
use tenon_harness::prelude::*;
use tenon_harness::record::{InboxAdded, TurnEnded};
use tenon_harness::session::Header;
use tenon_sdk::tokio::sync::watch;

/// It is exclusive so that one instance knows all running turns. Its own swap waits until none runs.
#[tenon_sdk::plugin(name = "agent", provides(Agents), exclusive)]
fn apply(ctx: Context, sessions: Sessions, agent_loop: AgentLoop, marks: Registry<Mark>) -> Result<()> {
    marks.add("driver", Mark {})?;
    let roster = Roster { ctx: ctx.clone(), sessions, agent_loop, marks, table: Mutex::default() };
    Agents::provide(&ctx, Service(Arc::new(roster))).map(drop)
}

/// A driver holds this entry of its own plugin, which makes its task count as a running call.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "agent/marks")]
struct Mark {}

struct Roster {
    ctx: Context,
    sessions: Sessions,
    agent_loop: AgentLoop,
    marks: Registry<Mark>,
    /// Never locked during a call to another plugin, whose listeners may call back.
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// The line to each conversation's driver. It closes when the conversation is idle.
    running: HashMap<String, watch::Sender<Orders>>,
    /// How a last turn ended that could not be logged.
    unlogged: HashMap<String, TurnEnd>,
    /// Those that are in use.
    inboxes: HashMap<String, Weak<Mutex<Inbox>>>,
}

impl Table {
    /// A driver and a withdrawal get the same one, so that no input is both taken and withdrawn.
    fn inbox(&mut self, sessions: &Sessions, header: &Header) -> Arc<Mutex<Inbox>> {
        if let Some(inbox) = self.inboxes.get(&header.id).and_then(Weak::upgrade) {
            return inbox;
        }
        let inbox = Arc::new(Mutex::new(Inbox::new(sessions.clone(), &header.id, header.seed_length)));
        self.inboxes.retain(|_, inbox| inbox.strong_count() > 0);
        self.inboxes.insert(header.id.clone(), Arc::downgrade(&inbox));
        inbox
    }
}

/// What a driver has been told.
#[derive(Default)]
struct Orders {
    /// Input has been logged before this record.
    input_until: u64,
    /// Input before this record is to be discarded.
    discard_until: u64,
    /// Who wants the running turn to end.
    cancel: Option<String>,
}

struct Service(Arc<Roster>);

impl AgentsService for Service {
    fn send(&self, session: &str, delivery: Delivery, message: Message) -> Result<()> {
        ensure!(message.role == Role::User && message.calls().next().is_none(), "input must be a user's message");
        ensure!(!message.text().trim().is_empty(), "the message is empty");
        let hold = self.0.sessions.hold(session)?;
        let header = self.0.sessions.describe(session)?.header;
        let mark = self.0.marks.get("driver")?;
        let input_until = self.0.sessions.log(session, &InboxAdded { delivery, message })? + 1;
        let mut table = self.0.table.lock();
        if let Some(orders) = table.running.get(session) {
            orders.send_modify(|orders| orders.input_until = orders.input_until.max(input_until));
        } else if delivery != Delivery::Inject {
            let driver = Driver::enlist(self.0.clone(), &mut table, &header, input_until, mark);
            drop(table);
            self.0.ctx.spawn(driver.run(Some(hold)))?;
        }
        Ok(())
    }

    fn cancel(&self, session: &str, cause: &str, keep_inbox: bool) -> Result<()> {
        let cancel = |orders: &mut Orders| {
            orders.cancel = Some(cause.into());
            if !keep_inbox {
                orders.discard_until = orders.input_until;
            }
        };
        let is_running = self.0.table.lock().running.get(session).map(|orders| orders.send_modify(cancel)).is_some();
        if is_running { Ok(()) } else { self.0.sessions.describe(session).map(drop) }
    }

    fn withdraw(&self, session: &str, seq: u64) -> Result<()> {
        let _hold = self.0.sessions.hold(session)?;
        let header = self.0.sessions.describe(session)?.header;
        let inbox = self.0.table.lock().inbox(&self.0.sessions, &header);
        inbox.lock().withdraw(seq)
    }

    async fn between_turns(&self, session: &str, work: Callback<(), ()>) -> Result<()> {
        let (header, mark) = (self.0.sessions.describe(session)?.header, self.0.marks.get("driver")?);
        let driver = {
            let mut table = self.0.table.lock();
            ensure!(!table.running.contains_key(session), "the conversation is running; wait for it, or stop it");
            Driver::enlist(self.0.clone(), &mut table, &header, 0, mark)
        };
        driver.run_after(work).await
    }

    fn running(&self) -> Vec<String> {
        self.0.table.lock().running.keys().cloned().collect()
    }

    async fn when_idle(&self, session: &str) -> Result<Option<TurnEnd>> {
        let listen = || self.0.table.lock().running.get(session).map(watch::Sender::subscribe);
        while let Some(mut line) = listen() {
            while line.changed().await.is_ok() {}
        }
        let unlogged = self.0.table.lock().unlogged.get(session).cloned();
        match unlogged {
            Some(end) => Ok(Some(end)),
            None => Ok(self.0.sessions.last::<TurnEnded>(session)?.map(|ended| ended.end)),
        }
    }
}
