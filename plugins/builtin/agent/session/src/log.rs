//! One conversation's log: its index, and its file while it is held.

use crate::file::{self, Folder, Lock, Stamp};
use crate::index::Index;
use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use tenon_harness::agent::{Delivery, TurnEnd};
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, InboxAdded, Logged, Record, TurnStarted, UserMessage};

pub struct Log {
    pub folder: Folder,
    pub index: Index,
    /// Appended, and not yet announced.
    pub outbox: VecDeque<Record>,
    pub is_announcing: bool,
    /// Whether it is to be deleted once it is let go of.
    pub is_doomed: bool,
    /// The file that the index was made from. While the log is held, nobody else changes it.
    indexed: Option<Stamp>,
    writer: Option<Writer>,
}

struct Writer {
    file: Arc<File>,
    holders: usize,
    is_synced: bool,
    /// Whether a write has failed since the last turn ended.
    has_failed: bool,
    /// Why nothing more is written. After a failed sync the system may have dropped what was written, and a second one
    /// would not say so.
    broken: Option<String>,
    _lock: Lock,
}

/// Some records, which can be read while the log goes on.
pub struct Selection {
    file: Arc<File>,
    spans: Vec<Range<u64>>,
}

impl Selection {
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        file::records_at(&self.file, &self.spans)
    }
}

impl Log {
    pub fn new(folder: Folder) -> Self {
        let (index, outbox, is_announcing, is_doomed) = Default::default();
        Self { folder, index, outbox, is_announcing, is_doomed, indexed: None, writer: None }
    }

    /// Spares a new copy of a log from being read.
    pub fn adopt(&mut self, index: Index) -> Result<()> {
        let stamp = self.folder.stamp()?;
        (self.index, self.indexed) = (index.moved(stamp.0), Some(stamp));
        Ok(())
    }

    pub fn is_held(&self) -> bool {
        self.writer.is_some()
    }

    /// Reads the file again if another process may have changed it.
    pub fn refresh(&mut self) -> Result<()> {
        if self.is_held() {
            return Ok(());
        }
        let stamp = self.folder.stamp()?;
        if self.indexed != Some(stamp) {
            let add = |index: &mut Index, record: &Record, length| {
                index.check(record).map(|change| index.apply(record, length, change))
            };
            self.index = self.folder.scan(Index::starting_at, add)?;
            self.indexed = Some(stamp);
        }
        Ok(())
    }

    pub fn select(&self, seqs: impl IntoIterator<Item = u64>) -> Result<Selection> {
        let file = match &self.writer {
            Some(writer) => writer.file.clone(),
            None => {
                let path = self.folder.log();
                File::open(&path).with_context(|| format!("cannot read {}", path.display()))?.into()
            }
        };
        Ok(Selection { file, spans: seqs.into_iter().map(|seq| self.index.span(seq)).collect() })
    }

