//! Errors, and panics as errors.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use tenon_abi::Status;

/// What plugins return. Any error converts with `?`; one that came from another plugin is a [`CallError`] inside.
pub type Result<T, E = anyhow::Error> = std::result::Result<T, E>;

/// Why a call across the plugin boundary failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The callee returned an error.
    Failed,
    /// The callee panicked.
    Panicked,
    /// The caller or the callee has been disposed.
    Disposed,
    /// The service has no provider, or the waterfall lacks one of its gates.
    Unavailable,
    /// The provider has no such method.
    UnknownMethod,
    /// An argument, a result or a registration was not acceptable.
    Invalid,
}

const KINDS: [(Status, ErrorKind); 6] = [
    (Status::FAILED, ErrorKind::Failed),
    (Status::PANICKED, ErrorKind::Panicked),
    (Status::DISPOSED, ErrorKind::Disposed),
    (Status::UNAVAILABLE, ErrorKind::Unavailable),
    (Status::UNKNOWN_METHOD, ErrorKind::UnknownMethod),
    (Status::INVALID, ErrorKind::Invalid),
];

/// A failed call across the plugin boundary. It owns its text, so it may outlive the plugin that caused it.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// # #[tenon_sdk::service(name = "greeter")]
/// # pub trait GreeterService { fn greet(&self, name: &str) -> String; }
/// # use tenon_sdk::{CallError, ErrorKind};
/// fn greet_or_wave(greeter: &Greeter) -> Result<String> {
///     match greeter.greet("Ada") {
///         Err(error) if CallError::kind_of(&error) == Some(ErrorKind::Unavailable) => Ok("*waves*".into()),
///         other => other,
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct CallError {
    kind: ErrorKind,
    message: String,
}

impl CallError {
    /// The error of a call that a host has made without the SDK.
    #[doc(hidden)]
    pub fn from_status(status: Status, message: &str) -> anyhow::Error {
        from_status(status, message.as_bytes())
    }

    /// Why the call failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The kind of `error` if it is a failed call.
    pub fn kind_of(error: &anyhow::Error) -> Option<ErrorKind> {
        error.downcast_ref().map(Self::kind)
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for CallError {}

#[cold]
pub(crate) fn error(kind: ErrorKind, message: impl fmt::Display) -> anyhow::Error {
    CallError { kind, message: message.to_string() }.into()
}

#[cold]
pub(crate) fn from_status(status: Status, message: &[u8]) -> anyhow::Error {
    let kind = KINDS.iter().find(|pair| pair.0 == status).map_or(ErrorKind::Failed, |pair| pair.1);
    error(kind, String::from_utf8_lossy(message))
}

/// An error that is passed on keeps its kind, except that the callee's missing method is not the caller's.
pub(crate) fn status_of(error: &anyhow::Error) -> Status {
    let kind = CallError::kind_of(error).filter(|kind| *kind != ErrorKind::UnknownMethod);
    KINDS.iter().find(|pair| Some(pair.1) == kind).map_or(Status::FAILED, |pair| pair.0)
}

/// Runs `work`, and turns its panic into an error that names the plugin and what it was doing.
#[inline(always)]
pub(crate) fn guard<T>(plugin: &str, doing: impl fmt::Display, work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| panicked(plugin, &doing, payload))
}

#[cold]
pub(crate) fn panicked(
    plugin: &str,
    doing: &dyn fmt::Display,
    payload: Box<dyn std::any::Any + Send>,
) -> anyhow::Error {
    let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    let cause = text.unwrap_or("(no message)");
    let who = if plugin.is_empty() { "the host".to_owned() } else { format!("plugin `{plugin}`") };
    let error = error(ErrorKind::Panicked, format_args!("{who} panicked in {doing}: {cause}"));
    if text.is_none() {
        // Any other payload could panic again as it is dropped.
        std::mem::forget(payload);
    }
    error
}
