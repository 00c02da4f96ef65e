//! A conversation's queued input, as its log has it. Anyone adds; only the holder of the inbox's lock removes.

use std::collections::BTreeMap;
use tenon_harness::agent::{Delivery, TurnEnd};
use tenon_harness::prelude::*;
use tenon_harness::record::{
    InboxAdded, InboxHeld, InboxRemoved, InboxWithdrawn, Logged, Record, TurnEnded, TurnStarted,
};

/// The cause of a turn's end when this plugin was stopped under it.
pub const DISPOSED: &str = "disposed";

pub struct Inbox {
    sessions: Sessions,
    session: String,
    /// A fork's own records start here. It does not take over what was queued for its source.
    seed_length: u64,
    /// The records before this one have been read.
    pub read_until: u64,
    has_read: bool,
    /// The last `turn/start` that was read.
    turn_start: u64,
    queued: BTreeMap<u64, Queued>,
}

struct Queued {
    delivery: Delivery,
    message: Message,
    /// It was sent while a turn ran, and was still queued at the end of that.
    has_waited: bool,
    /// The user sent it to follow work that was then cut off, so it may no longer be what they want.
    is_stranded: bool,
}

impl Inbox {
    pub fn new(sessions: Sessions, session: &str, seed_length: u64) -> Self {
        Self {
            sessions,
            session: session.into(),
            seed_length,
            read_until: seed_length,
            has_read: false,
            turn_start: 0,
            queued: BTreeMap::new(),
        }
    }

    pub fn catch_up(&mut self, until: u64) -> Result<()> {
        if until <= self.read_until {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_read, true) {
            let settled = self.sessions.last::<InboxRemoved>(&self.session)?.map_or(0, |removed| removed.settled);
            self.read_until = self.read_until.max(settled);
        }
        let types = [InboxAdded::TYPE, InboxRemoved::TYPE, InboxWithdrawn::TYPE, TurnStarted::TYPE, TurnEnded::TYPE];
        for record in self.read(self.read_until, &types)? {
            self.follow(&record)?;
            self.read_until = record.seq + 1;
        }
        self.read_until = self.read_until.max(until);
        Ok(())
    }

    fn read(&self, from: u64, types: &[&str]) -> Result<Vec<Record>> {
        self.sessions.read(&self.session, from, Some(types.iter().map(|kind| kind.to_string()).collect()))
    }

    fn follow(&mut self, record: &Record) -> Result<()> {
        if let Some(InboxAdded { delivery, message }) = record.parse()? {
            self.queued.insert(record.seq, Queued { delivery, message, has_waited: false, is_stranded: false });
        } else if let Some(InboxRemoved { seqs, .. }) = record.parse()? {
            seqs.iter().for_each(|seq| drop(self.queued.remove(seq)));
        } else if let Some(InboxWithdrawn { seq }) = record.parse()? {
            self.queued.remove(&seq);
        } else if record.kind == TurnStarted::TYPE {
            self.turn_start = record.seq;
        } else if let Ok(Some(TurnEnded { end, .. })) = record.parse() {
            let was_cut_off = end == TurnEnd::Interrupted || end == TurnEnd::Aborted { cause: DISPOSED.into() };
            for (seq, input) in &mut self.queued {
                input.has_waited |= *seq >= self.turn_start;
                let is_users_prompt = input.message.is_from_user() && input.delivery != Delivery::Inject;
                input.is_stranded |= was_cut_off && input.has_waited && is_users_prompt;
            }
        }
        Ok(())
    }

    pub fn wakes(&self) -> bool {
        self.queued.values().any(|input| input.delivery != Delivery::Inject)
    }

    /// Removes what is stranded, and all from before the record `until`. What the user wrote is logged as held.
    pub fn set_aside(&mut self, until: u64) -> Result<()> {
        let is_unwanted = |seq: u64, input: &Queued| seq < until || input.is_stranded;
        let held = self.queued.iter().filter(|(seq, input)| is_unwanted(**seq, input) && input.message.is_from_user());
        let seqs = Vec::from_iter(held.map(|(seq, _)| *seq));
        if !seqs.is_empty() {
            self.sessions.log(&self.session, &InboxHeld { seqs })?;
        }
        self.take(is_unwanted).map(drop)
    }

    /// It asks the log, since a driver counts on being the only one to move `read_until`.
    pub fn withdraw(&mut self, seq: u64) -> Result<()> {
        let records = self.read(seq, &[InboxAdded::TYPE, InboxHeld::TYPE, InboxRemoved::TYPE, InboxWithdrawn::TYPE])?;
        let is_input = records.first().is_some_and(|first| first.seq == seq && first.kind == InboxAdded::TYPE);
        ensure!(is_input && seq >= self.seed_length, "record {seq} is no input of this conversation");
        let mut is_held = false;
        for record in &records {
            if let Some(InboxHeld { seqs }) = record.parse()? {
                is_held |= seqs.contains(&seq);
            } else if let Some(InboxRemoved { seqs, .. }) = record.parse()? {
                ensure!(is_held || !seqs.contains(&seq), "the agent has already taken that message");
            } else if let Some(withdrawn) = record.parse::<InboxWithdrawn>()? {
                ensure!(withdrawn.seq != seq, "that message was already withdrawn");
            }
        }
        self.sessions.log(&self.session, &InboxWithdrawn { seq })?;
        self.queued.remove(&seq);
        Ok(())
    }

    pub fn take_for_step(&mut self) -> Result<Vec<Message>> {
        self.take(|_, input| input.delivery != Delivery::Followup)
    }

    /// What a step takes, and the oldest prompt.
    pub fn take_for_turn(&mut self) -> Result<Vec<Message>> {
        let prompt = self.queued.iter().find(|(_, input)| input.delivery == Delivery::Followup).map(|(seq, _)| *seq);
        self.take(|seq, input| input.delivery != Delivery::Followup || Some(seq) == prompt)
    }

    fn take(&mut self, is_due: impl Fn(u64, &Queued) -> bool) -> Result<Vec<Message>> {
        let (due, left): (Vec<u64>, _) = self.queued.keys().partition(|seq| is_due(**seq, &self.queued[seq]));
        let removed = InboxRemoved { seqs: due, settled: left.first().copied().unwrap_or(self.read_until) };
        if !removed.seqs.is_empty() {
            self.sessions.log(&self.session, &removed)?;
        }
        Ok(removed.seqs.iter().filter_map(|seq| self.queued.remove(seq)).map(|input| input.message).collect())
    }
}
