//! A log that is open for writing.

use crate::file::{self, Folder, Lock};
use crate::view::View;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use tenon_harness::agent::TurnEnd;
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, Record};

pub struct Writer {
    pub view: View,
    /// Appended, and not yet announced.
    pub outbox: VecDeque<Record>,
    pub is_announcing: bool,
    pub lock: Option<Lock>,
    folder: Folder,
    file: File,
    end: u64,
    is_synced: bool,
    /// After a failed sync the system may have dropped what was written, and a second one would not say so.
    is_broken: bool,
}

impl Writer {
    /// Locks the log, and repairs what a crash has left.
    pub fn open(folder: Folder) -> Result<Self> {
        let lock = Some(folder.lock()?);
        let (view, end) = View::load(&folder)?;
        let file = File::options().write(true).open(folder.log());
        let file = file.with_context(|| format!("cannot write {}", folder.log().display()))?;
        let (outbox, is_announcing) = Default::default();
        let mut writer =
            Self { view, outbox, is_announcing, lock, folder, file, end, is_synced: false, is_broken: false };
        writer.drop_tail()?;
        writer.end_turn(TurnEnd::Interrupted)?;
        Ok(writer)
    }

    fn drop_tail(&mut self) -> Result<()> {
        if self.file.metadata()?.len() > self.end {
            self.file.set_len(self.end)?;
        }
        self.file.seek(SeekFrom::Start(self.end))?;
        Ok(())
    }

    fn expect_sound(&self) -> Result<()> {
        ensure!(!self.is_broken, "an earlier write to {} failed", self.folder.log().display());
        Ok(())
    }

    pub fn append(&mut self, drafts: Vec<Draft>) -> Result<u64> {
        self.expect_sound()?;
        let (time, mut bytes, mut records, mut changes) = (file::now(), Vec::new(), Vec::new(), Vec::new());
        for (seq, Draft { kind, data, replaces }) in (self.view.next_seq()..).zip(drafts) {
            let record = Record { kind, seq, time, data, replaces };
            ensure!(replaces.is_none() || !records.iter().any(is_replacement), "append one replacement at a time");
            ensure!(depth(&record.data) <= MAX_DEPTH, "a `{}` may nest {MAX_DEPTH} levels at most", record.kind);
            let change = self.view.check(&record).with_context(|| format!("that is no valid `{}`", record.kind))?;
            changes.push((self.end + bytes.len() as u64, change));
            file::push_line(&mut bytes, &record)?;
            records.push(record);
        }
        if let Err(error) = self.file.write_all(&bytes) {
            self.is_broken = self.drop_tail().is_err();
            bail!("cannot write {}: {error}", self.folder.log().display());
        }
        self.end += bytes.len() as u64;
        self.is_synced &= bytes.is_empty();
        self.folder.note_title(&records);
        for (record, (offset, change)) in records.into_iter().zip(changes) {
            self.outbox.push_back(record.clone());
            self.view.apply(offset, record, change);
        }
        Ok(self.view.next_seq())
    }

    pub fn sync(&mut self) -> Result<u64> {
        self.expect_sound()?;
        if !self.is_synced {
            let synced = self.file.sync_data().inspect_err(|_| self.is_broken = true);
            synced.with_context(|| format!("cannot sync {}", self.folder.log().display()))?;
            self.is_synced = true;
        }
        Ok(self.view.next_seq())
    }

    pub fn end_turn(&mut self, end: TurnEnd) -> Result<()> {
        let closing = self.view.closing(end)?;
        if !closing.is_empty() {
            self.append(closing)?;
            self.sync()?;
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

fn is_replacement(record: &Record) -> bool {
    record.replaces.is_some()
}
