//! File → verified, mapped library → unmapped; and watching the files.
//!
//! ```no_run
//! use tenon_loader::{LibraryFile, Loader, Options, Readiness, check_trusted};
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let loader = Loader::new(Options::default());
//! check_trusted("plugins/libhello.so", &[])?;
//! let file = LibraryFile::read("plugins/libhello.so")?; // Runs none of its code.
//! let mapped = loader.map(&file)?; // A private copy of `file.bytes()`.
//! let entry = mapped.entry();
//! loader.unload(mapped, "hello", || Readiness::Now);
//! # Ok(()) }
//! ```

mod error;
mod file;
mod format;
mod helper;
mod map;
mod route;
mod signature;
mod swapping;
mod trust;
mod unload;
mod watch;

pub use error::{ErrorKind, LoadError, Stage};
pub use file::{BuildHash, LibraryFile, MAX_FILE_LEN, is_library_name, is_versioned_name};
pub use format::{Format, GlibcVersion, Platform};
pub use helper::Helper;
pub use map::{Footprint, Holding, Loader, MAX_LIBRARIES, Mapped, Options};
pub use signature::{KeyId, MAX_SIGNATURE_LEN, PublicKey, Signature, SignatureError, signature_path};
pub use trust::{Untrusted, check_trusted};
pub use unload::{Lingering, Readiness};
pub use watch::{Change, EMPTYING_DELAY, GROUP_DELAY, POLL_INTERVAL, REMOVAL_DELAY, SIGNATURE_DELAY};
pub use watch::{Targets, Watcher, changed_at, may_change_silently, scan};
