//! Runs one conversation's turns until nothing is due.

use crate::inbox::{DISPOSED, Inbox};
use crate::{Mark, Orders, Roster, Table};
use parking_lot::Mutex;
use std::sync::Arc;
use tenon_harness::agent::{Status, Turn, TurnEnd, TurnStarting};
use tenon_harness::llm::Failure;
use tenon_harness::prelude::*;
use tenon_harness::record::TurnStarted;
use tenon_harness::session::Header;
use tenon_sdk::Found;
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::sync::watch;

pub struct Driver {
    roster: Arc<Roster>,
    agent: Agent,
    inbox: Arc<Mutex<Inbox>>,
    line: watch::Sender<Orders>,
    orders: watch::Receiver<Orders>,
    is_in_turn: bool,
    is_listed: bool,
    _mark: Option<Found<Mark>>,
}

impl Driver {
    /// Lists the conversation as running.
    pub fn enlist(
        roster: Arc<Roster>,
        table: &mut Table,
        header: &Header,
        input_until: u64,
        mark: Option<Found<Mark>>,
    ) -> Self {
        let (line, orders) = watch::channel(Orders { input_until, ..Orders::default() });
        table.unlogged.remove(&header.id);
        table.running.insert(header.id.clone(), line.clone());
        let inbox = table.inbox(&roster.sessions, header);
        Self { roster, agent: header.agent(), inbox, line, orders, is_in_turn: false, is_listed: true, _mark: mark }
    }

    pub async fn run(mut self, mut hold: Option<Stream<()>>) -> Result<()> {
        let view = Agent::view(Some(&self.agent), &self.roster.ctx)?;
        self.announce(&view);
        loop {
            let failure = self.run_turns(&view, hold.take()).await.err();
            if self.retire(failure) {
                self.announce(&view);
                return Ok(());
            }
        }
    }

    /// Runs `work` in the caller's task. However that ends, the input that has come meanwhile then gets its turns.
    pub async fn run_after(self, work: Callback<(), ()>) -> Result<()> {
        struct Handover(Option<Driver>, Context);

        impl Drop for Handover {
            fn drop(&mut self) {
                let Some(mut driver) = self.0.take() else { return };
                if driver.retire(None) {
                    driver.announce(&self.1);
                } else if let Err(error) = driver.roster.ctx.clone().spawn(driver.run(None)) {
                    warn!("{error:#}");
                }
            }
        }

        let mut handover = Handover(None, Agent::view(Some(&self.agent), &self.roster.ctx)?);
        let driver = &*handover.0.insert(self);
        let _hold = driver.roster.sessions.hold(&driver.agent.session)?;
        driver.announce(&handover.1);
        let cancelled = async { driver.cancelled().await.and(Err(anyhow!("it was cancelled"))) };
        future::or(cancelled, work.call_async(())).await
    }

    /// Goes idle after a failure, or if there is no new input. What comes later finds no driver, and starts one.
    fn retire(&mut self, failure: Option<Error>) -> bool {
        // The inbox is locked during calls to other plugins, so it is never waited for under the table's lock.
        let read_until = self.inbox.lock().read_until;
        let (session, mut table) = (&self.agent.session, self.roster.table.lock());
        if let Some(error) = failure {
            table.unlogged.insert(session.clone(), TurnEnd::Error(Failure::new("SESSION", error)));
        } else if self.orders.borrow().input_until > read_until {
            return false;
        }
        table.running.remove(session);
        self.is_listed = false;
        true
    }

    /// Once this driver has retired, a successor may be running.
    fn announce(&self, view: &Context) {
        let running = self.roster.table.lock().running.contains_key(&self.agent.session);
        if let Err(error) = view.emit(&Status { agent: self.agent.clone(), running }) {
            warn!("{error:#}");
        }
    }

    /// The log is let go of before the agent is idle, so that whoever waits for that can delete it.
    async fn run_turns(&mut self, view: &Context, hold: Option<Stream<()>>) -> Result<()> {
        let _hold = hold.map_or_else(|| self.roster.sessions.hold(&self.agent.session), Ok)?;
        while self.is_due()? {
            let (sessions, session) = (&self.roster.sessions, &self.agent.session);
            let turn = sessions.last::<TurnStarted>(session)?.map_or(1, |last| last.turn + 1);
            sessions.log(session, &TurnStarted { turn })?;
            self.is_in_turn = true;
            let end = future::or(self.cancelled(), self.run_turn(view, turn)).await;
            let end = end.unwrap_or_else(|error| match self.orders.borrow().cancel.clone() {
                Some(cause) => TurnEnd::Aborted { cause },
                None => TurnEnd::Error(Failure::new("PLUGIN", error)),
            });
            self.is_in_turn = false;
            sessions.end_turn(session, end)?;
        }
        Ok(())
    }

    /// A cancel that came between turns has nothing to abort, but still discards.
    fn is_due(&self) -> Result<bool> {
        let mut limits = (0, 0);
        self.line.send_if_modified(|orders| {
            (orders.cancel, limits) = (None, (orders.input_until, orders.discard_until));
            false
        });
        let mut inbox = self.inbox.lock();
        inbox.catch_up(limits.0)?;
        inbox.set_aside(limits.1)?;
        Ok(inbox.wakes())
    }

    async fn cancelled(&self) -> Result<TurnEnd> {
        let mut orders = self.orders.clone();
        let cause = orders.wait_for(|orders| orders.cancel.is_some()).await?.cancel.clone().unwrap_or_default();
        Ok(TurnEnd::Aborted { cause })
    }

    async fn run_turn(&self, view: &Context, number: u64) -> Result<TurnEnd> {
        // Taken first, so that a turn that fails at once has still used up what woke it.
        let mut input = self.inbox.lock().take_for_turn()?;
        let (inbox, orders) = (self.inbox.clone(), self.orders.clone());
        let claim = Callback::new(move |()| {
            let (input_until, is_cancelled) = {
                let orders = orders.borrow();
                (orders.input_until, orders.cancel.is_some())
            };
            // This stops even a loop that never has to wait, and leaves what has come for the next turn.
            ensure!(!is_cancelled, "the turn was cancelled");
            let mut inbox = inbox.lock();
            inbox.catch_up(input_until)?;
            inbox.take_for_step()
        });
        view.parallel(&TurnStarting { agent: self.agent.clone(), turn: number }).await?;
        input.extend(claim.call(())?);
        self.roster.agent_loop.run_turn(Turn { agent: self.agent.clone(), number, input, claim }).await
    }
}

/// For a task that is ended with its plugin.
impl Drop for Driver {
    fn drop(&mut self) {
        if self.is_in_turn {
            let _ = self.roster.sessions.end_turn(&self.agent.session, TurnEnd::Aborted { cause: DISPOSED.into() });
        }
        if self.is_listed {
            self.roster.table.lock().running.remove(&self.agent.session);
        }
    }
}
