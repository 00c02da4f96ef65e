//! The control socket, through which commands reach a running host.
//!
//! A connection carries one request and its replies, each a line of JSON. Hanging up cancels the request. To add a
//! request, add a variant to [`Request`] and its arm in `server::answer`.

mod client;
mod directory;
mod server;
mod transport;

pub use client::{HostOptions, Unresponsive};
pub use directory::{Endpoint, Record, hosts};
pub use server::Server;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, Read, Write};

/// Raised when a change would mislead the other side. A new request or optional field needs no new version.
const VERSION: u32 = 1;
const MAX_MESSAGE_MIB: usize = 64;
/// The longest request or reply, in bytes.
pub const MAX_MESSAGE: usize = MAX_MESSAGE_MIB << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    /// Calls a method with JSON arguments by name.
    Call { service: String, method: String, args: String },
    /// Gives a [`tenon_runtime::Status`].
    Status,
    /// Reads every file again now, and gives the [`tenon_runtime::Event`]s that came of it.
    Rescan,
    /// From its first item until the client hangs up, no change to a file takes effect. Then it is a `Rescan`.
    Hold,
    /// Is answered at once, also during the boot. Any answer shows that the process runs.
    Ping,
}

#[derive(Serialize, Deserialize)]
struct Envelope<R> {
    version: u32,
    request: R,
}

/// Results are JSON text, passed on as the plugin wrote it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Reply {
    Item(String),
    Done(Option<String>),
    Failed(String),
}

fn send(to: &mut impl Write, message: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    ensure!(line.len() <= MAX_MESSAGE, "a message may be {MAX_MESSAGE_MIB} MiB at most");
    Ok(to.write_all(&line)?)
}

fn receive(from: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    from.take(MAX_MESSAGE as u64).read_until(b'\n', &mut line)?;
    ensure!(line.ends_with(b"\n") || line.len() == MAX_MESSAGE, "the connection was closed");
    ensure!(line.ends_with(b"\n"), "a message may be {MAX_MESSAGE_MIB} MiB at most");
    Ok(line)
}
