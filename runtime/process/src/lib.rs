//! A plugin in a child process, as the kernel's same traits. This contains crashes; it is no security sandbox.
//!
//! Each step that the ABI knows (start a call, poll it, cancel it, release a handle) is one request and its reply on a
//! *lane*, a socket that one thread on each side has to itself. A thread that waits for a reply serves the requests that
//! come back on its lane, so a nested call runs on the stack of the call that it belongs to, just as in one process.

#[cfg(unix)]
mod unix;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tenon_kernel::{Failure, Plugin};
use tenon_loader::LibraryFile;

/// The most bytes that the arguments or the result of one call may have when encoded: 64 MiB.
pub const MAX_MESSAGE_LEN: usize = 64 << 20;

/// The program that child processes run. It must call [`serve_if_child`] before anything else.
#[derive(Clone, Debug)]
#[cfg_attr(not(unix), allow(dead_code))]
pub struct ChildProgram {
    path: Option<PathBuf>,
    args: Vec<OsString>,
}

impl ChildProgram {
    /// The running program. On Linux that holds even after its file has been replaced.
    pub fn current() -> Self {
        Self { path: None, args: Vec::new() }
    }

    /// The program in this file, such as this crate's `tenon-child`.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { path: Some(std::path::absolute(&path).unwrap_or(path)), args: Vec::new() }
    }

    /// Adds an argument for it.
    #[must_use]
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }
}

/// How child processes are run.
#[derive(Clone, Debug)]
pub struct Options {
    /// Without it, no plugin can run in a child process.
    pub program: Option<ChildProgram>,
    /// How long a child may keep a thread of the host waiting before it is killed. 30 seconds by default.
    pub hang_deadline: Duration,
    /// For the child's loader.
    pub loader: tenon_loader::Options,
}

impl Default for Options {
    fn default() -> Self {
        Self { program: None, hang_deadline: Duration::from_secs(30), loader: tenon_loader::Options::default() }
    }
}

/// Has a child process map the very bytes in `file`, which the caller has decided to trust, and describe the plugin.
///
/// Each fiber of the result gets a process of its own, which ends once the fiber is disposed and its objects are dropped.
pub fn load(file: Arc<LibraryFile>, options: &Options) -> Result<Arc<dyn Plugin>, Failure> {
    #[cfg(unix)]
    return Ok(Arc::new(unix::ProcessPlugin::load(file, options)?));
    #[cfg(not(unix))]
    {
        let _ = (file, options);
        Err(Failure::new(tenon_kernel::Stage::Load, "child processes need Linux or macOS; remove `process`"))
    }
}

/// If a host started this process for a plugin, runs that plugin and never returns. Otherwise it does nothing.
pub fn serve_if_child() {
    #[cfg(unix)]
    unix::serve_if_child();
}
