//! A session's folder, and the format of its log.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tenon_harness::paths::create_private_folder;
use tenon_harness::prelude::*;
use tenon_harness::record::{InboxAdded, Record, Title};
use tenon_harness::session::{Header, Summary};

pub const VERSION: u32 = 1;
const PARTIAL: &str = "log.partial";
const PROMPT_CHARACTERS: usize = 200;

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

/// A log's length and the time of its last change.
pub type Stamp = (u64, SystemTime);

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

    /// Those in `root`, which need not exist.
    pub fn all(root: &Path) -> Result<Vec<Self>> {
        let entries = match fs::read_dir(root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot list {}", root.display()))?,
        };
        Ok(entries.flatten().filter_map(|entry| Self::new(root, entry.file_name().to_str()?).ok()).collect())
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("log.jsonl")
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn stamp(&self) -> Result<Stamp> {
        let found = fs::metadata(self.log()).and_then(|found| Ok((found.len(), found.modified()?)));
        found.with_context(|| format!("cannot read {}", self.log().display()))
    }

    /// The log appears whole or not at all. `seed` gives the lines of its first records.
    pub fn create(&self, header: &Header, mut seed: impl Read) -> Result<()> {
        let mut line = Vec::new();
        push_line(&mut line, header)?;
        create_private_folder(&self.path)?;
        let mut write = || {
            let partial = self.path.join(PARTIAL);
            let mut file = File::create_new(&partial)?;
            file.write_all(&line)?;
            io::copy(&mut seed, &mut file)?;
            file.sync_data()?;
            fs::rename(partial, self.log())?;
            #[cfg(unix)]
            self.path.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())?;
            io::Result::Ok(())
        };
        Ok(write().inspect_err(|_| drop(self.remove()))?)
    }

    /// Clears away what a crash during `create` has left, once nobody can still be writing it.
    pub fn sweep(&self) {
        let age = fs::metadata(&self.path).ok().and_then(|folder| folder.modified().ok()?.elapsed().ok());
        if age > Some(Duration::from_secs(3600)) {
            let _ = (fs::remove_file(self.path.join(PARTIAL)), fs::remove_dir(&self.path));
        }
    }

    /// The log goes after the folders, so that a failure leaves a conversation that can be deleted again.
    pub fn remove(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        make_writable(&self.path);
        for folder in folders_in(&self.path) {
            fs::remove_dir_all(folder)?;
        }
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

    /// Keeps the last title and the start of the first prompt beside the log, so that a list need not read every log.
    pub fn note(&self, record: &Record) {
        let write = || {
            if let Some(Title { title }) = record.parse()? {
                fs::write(self.path.join("title"), title)?;
            } else if let Some(InboxAdded { message, .. }) = record.parse()?
                && message.is_from_user()
                && !self.path.join("prompt").exists()
            {
                let start = String::from_iter(message.text().trim().chars().take(PROMPT_CHARACTERS));
                fs::write(self.path.join("prompt"), start)?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = write() {
            warn!("the session {} will be listed without its title: {error:#}", self.id);
        }
    }

    pub fn summary(&self) -> Result<Summary> {
        let noted = |name| fs::read_to_string(self.path.join(name)).ok().filter(|text| !text.is_empty());
        Ok(Summary {
            header: self.header()?,
            title: noted("title"),
            prompt: noted("prompt"),
            updated_at: milliseconds(self.stamp()?.1),
            folder: self.path.clone(),
        })
    }

    pub fn header(&self) -> Result<Header> {
        self.open(512).map(|(header, ..)| header)
    }

    /// The header, its length, and the rest of the log.
    fn open(&self, buffer: usize) -> Result<(Header, u64, BufReader<File>)> {
        let read = || {
            let (mut reader, mut line) = (BufReader::with_capacity(buffer, File::open(self.log())?), String::new());
            reader.read_line(&mut line)?;
            let header: Value =
                serde_json::from_str(line.trim_start_matches('\u{feff}')).context("its first line is no header")?;
            let version = &header["version"];
            ensure!(*version == VERSION, "it has version {version} of the format, and this build reads {VERSION}");
            ensure!(line.ends_with('\n'), "its first line is unfinished");
            // A folder that was copied or renamed is a session of its new name.
            Ok((Header { id: self.id.clone(), ..serde_json::from_value(header)? }, line.len() as u64, reader))
        };
        read().with_context(|| format!("cannot read {}", self.log().display()))
    }

    /// Folds each record, with the length of its line, into what `start` makes of the header's length.
    /// Only an unfinished last line is passed over; other damage is an error.
    pub fn scan<T>(&self, start: fn(u64) -> T, add: fn(&mut T, &Record, u64) -> Result<()>) -> Result<T> {
        let (_, length, mut reader) = self.open(32 << 10)?;
        let (mut all, mut seq, mut line) = (start(length), 0, Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let mut take = || {
                let record: Record = serde_json::from_slice(&line)?;
                ensure!(record.seq == seq, "expected record {seq}, found {}", record.seq);
                add(&mut all, &record, line.len() as u64)
            };
            take().with_context(|| format!("line {} of {} is damaged", seq + 2, self.log().display()))?;
            seq += 1;
            line.clear();
        }
        Ok(all)
    }
}

/// Without links to folders.
fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

/// Confined commands leave read-only folders behind, as Go does in its cache. A job that still runs may put a link in
/// a folder's place, so each is reached from its parent's descriptor, and changed only if it is the one that was listed.
#[cfg(target_os = "linux")]
fn make_writable(root: &Path) {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};

    /// Opens a place and not what is there, which needs no permission and has no effect.
    const O_PATH: i32 = 0o10_000_000;
    let enter = |path: &Path, listed: fs::Metadata| {
        let folder = listed.is_dir().then(|| File::options().read(true).custom_flags(O_PATH).open(path))?.ok()?;
        folder.metadata().ok().filter(|opened| (opened.dev(), opened.ino()) == (listed.dev(), listed.ino()))?;
        let pinned = format!("/proc/self/fd/{}", folder.as_raw_fd());
        let _ = fs::set_permissions(&pinned, PermissionsExt::from_mode(0o700));
        Some((fs::read_dir(pinned).ok()?, folder))
    };
    let mut open = Vec::from_iter(root.metadata().ok().and_then(|found| enter(root, found)));
    while let Some((entries, _)) = open.last_mut() {
        match entries.next() {
            Some(Ok(entry)) => open.extend(entry.metadata().ok().and_then(|listed| enter(&entry.path(), listed))),
            _ => drop(open.pop()),
        }
    }
}

/// The records whose lines are at `spans`. Neighbours are fetched together.
pub fn records_at<'a>(file: &'a File, spans: &'a [Range<u64>]) -> impl Iterator<Item = Result<Record>> + 'a {
    const WINDOW: u64 = 16 << 10;
    let (mut window, mut start, end) = (Vec::new(), 0, spans.last().map_or(0, |last| last.end));
    spans.iter().map(move |span| {
        if span.start < start || span.end > start + window.len() as u64 {
            start = span.start;
            window.resize((span.end.max(end.min(start + WINDOW)) - start) as usize, 0);
            read_exact_at(file, &mut window, start).context("cannot read the log")?;
        }
        let line = &window[(span.start - start) as usize..(span.end - start) as usize];
        serde_json::from_slice(line).context("the log was changed while it was in use")
    })
}

#[cfg(unix)]
fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset)
}

#[cfg(windows)]
fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    let length = std::os::windows::fs::FileExt::seek_read(file, bytes, offset)?;
    if length == bytes.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
