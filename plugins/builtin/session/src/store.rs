//! Which logs are held, and by how many.

use crate::file::{Folder, Position};
use crate::view::View;
use crate::writer::Writer;
use parking_lot::{Mutex, MutexGuard};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use tenon_harness::prelude::*;
use tenon_harness::record::Record;
use tenon_harness::session::Appended;
use tenon_sdk::mode::Emit;

pub struct Store {
    pub root: PathBuf,
    ctx: Context,
    held: Mutex<HashMap<String, Held>>,
}

struct Held {
    writer: Arc<Mutex<Writer>>,
    holders: usize,
}

/// Keeps a log open and locked.
pub struct Hold {
    store: Arc<Store>,
    session: String,
    writer: Arc<Mutex<Writer>>,
}

impl Store {
    pub fn new(ctx: Context, root: PathBuf) -> Self {
        Self { root, ctx, held: Mutex::default() }
    }

    pub fn folder(&self, session: &str) -> Result<Folder> {
        let folder = Folder::new(&self.root, session)?;
        ensure!(folder.log().exists(), "there is no session {session} in {}", self.root.display());
        Ok(folder)
    }

    /// What is announced has happened, so a listener's failure is not the caller's.
    pub fn announce<E: Event<Mode = Emit>>(&self, event: &E) {
        if let Err(error) = self.ctx.emit(event) {
            warn!("{error:#}");
        }
    }

    pub fn hold(self: &Arc<Self>, session: &str) -> Result<Hold> {
        let mut all = self.held.lock();
        let is_new = !all.contains_key(session);
        if is_new {
            let writer = Arc::new(Mutex::new(Writer::open(self.folder(session)?)?));
            all.insert(session.into(), Held { writer, holders: 0 });
        }
        let held = all.get_mut(session).context("the log was not opened")?;
        held.holders += 1;
        let hold = Hold { store: self.clone(), session: session.into(), writer: held.writer.clone() };
        drop(all);
        if is_new {
            hold.announce_records(hold.writer.lock());
        }
        Ok(hold)
    }

    fn writer(&self, session: &str) -> Option<Arc<Mutex<Writer>>> {
        self.held.lock().get(session).map(|held| held.writer.clone())
    }

    pub fn view<T>(&self, session: &str, look: impl FnOnce(&View) -> T) -> Result<T> {
        match self.writer(session) {
            Some(writer) => Ok(look(&writer.lock().view)),
            None => Ok(look(&View::load(&self.folder(session)?)?.0)),
        }
    }

    pub fn read(&self, session: &str, from: u64, wanted: impl Fn(&str) -> bool) -> Result<Vec<Record>> {
        let (mut start, mut until, mut records) = (None, u64::MAX, Vec::new());
        if let Some(writer) = self.writer(session) {
            let view = &writer.lock().view;
            let Some(&offset) = view.offsets.get(from as usize) else { return Ok(records) };
            // A later record may be part of a write that is about to be taken back.
            (start, until) = (Some(Position { seq: from, offset }), view.next_seq());
        }
        let keep = |_, record| {
            records.push(record);
            Ok(())
        };
        self.folder(session)?.scan(start, |seq, kind| (from..until).contains(&seq) && wanted(kind), keep)?;
        Ok(records)
    }

    pub fn delete(&self, session: &str) -> Result<()> {
        let (held, folder) = (self.held.lock(), self.folder(session)?);
        ensure!(!held.contains_key(session), "the session {session} is in use; cancel its turn first");
        let _lock = folder.lock()?;
        folder.remove().with_context(|| format!("cannot delete the session {session}"))
    }
}

impl Hold {
    pub fn write<T>(&self, change: impl FnOnce(&mut Writer) -> T) -> T {
        let mut writer = self.writer.lock();
        let outcome = change(&mut writer);
        self.announce_records(writer);
        outcome
    }

    /// One caller at a time empties the outbox, unlocked, so that records come in order and listeners can append.
    fn announce_records(&self, mut writer: MutexGuard<'_, Writer>) {
        if std::mem::replace(&mut writer.is_announcing, true) {
            return;
        }
        while let Some(record) = writer.outbox.pop_front() {
            let appended = Appended { session: self.session.clone(), record };
            MutexGuard::unlocked(&mut writer, || self.store.announce(&appended));
        }
        writer.is_announcing = false;
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut all = self.store.held.lock();
        let Some(held) = all.get_mut(&self.session) else { return };
        held.holders -= 1;
        if held.holders == 0 {
            // A reader may keep the writer for a moment longer, and the next holder must find the lock free.
            self.writer.lock().lock = None;
            all.remove(&self.session);
        }
    }
}
