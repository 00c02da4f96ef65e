//! Why a file did not become a mapped library.

use std::fmt;
use std::path::{Path, PathBuf};

/// How far a file got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Getting its bytes.
    Read,
    /// Making sense of them, with no code run.
    Verify,
    /// Handing them to the system's dynamic loader.
    Map,
}

/// The cause, for programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such file.
    Missing,
    /// It is no regular file, or the system refused to read it.
    Unreadable,
    /// It is longer than [`MAX_FILE_LEN`](crate::MAX_FILE_LEN).
    TooLarge,
    /// It has no bytes.
    Empty,
    /// It ends before its headers say that it does.
    Truncated,
    /// It has its full length, but parts are still zeros.
    HalfWritten,
    /// It is no shared library, or a damaged one.
    Foreign,
    /// It is a library without a manifest, such as a plugin's [helper](crate::Helper).
    NotPlugin,
    /// It is a procedural macro, which cargo leaves beside the plugins that it builds.
    ProcMacro,
    /// Its manifest cannot be read.
    BadManifest,
    /// It is for another CPU or operating system.
    WrongPlatform,
    /// It is for another version of the ABI.
    WrongAbi,
    /// It was built with `panic = "abort"`.
    PanicAborts,
    /// It lacks the entry point that its manifest names.
    NoEntry,
    /// It takes so much static thread-local storage that one process could load only a few builds of it.
    StaticTls,
    /// The process has as many libraries mapped as it may.
    TooMany,
    /// A helper library is broken or untrusted. On some systems, also: another build of it is mapped.
    BadHelper,
    /// The private copy could not be made.
    Copy,
    /// The dynamic loader refused it: a library or symbol is missing, or glibc is too old.
    Link,
}

/// Why a file did not become a mapped library. Displays as `PATH: CAUSE; FIX`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    /// The original file.
    pub path: PathBuf,
    /// The cause, for programs.
    pub kind: ErrorKind,
    /// The cause, as a clause that calls the file "it".
    pub cause: String,
    /// What to do about it.
    pub fix: String,
}

impl LoadError {
    /// How far the file got.
    pub fn stage(&self) -> Stage {
        match self.kind {
            ErrorKind::Missing | ErrorKind::Unreadable | ErrorKind::TooLarge => Stage::Read,
            ErrorKind::BadHelper | ErrorKind::Copy | ErrorKind::Link | ErrorKind::TooMany => Stage::Map,
            _ => Stage::Verify,
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.path.display(), self.cause, self.fix)
    }
}

impl std::error::Error for LoadError {}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Verify => "verify",
            Self::Map => "map",
        })
    }
}

/// A [`LoadError`] that does not know its file yet.
pub(crate) struct Fault {
    kind: ErrorKind,
    cause: String,
    fix: String,
}

impl Fault {
    pub fn new(kind: ErrorKind, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), fix: fix.into() }
    }

    /// The file is on its way, or its writer gave up.
    pub fn incomplete(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self::new(kind, cause, "let the build or download finish, or copy the file again")
    }

    pub fn foreign(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Foreign, cause, "replace it with a plugin built as a `cdylib`, or remove it")
    }

    pub fn of(self, path: &Path) -> LoadError {
        LoadError { path: path.to_owned(), kind: self.kind, cause: self.cause, fix: self.fix }
    }
}
