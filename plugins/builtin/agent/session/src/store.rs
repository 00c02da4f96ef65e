//! The logs that are held or were lately used. Each has its own lock, so a slow one holds up no other.

use crate::file::Folder;
use crate::index::Index;
use crate::log::Log;
use parking_lot::{Mutex, MutexGuard};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use tenon_harness::prelude::*;
use tenon_harness::session::{Appended, Deleted};
use tenon_sdk::mode::Emit;

/// How many idle logs keep their index, so that their next turn need not read them again.
const REMEMBERED: usize = 32;

type Shared = Arc<Mutex<Log>>;

pub struct Store {
    pub root: PathBuf,
    ctx: Context,
    logs: Mutex<HashMap<String, (Shared, Instant)>>,
}

/// Keeps a log open and locked.
pub struct Hold {
    store: Arc<Store>,
    log: Shared,
}

impl Store {
    pub fn new(ctx: Context, root: PathBuf) -> Self {
        Self { root, ctx, logs: Mutex::default() }
    }

    pub fn folder(&self, session: &str) -> Result<Folder> {
        let folder = Folder::new(&self.root, session)?;
        ensure!(folder.log().exists(), "there is no session {session} in {}", self.root.display());
        Ok(folder)
    }

    /// What is announced has happened, so a listener's failure is not the caller's.
    pub fn announce<E: Event<Mode = Emit>>(&self, event: &E) {
        if self.ctx.has_listeners::<E>().unwrap_or(true)
            && let Err(error) = self.ctx.emit(event)
        {
            warn!("{error:#}");
        }
    }

    fn log(&self, session: &str) -> Result<Shared> {
        let mut logs = self.logs.lock();
        if let Some((log, used)) = logs.get_mut(session) {
            *used = Instant::now();
            return Ok(log.clone());
        }
        let log = Arc::new(Mutex::new(Log::new(self.folder(session)?)));
        let idle = logs.iter().filter(|(_, (log, _))| Arc::strong_count(log) == 1);
        let mut idle = Vec::from_iter(idle.map(|(session, (_, used))| (*used, session.clone())));
        idle.sort();
        idle.iter().rev().skip(REMEMBERED).for_each(|(_, session)| drop(logs.remove(session)));
        logs.insert(session.into(), (log.clone(), Instant::now()));
        Ok(log)
    }

    pub fn hold(self: &Arc<Self>, session: &str) -> Result<Hold> {
        let log = self.log(session)?;
        log.lock().hold()?;
        Ok(Hold { store: self.clone(), log })
    }

    pub fn view<T>(&self, session: &str, look: impl FnOnce(&Log) -> Result<T>) -> Result<T> {
        let log = self.log(session)?;
        let mut log = log.lock();
        log.refresh()?;
        look(&log)
    }

    /// Gives a log that nobody knows of yet the index of the one that it is a whole copy of.
    pub fn adopt(&self, session: &str, index: Index) -> Result<()> {
        self.log(session)?.lock().adopt(index)
    }

    /// A log that is held goes when it is let go of.
    pub fn delete(&self, session: &str, even_in_a_turn: bool) -> Result<()> {
        let log = self.log(session)?;
        let mut log = log.lock();
        if log.is_held() {
            let is_in_turn = log.index.open_turn(log.index.next_seq()).is_some();
            ensure!(even_in_a_turn || !is_in_turn, "the session {session} is in use; cancel its turn first");
            log.is_doomed = true;
            return Ok(());
        }
        // If this fails, the conversation stays and can be used.
        log.is_doomed = false;
        let lock = log.folder.lock()?;
        log.folder.remove().with_context(|| format!("cannot delete the session {session}"))?;
        self.logs.lock().remove(session);
        drop((lock, log));
        self.announce(&Deleted(session.into()));
        Ok(())
    }
}

impl Hold {
    /// One caller at a time then empties the outbox, unlocked, so that records come in order and listeners can append.
    pub fn write<T>(&self, change: impl FnOnce(&mut Log) -> T) -> T {
        let mut log = self.log.lock();
        let outcome = change(&mut log);
        if !std::mem::replace(&mut log.is_announcing, true) {
            while let Some(record) = log.outbox.pop_front() {
                let appended = Appended { session: log.folder.id.clone(), record };
                MutexGuard::unlocked(&mut log, || self.store.announce(&appended));
            }
            log.is_announcing = false;
        }
        outcome
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut log = self.log.lock();
        log.release();
        if !log.is_held() && log.is_doomed {
            let session = log.folder.id.clone();
            drop(log);
            self.store.delete(&session, true).unwrap_or_else(|error| warn!("{error:#}"));
        }
    }
}
