//! `.env` files. Values are taken literally: `${OTHER}` would let a project's file send off another secret as its key.

use crate::file::read_text;
use std::fs::File;
use std::path::{Path, PathBuf};
use tenon_harness::prelude::*;

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// No message quotes it.
pub struct Dotenv {
    path: PathBuf,
    entries: Vec<Assignment>,
    flaws: Vec<Flaw>,
}

struct Assignment {
    line: usize,
    name: String,
    value: String,
}

/// A line that is neither an assignment, a comment nor blank.
struct Flaw {
    line: usize,
    text: String,
    cause: &'static str,
}

/// What a file says of one name.
pub enum Lookup {
    Absent,
    Value(String),
    /// The line that was meant to set it cannot be read. This says where and why.
    Unreadable(String),
}

impl Dotenv {
    pub fn read(path: &Path) -> Result<Self> {
        let mut dotenv = Self { path: path.into(), entries: Vec::new(), flaws: Vec::new() };
        // It is often a folder, for Python.
        if !path.is_file() {
            return Ok(dotenv);
        }
        let text = File::open(path).map_err(Error::from).and_then(read_text);
        let (text, _) = text.with_context(|| format!("cannot read {}", path.display()))?;
        let lines = Vec::from_iter(text.lines().flat_map(|line| line.split('\r')));
        let mut line = 0;
        while let Some(text) = lines.get(line) {
            line += 1;
            // Joining files leaves their byte order marks inside.
            let text = text.trim_start_matches('\u{feff}').trim();
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            match assignment(text, &lines[line..]) {
                Ok((name, value, more_lines)) => {
                    dotenv.entries.push(Assignment { line, name: name.into(), value });
                    line += more_lines;
                }
                Err(cause) => dotenv.flaws.push(Flaw { line, text: text.into(), cause }),
            }
        }
        Ok(dotenv)
    }

    /// The last line about `name` counts. One in another letter case does if there is no other.
    pub fn get(&self, name: &str) -> Lookup {
        let exact = self.entries.iter().rfind(|entry| entry.name == name);
        let entry = exact.or_else(|| self.entries.iter().rfind(|entry| entry.name.eq_ignore_ascii_case(name)));
        let is_later = |flaw: &&Flaw| entry.is_none_or(|entry| entry.line < flaw.line);
        match (self.flaws.iter().filter(is_later).rfind(|flaw| flaw.is_about(name)), entry) {
            (Some(flaw), _) => Lookup::Unreadable(format!("{name} is not read from {}", self.locate(flaw))),
            (None, Some(entry)) => Lookup::Value(entry.value.clone()),
            (None, None) => Lookup::Absent,
        }
    }

    /// Other programs read the file too, so a line that is not understood does not spoil the rest.
    pub fn warn_of_flaws(&self) {
        match &self.flaws[..] {
            [] => {}
            [only] => warn!("passed over {}", self.locate(only)),
            [first, others @ ..] => warn!("passed over {} (and {} more)", self.locate(first), others.len()),
        }
    }

    fn locate(&self, flaw: &Flaw) -> String {
        format!("line {} of {}: {}", flaw.line, self.path.display(), flaw.cause)
    }

    pub fn into_variables(self) -> impl Iterator<Item = (String, String)> {
        self.entries.into_iter().map(|entry| (entry.name, entry.value))
    }
}

impl Flaw {
    /// Whether `name` comes before any `=`, as it does in `set NAME=…` and `$env:NAME = …`.
    fn is_about(&self, name: &str) -> bool {
        let head = self.text.split('=').next().unwrap_or_default().replace('\0', "");
        head.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').any(|word| word.eq_ignore_ascii_case(name))
    }
}

/// The name, the value, and how many of the `following` lines the value takes.
fn assignment<'a>(line: &'a str, following: &[&str]) -> Result<(&'a str, String, usize), &'static str> {
    let exported = line.strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace));
    let line = exported.unwrap_or(line).trim_start();
    let end = line.find(|it: char| !it.is_alphanumeric() && !"_.-".contains(it)).unwrap_or(line.len());
    let (name, rest) = (&line[..end], line[end..].trim_start());
    let rest = rest.strip_prefix('=').or(rest.strip_prefix(": ")).filter(|_| !name.is_empty());
    let rest = rest.ok_or("expected `NAME=value`")?;
    let (value, more_lines) = match rest.trim_start().chars().next() {
        Some(quote) if QUOTES.contains(&quote) => quoted(&rest.trim_start()[1..], quote, following)?,
        Some('“' | '‘') => return Err("its quotes are curly ones"),
        _ => {
            let comment = [" #", "\t#"].iter().filter_map(|start| rest.find(start)).min();
            (rest[..comment.unwrap_or(rest.len())].to_owned(), 0)
        }
    };
    if value.contains(char::REPLACEMENT_CHARACTER) {
        return Err("it is not UTF-8");
    }
    Ok((name, value.trim().into(), more_lines))
}

/// `start` follows the opening quote. A value of several lines ends in the first that has that quote unescaped.
fn quoted(start: &str, quote: char, following: &[&str]) -> Result<(String, usize), &'static str> {
    const UNCLOSED: &str = "its quote is not closed, or text follows it";
    let escaped = format!("\\{quote}");
    let mut lines = Vec::new();
    for line in [&start].into_iter().chain(following) {
        let ends_line = |at: &usize| {
            let rest = line[at + 1..].trim_start_matches([';', ',']).trim_start();
            rest.is_empty() || rest.starts_with('#')
        };
        let quotes = line.match_indices(quote).map(|(at, _)| at);
        let mut quotes = quotes.filter(|at| !line[..*at].ends_with('\\')).peekable();
        if quotes.peek().is_none() {
            lines.push(*line);
            continue;
        }
        // In a later line, a quote that does not end the value opens that of another name.
        let end = if lines.is_empty() { quotes.find(ends_line) } else { quotes.next().filter(ends_line) };
        lines.push(&line[..end.ok_or(UNCLOSED)?]);
        return Ok((lines.join("\n").replace(&escaped, &quote.to_string()), lines.len() - 1));
    }
    Err(UNCLOSED)
}
