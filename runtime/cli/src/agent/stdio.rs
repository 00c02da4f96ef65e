//! Stdin and stdout, set aside so that nothing else in the process, or started by it, can read or write them.

use anyhow::{Context, Result, anyhow, ensure};
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Arc, OnceLock};
use tenon_harness::stdio::StdioService;
#[cfg(unix)]
use tokio::net::unix::pipe;
use tokio::sync::Mutex;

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

/// A pipe or socket is polled, which spares each message two changes of thread.
#[cfg(unix)]
fn pollable(file: &File) -> io::Result<Option<File>> {
    use std::os::unix::fs::FileTypeExt;
    let kind = file.metadata()?.file_type();
    let unblock = || rustix::io::ioctl_fionbio(file, true).map_err(io::Error::from).and_then(|()| file.try_clone());
    (kind.is_fifo() || kind.is_socket()).then(unblock).transpose()
}

enum Reader {
    #[cfg(unix)]
    Polled(pipe::Receiver),
    Blocking(Arc<File>),
}

impl Reader {
    fn open() -> Result<Self> {
        let [file, _] = reserve()?;
        #[cfg(unix)]
        if let Some(file) = pollable(file)? {
            return Ok(Self::Polled(pipe::Receiver::from_file_unchecked(file)?));
        }
        Ok(Self::Blocking(file.clone()))
    }

    /// Appends to `bytes`, and says how much.
    async fn read(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        bytes.reserve(CHUNK);
        match self {
            #[cfg(unix)]
            Self::Polled(pipe) => tokio::io::AsyncReadExt::read_buf(pipe, bytes).await,
            Self::Blocking(file) => {
                let mut chunk = vec![0; CHUNK];
                let (count, chunk) = on_thread(file, move |mut file| Ok((file.read(&mut chunk)?, chunk))).await?;
                bytes.extend(&chunk[..count]);
                Ok(count)
            }
        }
    }
}

enum Writer {
    /// With what a cancelled write has left, so that no line is cut.
    #[cfg(unix)]
    Polled(pipe::Sender, std::collections::VecDeque<u8>),
    Blocking(Arc<File>),
}

impl Writer {
    fn open() -> Result<Self> {
        let [_, file] = reserve()?;
        #[cfg(unix)]
        if let Some(file) = pollable(file)? {
            return Ok(Self::Polled(pipe::Sender::from_file_unchecked(file)?, [].into()));
        }
        Ok(Self::Blocking(file.clone()))
    }

    async fn write(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        match self {
            #[cfg(unix)]
            Self::Polled(pipe, unsent) => {
                *unsent = if unsent.is_empty() { bytes.into() } else { unsent.drain(..).chain(bytes).collect() };
                tokio::io::AsyncWriteExt::write_all_buf(pipe, unsent).await
            }
            Self::Blocking(file) => on_thread(file, move |mut file| file.write_all(&bytes)).await,
        }
    }
}

async fn on_thread<T: Send + 'static>(
    file: &Arc<File>,
    work: impl FnOnce(&File) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let file = file.clone();
    tokio::task::spawn_blocking(move || work(&file)).await?
}

#[derive(Default)]
pub struct Streams {
    input: Mutex<Input>,
    output: Mutex<Option<Writer>>,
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
        opened(&mut *self.output.lock().await, Writer::open)?
            .write((line + "\n").into())
            .await
            .context("cannot write to stdout")
    }
}
