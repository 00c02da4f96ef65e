//! The crate's one error type.

use std::fmt;

use crate::{Diagnostic, Position};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A [`Diagnostic`], with a kind for callers that can recover.
#[derive(Clone, Debug)]
pub struct Error {
    /// What went wrong.
    pub kind: ErrorKind,
    /// What to tell the user.
    pub diagnostic: Box<Diagnostic>,
}

/// The failures that a host treats differently.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is wrong, or past a limit.
    Invalid,
    /// A file is missing, unreadable or refused.
    Unreadable,
    /// A patch targets this id, which no row has. See [`Inputs::lenient_ids`](crate::Inputs::lenient_ids).
    UnknownId(String),
    /// The library of this plugin, or its bundled patch, does not fit. Composing without it may succeed.
    Library(String),
    /// An expression reads this service, and was evaluated with none.
    NeedsService(String),
    /// An expression threw, ran past a limit, or met a build with no engine.
    Expression,
}

impl Error {
    pub(crate) fn at<'a>(
        position: impl Into<Option<&'a Position>>,
        headline: impl Into<String>,
        label: impl Into<String>,
    ) -> Self {
        Diagnostic::error(headline).at(position, label).into()
    }

    pub(crate) fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.diagnostic.notes.push(note.into());
        self
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { kind: ErrorKind::Invalid, diagnostic: Box::new(diagnostic) }
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        *error.diagnostic
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostic.fmt(f)
    }
}

impl std::error::Error for Error {}
