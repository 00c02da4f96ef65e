//! Messages that point into configuration text.

use std::fmt;

use codespan_reporting::{diagnostic as codespan, term};

use crate::position::{Document, Position};

/// Longer lines, as in minified JSON, are named and not quoted.
const LONGEST_QUOTED_LINE: usize = 400;

/// Whether a [`Diagnostic`] stops what was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// What went wrong, where, and what to do. It displays as below, with no final newline.
///
/// ```text
/// error: headline
///   ┌─ cordis.patch.yml:4:7
/// 4 │       greting: Hi
///   │       ^^^^^^^ label
///   = note
/// ```
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// The first word.
    pub severity: Severity,
    /// The rest of the first line.
    pub headline: String,
    /// The text to underline, and what to say of it.
    pub label: Option<(Position, String)>,
    /// The closing lines.
    pub notes: Vec<String>,
}

impl Diagnostic {
    /// An error with only a headline.
    pub fn error(headline: impl Into<String>) -> Self {
        Self { severity: Severity::Error, headline: headline.into(), label: None, notes: Vec::new() }
    }

    /// A warning with only a headline.
    pub fn warning(headline: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(headline) }
    }

    /// Underlines `position`. Given `None`, the label becomes a note.
    pub fn at<'a>(mut self, position: impl Into<Option<&'a Position>>, label: impl Into<String>) -> Self {
        match position.into() {
            Some(position) => self.label = Some((position.clone(), label.into())),
            None => self.notes.push(label.into()),
        }
        self
    }

    /// Adds a closing line.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Puts the caller's context before the headline, as `context: headline`.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.headline = format!("{context}: {}", self.headline);
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut report = match self.severity {
            Severity::Error => codespan::Diagnostic::error(),
            Severity::Warning => codespan::Diagnostic::warning(),
        };
        report.message.clone_from(&self.headline);
        report.notes.clone_from(&self.notes);
        let mut file = &Document::new("", None, String::new());
        if let Some((position, label)) = &self.label {
            let line = position.first_line();
            if line.len() > LONGEST_QUOTED_LINE {
                report.notes.insert(0, format!("{position}: {label}"));
            } else {
                file = &position.document;
                let underlined = position.bytes.start..position.bytes.end.min(line.end);
                report.labels.push(codespan::Label::primary((), underlined).with_message(label));
            }
        }
        let rendered = term::emit_into_string(&term::Config::default(), file, &report).map_err(|_| fmt::Error)?;
        let lines: Vec<_> = rendered.lines().filter(|line| !matches!(line.trim(), "" | "│")).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Diagnostic {}

/// A label that adds a suggestion to `problem`, if there is one.
pub(crate) fn suggesting(problem: &str, suggestion: Option<&str>) -> String {
    suggestion.map_or_else(|| problem.to_owned(), |word| format!("{problem}; did you mean `{word}`?"))
}
