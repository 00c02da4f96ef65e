//! A conversation's queued input, as its log has it. Anyone adds; only the driver removes.

use std::collections::BTreeMap;
use tenon_harness::agent::Delivery;
use tenon_harness::prelude::*;
use tenon_harness::record::{InboxAdded, InboxRemoved, Logged};

pub struct Inbox {
    sessions: Sessions,
    session: String,
    /// The records before this one have been read.
    pub read_until: u64,
    has_read: bool,
    queued: BTreeMap<u64, InboxAdded>,
}

impl Inbox {
    /// A fork starts `from` the end of its seed, so that it does not take over what was queued for its source.
    pub fn new(sessions: Sessions, session: &str, from: u64) -> Self {
        Self { sessions, session: session.into(), read_until: from, has_read: false, queued: BTreeMap::new() }
    }

    pub fn catch_up(&mut self, until: u64) -> Result<()> {
        if until <= self.read_until {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_read, true) {
            let settled = self.sessions.last::<InboxRemoved>(&self.session)?.map_or(0, |removed| removed.settled);
            self.read_until = self.read_until.max(settled);
        }
        let types = [InboxAdded::TYPE, InboxRemoved::TYPE].map(String::from).into();
        for record in self.sessions.read(&self.session, self.read_until, Some(types))? {
            self.queued.extend(record.parse()?.map(|added| (record.seq, added)));
            if let Some(InboxRemoved { seqs, .. }) = record.parse()? {
                seqs.iter().for_each(|seq| drop(self.queued.remove(seq)));
            }
            self.read_until = record.seq + 1;
        }
        self.read_until = self.read_until.max(until);
        Ok(())
    }

    pub fn wakes(&self) -> bool {
        self.queued.values().any(|input| input.delivery != Delivery::Inject)
    }

    pub fn discard(&mut self, until: u64) -> Result<()> {
        self.take(|seq, _| seq < until).map(drop)
    }

    pub fn take_for_step(&mut self) -> Result<Vec<Message>> {
        self.take(|_, delivery| delivery != Delivery::Followup)
    }

    /// What a step takes, and the oldest prompt.
    pub fn take_for_turn(&mut self) -> Result<Vec<Message>> {
        let prompt = self.queued.iter().find(|(_, input)| input.delivery == Delivery::Followup).map(|(seq, _)| *seq);
        self.take(|seq, delivery| delivery != Delivery::Followup || Some(seq) == prompt)
    }

    fn take(&mut self, is_due: impl Fn(u64, Delivery) -> bool) -> Result<Vec<Message>> {
        let (due, left): (Vec<u64>, _) = self.queued.keys().partition(|seq| is_due(**seq, self.queued[seq].delivery));
        let removed = InboxRemoved { seqs: due, settled: left.first().copied().unwrap_or(self.read_until) };
        if !removed.seqs.is_empty() {
            self.sessions.log(&self.session, &removed)?;
        }
        Ok(removed.seqs.iter().filter_map(|seq| self.queued.remove(seq)).map(|input| input.message).collect())
    }
}
