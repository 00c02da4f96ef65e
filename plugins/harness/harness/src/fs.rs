//! Reading, writing and searching files.

use crate::sandbox::Policy;
use std::path::PathBuf;
use tenon_sdk::prelude::*;

/// The longest file that can be loaded or written.
pub const MAX_TEXT_BYTES: usize = 16 << 20;

/// Files under a policy. Paths are as the model wrote them; see [`Policy::locate`].
#[tenon_sdk::service(name = "fs", rebindable)]
pub trait FsService {
    /// Some lines of a text file of any size.
    async fn read_lines(&self, policy: Policy, path: PathBuf, window: Window) -> Result<Lines>;
    /// All of a file that is to be changed, if it exists. It fails unless the file may be written and is UTF-8.
    async fn load(&self, policy: Policy, path: PathBuf) -> Result<Option<Text>>;
    /// Replaces a file that still has the content `over`; without that, creates one that does not exist, and its
    /// folders. Readers see all of the old text or all of the new.
    async fn write(&self, policy: Policy, path: PathBuf, text: String, over: Option<String>) -> Result<Version>;
    /// The files whose paths match a glob, the last changed first.
    async fn glob(&self, policy: Policy, search: FileSearch) -> Result<Matches<PathBuf>>;
    /// The lines that match a regular expression, by path and number.
    async fn grep(&self, policy: Policy, search: FileSearch) -> Result<Matches<MatchedLine>>;
}

/// One content of one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Version {
    /// The same for every path that leads to the file.
    pub file: PathBuf,
    /// It differs when the content does.
    pub content: String,
}

/// Which lines to read.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// The first, counted from 1.
    pub offset: u64,
    /// How many at most.
    pub limit: usize,
    /// Where a line is cut.
    pub max_line_chars: usize,
    /// The most for all lines together.
    pub max_bytes: usize,
}

/// A stretch of a file.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Lines {
    /// The lines, without a BOM or their endings. One that was cut ends with a note.
    pub lines: Vec<String>,
    /// Whether more follow.
    pub more: bool,
    /// Whether U+FFFD stands for bytes that are not UTF-8.
    pub lossy: bool,
    /// What was read.
    pub version: Version,
}

/// A whole file.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Text {
    /// Its text, with its BOM and line endings.
    pub text: String,
    /// What was read.
    pub version: Version,
}

/// What to look for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileSearch {
    /// The glob or the regular expression.
    pub pattern: String,
    /// The folder or file; by default the policy's folder.
    pub path: Option<PathBuf>,
    /// For `grep`, a glob that the files have to match.
    pub include: Option<String>,
    /// How many results at most.
    pub limit: usize,
}

/// What a search found. Paths in the policy's folder are relative to it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Matches<T> {
    /// The first results.
    pub matches: Vec<T>,
    /// Whether there are more.
    pub more: bool,
    /// How many files and folders could not be searched.
    pub unreadable: u64,
}

/// A line that matched.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct MatchedLine {
    /// Its file.
    pub path: PathBuf,
    /// Its number, from 1.
    pub line: u64,
    /// Its text, or of a long one the part around the match.
    pub text: String,
}
