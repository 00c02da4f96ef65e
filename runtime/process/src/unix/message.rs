//! What the two sides say on a lane. A message is a head and some bytes, its body.

use crate::MAX_MESSAGE_LEN;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use tenon_kernel::{Fault, FaultKind};

/// The protocol's version. A child program need not have been built with its host.
pub const VERSION: u32 = 1;
/// The child's id for its plugin object.
pub const PLUGIN: u64 = 0;

/// A method of that object which the child answers itself: with any bytes if the library has to stop first.
pub const STOPS_FIRST: &str = "$stops-first";

pub struct Message {
    pub head: Head,
    pub body: Vec<u8>,
}

/// All but `Reply`, `Log` and `File` are requests, which hand the turn to the other side.
#[derive(Serialize, Deserialize)]
pub enum Head {
    Reply(Reply),
    /// The body is the arguments.
    Call(Call),
    Poll(u64),
    Cancel(u64),
    Release(u64),
    /// Asks for a second id of a handle.
    Duplicate(u64),
    /// The child asks to run a step of a task or timer. If it may, the host sends [`Head::Step`] before it replies.
    Enter {
        context: u64,
        timer: bool,
        waker: Option<u64>,
    },
    Step,
    LogEnabled(u32),
    /// The body is the text.
    Log {
        level: u32,
        module: String,
    },
    /// The body is a library that the plugin needs under this name.
    File {
        name: String,
        path: OsString,
    },
    /// The body is the plugin's library.
    Load {
        path: OsString,
        copies_in: Option<OsString>,
        vouched: Vec<OsString>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    /// Names the call and its waker. Without it the caller cannot wait, and the callee blocks.
    pub id: Option<u64>,
    pub target: Ref,
    pub method: String,
    pub handles: Vec<Ref>,
    pub caller: Option<Ref>,
    pub next: Option<Ref>,
}

/// A handle in a message.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Ref {
    /// One of the sender's, which the receiver has to release. A plugin's object comes with the context that owns it.
    New { id: u64, context: Option<u64>, running: bool },
    /// One of the receiver's, in a request.
    Lent(u64),
    /// One of the receiver's, in a reply, which uses the id up. A mere loan could be overtaken by its release.
    Returned(u64),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    pub progress: Progress,
    pub handles: Vec<Ref>,
    /// The request's new handles that were not kept. This saves most calls a release.
    pub released: Vec<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub enum Progress {
    /// The body is the result.
    #[default]
    Done,
    /// The body is the message.
    Failed(FaultKind),
    Running,
    Held,
    Number(u64),
}

/// A reply and its body.
pub type Answer = (Reply, Vec<u8>);

impl Progress {
    pub fn answer(self) -> Answer {
        (Reply { progress: self, ..Reply::default() }, Vec::new())
    }
}

pub fn failed(fault: &Fault) -> Answer {
    (Progress::Failed(fault.kind).answer().0, clipped(&fault.message).into())
}

/// As much of a text as a message can carry.
pub fn clipped(text: &str) -> &[u8] {
    &text.as_bytes()[..text.len().min(MAX_MESSAGE_LEN)]
}

/// Refuses a value that is too large to send.
pub fn check_len(plugin: &str, bytes: &[u8], handles: usize) -> Result<(), Fault> {
    const HANDLE_LEN: usize = 32;
    let len = bytes.len() + handles * HANDLE_LEN;
    if len <= MAX_MESSAGE_LEN {
        return Ok(());
    }
    let limit = MAX_MESSAGE_LEN >> 20;
    let cause =
        format!("a value of {len} bytes cannot pass to or from the process of `{plugin}`: the limit is {limit} MiB");
    Err(Fault::new(FaultKind::Invalid, cause))
}
