//! A session's folder, and the format of its log.

use serde::de::IgnoredAny;
use std::borrow::Cow;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use tenon_harness::paths::create_private_folder;
use tenon_harness::prelude::*;
use tenon_harness::record::{Record, Title};
use tenon_harness::session::{Header, Summary};

pub const VERSION: u32 = 1;

pub fn now() -> u64 {
    milliseconds(SystemTime::now())
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

pub fn push_line(bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *bytes, value)?;
    bytes.push(b'\n');
    Ok(())
}

/// Where a record starts.
#[derive(Clone, Copy)]
pub struct Position {
    pub seq: u64,
    pub offset: u64,
}

/// Keeps other processes from writing.
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started has a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

#[derive(Clone)]
pub struct Folder {
    pub id: String,
    path: PathBuf,
}

impl Folder {
    pub fn new(root: &Path, id: &str) -> Result<Self> {
        let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        ensure!(is_id, "{id:?} is no session id");
        Ok(Self { id: id.into(), path: root.join(id) })
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("log.jsonl")
    }

    /// The log appears whole or not at all.
    pub fn create(&self, header: &Header, seed: &[Record]) -> Result<()> {
        let mut bytes = Vec::new();
        push_line(&mut bytes, header)?;
        seed.iter().try_for_each(|record| push_line(&mut bytes, record))?;
        create_private_folder(&self.path)?;
        let write = || {
            let partial = self.path.join("log.partial");
            let mut file = File::create_new(&partial)?;
            file.write_all(&bytes)?;
            file.sync_data()?;
            fs::rename(partial, self.log())?;
            #[cfg(unix)]
            self.path.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())?;
            io::Result::Ok(())
        };
        write().inspect_err(|_| drop(self.remove()))?;
        self.note_title(seed);
        Ok(())
    }

    pub fn remove(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.path)
    }

    pub fn lock(&self) -> Result<Lock> {
        let file =
            File::create(self.path.join("lock")).with_context(|| format!("cannot lock {}", self.path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("the session {} is in use by another process", self.id),
            locked => locked.with_context(|| format!("cannot lock {}", self.path.display())).map(|()| Lock(file)),
        }
    }

    /// Keeps a copy of the last title beside the log, so that a list need not read every log.
    pub fn note_title(&self, records: &[Record]) {
        if let Some(Title { title }) = records.iter().rev().find_map(|record| record.parse().ok()?)
            && let Err(error) = fs::write(self.path.join("title"), title)
        {
            warn!("the session {} will be listed without its title: {error}", self.id);
        }
    }

    pub fn summary(&self) -> Result<Summary> {
        Ok(Summary {
            header: self.header()?,
            title: fs::read_to_string(self.path.join("title")).ok(),
            updated_at: milliseconds(fs::metadata(self.log())?.modified()?),
            folder: self.path.clone(),
        })
    }

    pub fn header(&self) -> Result<Header> {
        self.open().map(|(header, _)| header)
    }

    fn open(&self) -> Result<(Header, BufReader<File>)> {
        let read = || {
            let (mut reader, mut line) = (BufReader::new(File::open(self.log())?), String::new());
            reader.read_line(&mut line)?;
            let header: Value = serde_json::from_str(&line).context("its first line is no header")?;
            let version = &header["version"];
            ensure!(*version == VERSION, "it has version {version} of the format, and this build reads {VERSION}");
            // A folder that was copied or renamed is a session of its new name.
            Ok((Header { id: self.id.clone(), ..serde_json::from_value(header)? }, reader))
        };
        read().with_context(|| format!("cannot read {}", self.log().display()))
    }

    /// Visits the wanted records from `start` on, each with its offset, and returns where the last whole line ends.
    /// Only an unfinished last line is passed over; other damage is an error.
    pub fn scan(
        &self,
        start: Option<Position>,
        wanted: impl Fn(u64, &str) -> bool,
        mut visit: impl FnMut(u64, Record) -> Result<()>,
    ) -> Result<u64> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(rename = "type", borrow)]
            kind: Cow<'a, str>,
            seq: u64,
            #[serde(rename = "data")]
            _data: IgnoredAny,
        }
        let (_, mut reader) = self.open()?;
        let mut offset = reader.seek(start.map_or(SeekFrom::Current(0), |start| SeekFrom::Start(start.offset)))?;
        let (mut seq, mut line) = (start.map_or(0, |start| start.seq), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let mut take = || {
                let envelope: Envelope<'_> = serde_json::from_slice(&line)?;
                ensure!(envelope.seq == seq, "expected record {seq}, found {}", envelope.seq);
                if wanted(seq, &envelope.kind) { visit(offset, serde_json::from_slice(&line)?) } else { Ok(()) }
            };
            take().with_context(|| format!("line {} of {} is damaged", seq + 2, self.log().display()))?;
            (seq, offset) = (seq + 1, offset + line.len() as u64);
            line.clear();
        }
        Ok(offset)
    }
}
