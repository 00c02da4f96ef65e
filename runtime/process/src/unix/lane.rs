//! One socket, on which one thread of each side takes turns.

use super::message::{Head, Message};
use parking_lot::Mutex;
use rustix::net::SendFlags;
use std::io::{self, BufReader, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// A dead peer must be an error and no `SIGPIPE`. On macOS the standard library sets that on the socket.
#[cfg(not(target_vendor = "apple"))]
pub const QUIETLY: SendFlags = SendFlags::NOSIGNAL;
#[cfg(target_vendor = "apple")]
pub const QUIETLY: SendFlags = SendFlags::empty();

/// A body up to this size is copied behind its head, so that one write sends both.
const SMALL_BODY: usize = 16 << 10;

/// What one side puts up with from the other.
#[derive(Clone, Copy)]
pub struct Limits {
    pub wait: Option<Duration>,
    pub message_len: usize,
}

pub struct Lane {
    socket: Arc<UnixStream>,
    reader: Mutex<BufReader<Incoming>>,
    limits: Limits,
    timed: AtomicBool,
}

struct Incoming(Arc<UnixStream>);

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Lane {
    pub fn new(socket: UnixStream, limits: Limits) -> io::Result<Self> {
        socket.set_write_timeout(limits.wait)?;
        let socket = Arc::new(socket);
        let reader = Mutex::new(BufReader::new(Incoming(socket.clone())));
        Ok(Self { socket, reader, limits, timed: AtomicBool::new(false) })
    }

    /// Sends the two lengths, the head and the body.
    pub fn send(&self, head: &Head, body: &[u8]) -> io::Result<()> {
        let (joined, rest) = body.split_at(if body.len() <= SMALL_BODY { body.len() } else { 0 });
        let mut frame = Vec::with_capacity(128 + joined.len());
        frame.resize(8, 0);
        rmp_serde::encode::write(&mut frame, head).map_err(io::Error::other)?;
        let lengths = [frame.len() - 8, body.len()].map(|len| (len as u32).to_ne_bytes());
        frame[..8].copy_from_slice(lengths.as_flattened());
        frame.extend_from_slice(joined);
        self.write(&frame).and_then(|()| self.write(rest))
    }

    fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[rustix::io::retry_on_intr(|| rustix::net::send(&*self.socket, bytes, QUIETLY))?..];
        }
        Ok(())
    }

    /// Unless `timed`, it waits for good, and so costs no wake-up while the lane is idle.
    pub fn receive(&self, timed: bool) -> io::Result<Message> {
        if self.limits.wait.is_some() && self.timed.swap(timed, Relaxed) != timed {
            self.socket.set_read_timeout(self.limits.wait.filter(|_| timed))?;
        }
        let mut reader = self.reader.lock();
        let mut lengths = [[0; 4]; 2];
        reader.read_exact(lengths.as_flattened_mut())?;
        let [head_len, body_len] = lengths.map(|len| u32::from_ne_bytes(len) as usize);
        if head_len.max(body_len) > self.limits.message_len {
            return Err(garbled("a message is too long"));
        }
        let mut read = |len| {
            let mut bytes = vec![0; len];
            reader.read_exact(&mut bytes).map(|()| bytes)
        };
        let head = rmp_serde::from_slice(&read(head_len)?).map_err(|error| garbled(&error.to_string()))?;
        Ok(Message { head, body: read(body_len)? })
    }

    /// Wakes whoever waits on it, even if a process that the plugin forked still has the other end.
    pub fn close(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

/// The other side does not keep to the protocol.
pub fn garbled(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
