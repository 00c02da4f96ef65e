//! What is written. Results go to stdout, and everything else to stderr.

use std::io::{self, Write};
use tenon_harness::agent::TurnEnd;
use tenon_harness::prelude::*;
use tenon_harness::record::{Record, Retrying, ToolAnswered, ToolCalled};
use tenon_harness::session::{Appended, Summary};

pub fn print(line: &str) -> io::Result<()> {
    io::stdout().write_all(format!("{line}\n").as_bytes())
}

fn note(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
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

pub fn listed(Summary { header, title, .. }: &Summary) -> String {
    format!("{}\t{}\t{}", header.id, header.cwd.display(), brief(title.as_deref().unwrap_or_default()))
}

pub fn progress(record: &Record) -> Result<()> {
    if let Some(ToolCalled { name, arguments, .. }) = record.parse()? {
        note(&format!("→ {}", brief(&format!("{name} {arguments}"))));
    } else if let Some(ToolAnswered { text, .. }) = record.parse()? {
        note(&format!("  {}", brief(&text)));
    } else if let Some(Retrying { delay_ms, failure, .. }) = record.parse()? {
        note(&format!("↻ trying again in {:.1} s: {}", delay_ms as f64 / 1000.0, brief(&failure.message)));
    }
    Ok(())
}

pub fn end(end: &TurnEnd, session: &str, show_session: bool) {
    let problem = match end {
        TurnEnd::Completed => None,
        TurnEnd::Error(failure) => Some(format!("{}: {}", failure.code, failure.message)),
        TurnEnd::Blocked { message } => Some(format!("BLOCKED: {message}")),
        TurnEnd::Aborted { cause } => Some(format!("ABORTED: the turn was cancelled ({cause})")),
        TurnEnd::MaxTokens => Some("MAX_TOKENS: the reply was cut short at its limit of tokens".into()),
        TurnEnd::Interrupted => Some("INTERRUPTED: the turn did not finish".into()),
    };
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
