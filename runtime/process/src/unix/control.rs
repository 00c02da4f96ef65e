//! The socket that a child is started with. It carries new lanes and wake-ups, and its end is the child's end.

use super::lane::QUIETLY;
use parking_lot::Mutex;
use rustix::io::{Errno, FdFlags, retry_on_intr};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

/// Holds the protocol's version and the inode of the child's standard input. What the plugin starts inherits the
/// variable but not that socket, and so is not taken for a child.
pub const VARIABLE: &str = "TENON_CHILD";

#[cfg(not(target_vendor = "apple"))]
const PRIVATELY: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(target_vendor = "apple")]
const PRIVATELY: RecvFlags = RecvFlags::empty();

pub fn inode(socket: impl AsFd) -> io::Result<String> {
    Ok(rustix::fs::fstat(socket)?.st_ino.to_string())
}

/// The protocol version of the host that started this process, if one did.
pub fn parent_version() -> Option<u32> {
    let value = std::env::var(VARIABLE).ok()?;
    let (version, expected) = value.split_once(':')?;
    version.parse().ok().filter(|_| inode(io::stdin()).is_ok_and(|inode| inode == expected))
}

/// Each signal is eight bytes, few enough that the system never splits them.
pub enum Signal {
    Lane(UnixStream),
    Wake(u64),
}

pub struct Control {
    socket: UnixStream,
    /// Wake-ups that found the socket full. A thread is sending them while this is `Some`.
    backlog: Mutex<Option<Vec<u64>>>,
}

impl Control {
    pub fn new(socket: UnixStream) -> Arc<Self> {
        Arc::new(Self { socket, backlog: Mutex::new(None) })
    }

    /// Makes a lane, and sends its other end.
    pub fn open_lane(&self) -> io::Result<UnixStream> {
        let (near, far) = UnixStream::pair()?;
        let (mut space, far) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [far.as_fd()]);
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&far));
        retry_on_intr(|| rustix::net::sendmsg(&self.socket, &[IoSlice::new(&[0; 8])], &mut rights, QUIETLY))?;
        Ok(near)
    }

    /// Never blocks: the threads that read this socket wake wakers, and must not come to wait for each other.
    pub fn wake(self: &Arc<Self>, id: u64) {
        if self.send(id, SendFlags::DONTWAIT) != Err(Errno::AGAIN) {
            return;
        }
        let mut backlog = self.backlog.lock();
        if backlog.is_none() {
            let this = self.clone();
            if std::thread::Builder::new().name("tenon-backlog".into()).spawn(move || this.send_backlog()).is_err() {
                return self.close();
            }
        }
        backlog.get_or_insert_default().push(id);
    }

    fn send_backlog(&self) {
        let next = || {
            let mut backlog = self.backlog.lock();
            backlog.take_if(|ids| ids.is_empty());
            backlog.as_mut().map(std::mem::take)
        };
        if std::iter::from_fn(next).flatten().any(|id| self.send(id, SendFlags::empty()).is_err()) {
            self.close();
        }
    }

    fn send(&self, id: u64, flags: SendFlags) -> Result<usize, Errno> {
        retry_on_intr(|| rustix::net::send(&self.socket, &id.to_ne_bytes(), flags | QUIETLY))
    }

    /// `None` once the other side is gone.
    pub fn receive(&self) -> Option<Signal> {
        let (mut id, mut space) = ([0; 8], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut rights = RecvAncillaryBuffer::new(&mut space);
        let receive = || rustix::net::recvmsg(&self.socket, &mut [IoSliceMut::new(&mut id)], &mut rights, PRIVATELY);
        retry_on_intr(receive).ok().filter(|received| received.bytes == 8)?;
        let Some(RecvAncillaryMessage::ScmRights(mut sockets)) = rights.drain().next() else {
            return Some(Signal::Wake(u64::from_ne_bytes(id)));
        };
        let socket = sockets.next()?;
        rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC).ok()?;
        Some(Signal::Lane(socket.into()))
    }

    /// Tells the other side to end.
    pub fn hang_up(&self) {
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    pub fn close(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
