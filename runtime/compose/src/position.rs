//! Places in configuration text.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use codespan_reporting::files::{self, Files};

/// The decoded text of a file or a built-in bundle.
pub(crate) struct Document {
    pub label: Arc<str>,
    /// What relative paths in the text resolve against.
    pub folder: Option<PathBuf>,
    pub text: String,
    /// Found once, since every row of a file may have a message.
    line_starts: OnceLock<Vec<usize>>,
}

impl Document {
    pub fn new(label: &str, folder: Option<PathBuf>, text: String) -> Self {
        Self { label: label.into(), folder, text, line_starts: OnceLock::new() }
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let ends = self.text.match_indices(['\n', '\r']).filter(|(at, _)| !self.text[*at..].starts_with("\r\n"));
            [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect()
        })
    }

    /// The line that holds `offset`, from 0.
    fn line_of(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|start| *start <= offset) - 1
    }

    /// With its ending.
    fn line(&self, index: usize) -> Range<usize> {
        let start = |index| self.line_starts().get(index).copied().unwrap_or(self.text.len());
        start(index)..start(index + 1)
    }
}

impl<'a> Files<'a> for Document {
    type FileId = ();
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(&self.label)
    }

    fn source(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(&self.text)
    }

    fn line_index(&'a self, (): (), offset: usize) -> Result<usize, files::Error> {
        Ok(self.line_of(offset))
    }

    fn line_range(&'a self, (): (), index: usize) -> Result<Range<usize>, files::Error> {
        Ok(self.line(index))
    }
}

/// A stretch of a layer's text. It keeps that text, so it can be shown after the file has changed.
#[derive(Clone)]
pub struct Position {
    pub(crate) document: Arc<Document>,
    pub(crate) bytes: Range<usize>,
}

impl Position {
    pub(crate) fn new(document: &Arc<Document>, bytes: Range<usize>) -> Self {
        Self { document: document.clone(), bytes }
    }

    /// The file's path, or the label of in-memory text.
    pub fn file(&self) -> &str {
        &self.document.label
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.document.line_of(self.bytes.start) + 1
    }

    /// The column, in characters from 1.
    pub fn column(&self) -> usize {
        self.document.text[self.first_line().start..self.bytes.start].chars().count() + 1
    }

    /// The line that it starts on, without its ending.
    pub(crate) fn first_line(&self) -> Range<usize> {
        let line = self.document.line(self.document.line_of(self.bytes.start));
        let length = self.document.text[line.clone()].trim_end_matches(['\n', '\r']).len();
        line.start..self.bytes.start.max(line.start + length)
    }

    pub(crate) fn text(&self) -> &str {
        &self.document.text[self.bytes.clone()]
    }

    /// The text of a node after its anchor and tag.
    pub(crate) fn content(&self) -> &str {
        let mut rest = self.text();
        while rest.starts_with(['&', '!']) {
            let end = rest.find([' ', '\t', '\n', '\r']).unwrap_or(rest.len());
            rest = &rest[next_token(rest, end)..];
        }
        rest
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file(), self.line(), self.column())
    }
}

impl fmt::Debug for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The line that holds `offset`, without its ending.
pub(crate) fn line_at(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1);
    start..text[offset..].find(['\n', '\r']).map_or(text.len(), |at| offset + at)
}

/// The number of characters before `offset` on its line.
pub(crate) fn column_at(text: &str, offset: usize) -> usize {
    text[line_at(text, offset).start..offset].chars().count()
}

/// The offset of the first thing at or after `at` that is neither space nor comment.
pub(crate) fn next_token(text: &str, mut at: usize) -> usize {
    loop {
        at = text.len() - text[at..].trim_start_matches([' ', '\t', '\n', '\r']).len();
        if !text[at..].starts_with('#') {
            return at;
        }
        at = line_at(text, at).end;
    }
}
