//! What is written. Results go to stdout, and everything else to stderr.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, UNIX_EPOCH};
use tenon_harness::agent::TurnEnd;
use tenon_harness::prelude::*;
use tenon_harness::record::{Record, Retrying, ToolAnswered, ToolCalled};
use tenon_harness::session::{Appended, Summary};

pub fn print(line: &str) -> io::Result<()> {
    io::stdout().write_all(format!("{line}\n").as_bytes())
}

pub fn write_note(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn note(line: &str) {
    write_note(&format!("{line}\n"));
}

/// All of `text`, with what could steer the terminal or reorder a line spelt out.
pub fn printable(text: &str) -> String {
    let is_hidden = |it: char| it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|it| if !matches!(it, '\n' | '\t') && is_hidden(it) { it.escape_default().to_string() } else { it.into() })
        .collect()
}

/// A pipe gets the model's own bytes.
pub fn answer(text: &str) -> String {
    if io::stdout().is_terminal() { printable(&text.trim_end().replace("\r\n", "\n")) } else { text.trim_end().into() }
}

/// One line that cannot steer the terminal.
fn brief(text: &str) -> String {
    const WIDTH: usize = 100;
    let shown = text.trim().chars().map(|character| if character.is_control() { ' ' } else { character });
    shown.take(WIDTH).chain(text.trim().chars().nth(WIDTH).map(|_| '…')).collect()
}

pub fn json_line(Appended { session, record }: &Appended) -> Result<String> {
    #[derive(Serialize)]
    struct Line<'a> {
        session: &'a str,
        #[serde(flatten)]
        record: &'a Record,
    }
    Ok(serde_json::to_string(&Line { session, record })?)
}

pub fn listed(Summary { header, title, prompt, updated_at, .. }: &Summary) -> String {
    let date = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_millis(*updated_at));
    let name = brief(title.as_ref().or(prompt.as_ref()).map_or("", String::as_str));
    format!("{}\t{date}\t{}\t{name}", header.id, header.cwd.to_string_lossy().replace(char::is_control, " "))
}

pub fn progress(record: &Record) -> Result<()> {
    if record.replaces.is_some() {
        return Ok(());
    }
    if record.kind == "compaction/start" {
        note("… compacting the conversation");
    } else if let Some(ToolCalled { name, arguments, .. }) = record.parse()? {
        note(&format!("→ {}", brief(&format!("{name} {arguments}"))));
    } else if let Some(ToolAnswered { text, .. }) = record.parse()? {
        note(&format!("  {}", brief(&text)));
    } else if let Some(Retrying { delay_ms, failure, .. }) = record.parse()? {
        note(&format!("↻ trying again in {:.1} s: {}", delay_ms as f64 / 1000.0, brief(&failure.message)));
    }
    Ok(())
}

pub fn end(end: &TurnEnd, session: &str, show_session: bool) {
    let problem = end.problem();
    problem.iter().for_each(|problem| note(&format!("error: {problem}")));
    if show_session || problem.is_some() {
        note(&format!("To go on with this conversation, add --resume {session}"));
    }
}

/// Shows an error, and gives the exit code for it.
pub fn failure(error: Error) -> u8 {
    match error.downcast::<clap::Error>() {
        Ok(usage) => {
            let _ = usage.print();
            usage.exit_code() as u8
        }
        Err(error) => {
            note(&format!("error: {error:#}"));
            1
        }
    }
}