    /// The first holder locks the log, and repairs what a crash has left.
    pub fn hold(&mut self) -> Result<()> {
        if let Some(writer) = &mut self.writer {
            writer.holders += 1;
            return Ok(());
        }
        let lock = self.folder.lock()?;
        // What seems to be an unfinished line is cut off, so it is looked at again under the lock.
        self.indexed.take_if(|stamp| stamp.0 != self.index.end());
        self.refresh()?;
        let path = self.folder.log();
        let file = File::options().read(true).append(true).open(&path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?.into();
        self.writer = Some(Writer { file, holders: 1, is_synced: false, has_failed: false, broken: None, _lock: lock });
        self.repair().inspect_err(|_| self.release())
    }

    pub fn release(&mut self) {
        let Some(writer) = &mut self.writer else { return };
        writer.holders -= 1;
        if writer.holders == 0 {
            self.indexed =
                self.folder.stamp().ok().filter(|stamp| stamp.0 == self.index.end() && writer.broken.is_none());
            self.writer = None;
        }
    }

    fn repair(&mut self) -> Result<()> {
        let drafts = [self.unshown_input()?, self.closing(TurnEnd::Interrupted)?].concat();
        self.drop_tail()?;
        self.commit(drafts)
    }

    /// Queues again what the open turn took from the inbox and could not put in the history. It wakes nobody, so that
    /// nothing runs by itself.
    fn unshown_input(&self) -> Result<Vec<Draft>> {
        let Some((claimed, since)) = &self.index.claimed else { return Ok(Vec::new()) };
        let messages = |seqs: &[u64]| -> Result<Vec<Value>> {
            self.select(seqs.iter().copied())?.records().map(|record| Ok(record?.data["message"].clone())).collect()
        };
        let added = self.index.of_kind(InboxAdded::TYPE, 0..*since);
        let claimed = Vec::from_iter(claimed.iter().copied().filter(|seq| added.binary_search(seq).is_ok()));
        let kept = [UserMessage::TYPE, InboxAdded::TYPE].map(|kind| self.index.of_kind(kind, *since..u64::MAX));
        let kept = messages(&kept.concat())?;
        let queue =
            |message| Draft::of(&InboxAdded { delivery: Delivery::Inject, message: serde_json::from_value(message)? });
        messages(&claimed)?.into_iter().filter(|message| !kept.contains(message)).map(queue).collect()
    }

    fn drop_tail(&self) -> Result<()> {
        if self.folder.stamp()?.0 > self.index.end() {
            // Windows does not let a handle that appends shorten its file.
            File::options().write(true).open(self.folder.log())?.set_len(self.index.end())?;
        }
        Ok(())
    }

    fn writer(&mut self) -> Result<&mut Writer> {
        let writer = self.writer.as_mut().context("the log is not held")?;
        writer.broken.clone().map_or(Ok(writer), |cause| Err(anyhow!(cause)))
    }

    /// A log that is about to go takes no input and starts no turn, since both would be lost with it.
    pub fn append(&mut self, drafts: Vec<Draft>) -> Result<u64> {
        let is_new_work = |draft: &Draft| [InboxAdded::TYPE, TurnStarted::TYPE].contains(&draft.kind.as_str());
        ensure!(!(self.is_doomed && drafts.iter().any(is_new_work)), "the session {} was deleted", self.folder.id);
        self.write(drafts)
    }

    fn write(&mut self, drafts: Vec<Draft>) -> Result<u64> {
        let replacements = drafts.iter().filter(|draft| draft.replaces.is_some());
        ensure!(replacements.count() <= 1, "append one replacement at a time");
        let (time, mut bytes, mut checked) = (file::now(), Vec::with_capacity(512), Vec::new());
        for (seq, Draft { kind, data, replaces }) in (self.index.next_seq()..).zip(drafts) {
            let (record, start) = (Record { kind, seq, time, data, replaces }, bytes.len());
            ensure!(depth(&record.data) <= MAX_DEPTH, "a `{}` may nest {MAX_DEPTH} levels at most", record.kind);
            let change = self.index.check(&record).with_context(|| format!("that is no valid `{}`", record.kind))?;
            file::push_line(&mut bytes, &record)?;
            checked.push((record, (bytes.len() - start) as u64, change));
        }
        let writer = self.writer()?;
        writer.is_synced &= bytes.is_empty();
        if let Err(error) = (&*writer.file).write_all(&bytes) {
            writer.has_failed = true;
            let cause = format!("cannot write {}: {error}", self.folder.log().display());
            self.writer()?.broken = self.drop_tail().is_err().then(|| cause.clone());
            bail!(cause);
        }
        for (record, length, change) in checked {
            self.folder.note(&record);
            self.index.apply(&record, length, change);
            self.outbox.push_back(record);
        }
        Ok(self.index.next_seq())
    }

    pub fn sync(&mut self) -> Result<u64> {
        let writer = self.writer()?;
        if !std::mem::replace(&mut writer.is_synced, true)
            && let Err(error) = writer.file.sync_data()
        {
            let cause = format!("cannot sync {}: {error}", self.folder.log().display());
            self.writer()?.broken = Some(cause.clone());
            bail!(cause);
        }
        Ok(self.index.next_seq())
    }

    pub fn end_turn(&mut self, end: TurnEnd) -> Result<()> {
        let unshown = if std::mem::take(&mut self.writer()?.has_failed) { self.unshown_input()? } else { Vec::new() };
        self.commit([unshown, self.closing(end)?].concat())
    }

    fn commit(&mut self, drafts: Vec<Draft>) -> Result<()> {
        if !drafts.is_empty() {
            self.write(drafts)?;
            self.sync()?;
            self.forget_unfinished();
        }
        Ok(())
    }
}

/// JSON readers refuse much more than this, so a deeper record could be written and never read.
const MAX_DEPTH: usize = 120;

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
