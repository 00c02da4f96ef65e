//! Provides `session-search`.
//!
//! Most of a log is tool output. So beside it lies a file with only what was said, in lower case, after a line with how
//! many bytes of the log that covers. A search brings the file up to date, and it can be deleted at any time.

use crate::file::Folder;
use parking_lot::Mutex;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use tenon_harness::prelude::*;
use tenon_harness::record::{AssistantMessage, Logged, Record, UserMessage};
use tenon_harness::session::{Match, SessionSearchService};

const SAID: &str = "said";
const MAX_WORDS: usize = 16;
const CHARACTERS_BEFORE: usize = 16;
const EXCERPT_CHARACTERS: usize = 120;

pub struct Search {
    root: PathBuf,
    /// Searches take turns, so that those that come while someone types do not all read the same logs.
    turn: Mutex<()>,
}

impl Search {
    pub fn new(root: PathBuf) -> Self {
        Self { root, turn: Mutex::default() }
    }
}

impl SessionSearchService for Search {
    fn search(&self, query: &str, limit: usize) -> Result<Vec<Match>> {
        let query = lower_case(query);
        let words = Vec::from_iter(query.split_whitespace());
        ensure!((1..=MAX_WORDS).contains(&words.len()), "a search has 1 to {MAX_WORDS} words");
        let _turn = self.turn.lock();
        let mut logs = Vec::new();
        for folder in Folder::all(&self.root)? {
            if let Ok((length, changed)) = folder.stamp() {
                logs.push((changed, length, folder));
            }
        }
        logs.sort_by_key(|(changed, ..)| std::cmp::Reverse(*changed));
        let matches = logs.iter().filter_map(|(_, length, folder)| {
            let found = look_in(folder, *length, &words);
            found.inspect_err(|error| warn!("the session {} was not searched: {error:#}", folder.id)).ok()?
        });
        Ok(matches.take(limit).collect())
    }
}

fn look_in(folder: &Folder, length: u64, words: &[&str]) -> Result<Option<Match>> {
    let log = folder.log();
    let said = all_that_was_said(&log, length)?;
    if !words.iter().all(|word| said.contains(word)) || !folder.header()?.ancestors.is_empty() {
        return Ok(None);
    }
    let mut excerpt = None;
    read_messages(&log, 0, |text| {
        excerpt = excerpt_of(text, words[0]);
        if excerpt.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(excerpt.map(|excerpt| Match { session: folder.id.clone(), excerpt }))
}

/// `length` is the log's.
fn all_that_was_said(log: &Path, length: u64) -> Result<String> {
    let path = log.with_file_name(SAID);
    let kept = fs::read_to_string(&path).unwrap_or_default();
    let parts = kept.split_once('\n').and_then(|(covered, said)| Some((covered.parse::<u64>().ok()?, said)));
    let (covered, said) = parts.filter(|(covered, _)| *covered <= length).unwrap_or_default();
    let mut said = said.to_owned();
    if covered == length {
        return Ok(said);
    }
    let covered = read_messages(log, covered, |text| {
        said += &lower_case(text);
        said.push('\n');
        ControlFlow::Continue(())
    })?;
    let partial = log.with_file_name(format!("{SAID}.{:08x}", fastrand::u32(..)));
    if let Err(error) = fs::write(&partial, format!("{covered}\n{said}")).and_then(|()| fs::rename(&partial, &path)) {
        debug!("cannot write {}, so the next search reads the log again: {error}", path.display());
        let _ = fs::remove_file(partial);
    }
    Ok(said)
}

/// Visits the text of each prompt and reply from the byte `from` on. Gives the end of the last whole line that it read.
fn read_messages(log: &Path, from: u64, mut visit: impl FnMut(&str) -> ControlFlow<()>) -> io::Result<u64> {
    let mut reader = BufReader::with_capacity(32 << 10, File::open(log)?);
    let mut end = reader.seek(SeekFrom::Start(from))?;
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        end += line.len() as u64;
        if text_of(&line).is_some_and(|text| visit(&text).is_break()) {
            break;
        }
        line.clear();
    }
    Ok(end)
}

fn text_of(line: &[u8]) -> Option<String> {
    // Most lines are ruled out without being parsed.
    let line = str::from_utf8(line).ok().filter(|line| line.contains("/message\""))?;
    let record: Record = serde_json::from_str(line).ok()?;
    let message = Message::deserialize(&record.data["message"]).ok()?;
    let is_said = match record.kind.as_str() {
        UserMessage::TYPE => message.is_from_user(),
        kind => kind == AssistantMessage::TYPE,
    };
    is_said.then(|| message.text())
}

/// One character for each, so that a place in it is also a place in `text`.
fn lower_case(text: &str) -> String {
    text.chars().map(|character| character.to_lowercase().next().unwrap_or(character)).collect()
}

fn excerpt_of(text: &str, word: &str) -> Option<String> {
    let lower = lower_case(text);
    let start = lower[..lower.find(word)?].chars().count().saturating_sub(CHARACTERS_BEFORE);
    let part = String::from_iter(text.chars().skip(start).take(EXCERPT_CHARACTERS));
    let cut = if start > 0 { "…" } else { "" };
    Some(format!("{cut}{}", Vec::from_iter(part.split_whitespace()).join(" ")))
}
