//! Stdin and stdout, set aside so that nothing else in the process, or started by it, can read or write them.

use anyhow::{Context, Result, anyhow, ensure};
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Arc, OnceLock};
use tenon_harness::stdio::StdioService;
#[cfg(unix)]
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};

const MAX_LINE_MIB: usize = 16;
const CHUNK: usize = 16 << 10;

/// The original input and output. It takes them at its first call.
pub fn reserve() -> Result<&'static [Arc<File>; 2]> {
    static STREAMS: OnceLock<io::Result<[Arc<File>; 2]>> = OnceLock::new();
    let streams = STREAMS.get_or_init(|| Ok(take()?.map(Arc::new)));
    streams.as_ref().map_err(|error| anyhow!("cannot take over stdin and stdout: {error}"))
}

#[cfg(unix)]
fn take() -> io::Result<[File; 2]> {
    use std::os::fd::AsFd;
    let streams = [io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?];
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(streams.map(File::from))
}

/// This redirects Rust's standard library and child processes. A C runtime has its own copies of the handles.
#[cfg(windows)]
#[allow(unsafe_code)]
fn take() -> io::Result<[File; 2]> {
    use std::os::windows::io::{AsHandle, AsRawHandle, IntoRawHandle, RawHandle};
    unsafe extern "system" {
        fn SetStdHandle(which: i32, handle: RawHandle) -> i32;
    }
    let streams = [io::stdin().as_handle().try_clone_to_owned()?, io::stdout().as_handle().try_clone_to_owned()?];
    for (which, handle) in [(-10, File::open("NUL")?.into_raw_handle()), (-11, io::stderr().as_raw_handle())] {
        // SAFETY: neither handle is ever closed.
        if unsafe { SetStdHandle(which, handle) } == 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(streams.map(File::from))
}

/// A pipe or socket is polled, which spares each message two changes of thread. One that is stderr too has to go on blocking.
#[cfg(unix)]
fn pollable(file: &File) -> io::Result<Option<File>> {
    use std::os::unix::fs::FileTypeExt;
    let identity = |status: rustix::fs::Stat| (status.st_dev, status.st_ino);
    if rustix::fs::fstat(io::stderr()).map(identity) == rustix::fs::fstat(file).map(identity) {
        return Ok(None);
    }
    let kind = file.metadata()?.file_type();
    let unblock = || rustix::io::ioctl_fionbio(file, true).map_err(io::Error::from).and_then(|()| file.try_clone());
    (kind.is_fifo() || kind.is_socket()).then(unblock).transpose()
}

enum Reader {
    #[cfg(unix)]
    Polled(pipe::Receiver),
    /// With the read that is under way.
    Blocking(Arc<File>, Option<JoinHandle<io::Result<Vec<u8>>>>),
}

impl Reader {
    fn open() -> Result<Self> {
        let [file, _] = reserve()?;
        #[cfg(unix)]
        if let Some(file) = pollable(file)? {
            return Ok(Self::Polled(pipe::Receiver::from_file_unchecked(file)?));
        }
        Ok(Self::Blocking(file.clone(), None))
    }

    /// Appends to `bytes`, and says how much.
    async fn read(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        bytes.reserve(CHUNK);
        match self {
            #[cfg(unix)]
            Self::Polled(pipe) => tokio::io::AsyncReadExt::read_buf(pipe, bytes).await,
            Self::Blocking(file, reading) => {
                let file = file.clone();
                let read = move || {
                    let mut chunk = vec![0; CHUNK];
                    (&*file).read(&mut chunk).map(|count| chunk[..count].to_vec())
                };
                let chunk = reading.get_or_insert_with(|| spawn_blocking(read)).await;
                *reading = None;
                Write::write(bytes, &chunk??)
            }
        }
    }
}

enum Writer {
    #[cfg(unix)]
    Polled(pipe::Sender),
    Blocking(Arc<File>),
}

impl Writer {
    fn open() -> Result<Self> {
        let [_, file] = reserve()?;
        #[cfg(unix)]
        if let Some(file) = pollable(file)? {
            return Ok(Self::Polled(pipe::Sender::from_file_unchecked(file)?));
        }
        Ok(Self::Blocking(file.clone()))
    }

    async fn write(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        match self {
            #[cfg(unix)]
            Self::Polled(pipe) => tokio::io::AsyncWriteExt::write_all(pipe, &bytes).await,
            Self::Blocking(file) => {
                let file = file.clone();
                spawn_blocking(move || (&*file).write_all(&bytes)).await?
            }
        }
    }
}

/// A call that is cancelled, as by a swap of its caller, loses no input and cuts no line.
#[derive(Default)]
pub struct Streams {
    input: Mutex<Input>,
    output: Arc<Mutex<Option<Writer>>>,
}

#[derive(Default)]
struct Input {
    stream: Option<Reader>,
    unread: Vec<u8>,
    /// How much of that has no line end.
    searched: usize,
    is_too_long: bool,
}

fn opened<T>(slot: &mut Option<T>, open: fn() -> Result<T>) -> Result<&mut T> {
    match slot {
        Some(stream) => Ok(stream),
        None => Ok(slot.insert(open()?)),
    }
}

impl StdioService for Streams {
    async fn read_line(&self) -> Result<Option<String>> {
        let Input { stream, unread, searched, is_too_long } = &mut *self.input.lock().await;
        let end = loop {
            if let Some(at) = memchr::memchr(b'\n', &unread[*searched..]) {
                break *searched + at;
            }
            if unread.len() > MAX_LINE_MIB << 20 {
                (*unread, *is_too_long) = (Vec::new(), true);
            }
            *searched = unread.len();
            let count = async { anyhow::Ok(opened(stream, Reader::open)?.read(unread).await?) }.await;
            match count.inspect_err(|error| tracing::error!("cannot read stdin: {error:#}")).unwrap_or_default() {
                1.. => {}
                _ if unread.is_empty() && !*is_too_long => return Ok(None),
                _ => unread.push(b'\n'),
            }
        };
        let mut line = unread[..end].to_vec();
        unread.drain(..=end);
        *searched = 0;
        ensure!(!std::mem::take(is_too_long) && end <= MAX_LINE_MIB << 20, "a line may be {MAX_LINE_MIB} MiB at most");
        line.pop_if(|last| *last == b'\r');
        String::from_utf8(line).map(Some).context("the line is not UTF-8")
    }

    async fn write_line(&self, line: String) -> Result<()> {
        let output = self.output.clone();
        let mut writing = Box::pin(async move {
            let mut writer = output.lock().await;
            opened(&mut writer, Writer::open)?.write((line + "\n").into()).await.context("cannot write to stdout")
        });
        match tenon_sdk::futures_lite::future::poll_once(&mut writing).await {
            Some(written) => written,
            None => tokio::spawn(writing).await?,
        }
    }
}
