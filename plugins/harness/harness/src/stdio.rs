//! The process's input and output, for a front end that speaks a protocol on them.

use tenon_sdk::prelude::*;

/// The `tenon` binary provides this. From its first use, or in the profile `mcp` from before the boot, the streams are
/// this service's alone: what anyone prints to stdout goes to stderr, and stdin is empty.
#[tenon_sdk::service(name = "stdio")]
pub trait StdioService {
    /// The next line without its end, or nothing after the last. One that is too long or not UTF-8 is an error, and
    /// the call after that goes on with the next.
    async fn read_line(&self) -> Result<Option<String>>;
    /// Writes `line` and a line end, with nothing between them.
    async fn write_line(&self, line: String) -> Result<()>;
}
