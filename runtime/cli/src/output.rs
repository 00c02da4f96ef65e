//! Results go to stdout, and everything else to stderr. Neither panics when its reader has gone.

pub use tenon_compose::did_you_mean;

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;

/// A mistake in the command line that clap cannot see.
#[derive(Debug)]
pub struct Usage(pub String);

impl Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

#[derive(Debug)]
struct StdoutClosed;

impl Display for StdoutClosed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stdout is closed")
    }
}

impl std::error::Error for StdoutClosed {}

/// Prints a result and a newline.
pub fn print(result: impl Display) -> anyhow::Result<()> {
    io::stdout().write_all(format!("{result}\n").as_bytes()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => StdoutClosed.into(),
        _ => anyhow::Error::new(error).context("cannot write to stdout"),
    })
}

/// Tells the user something that is no result, whatever the log filter is.
pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Shows an error, and gives the exit code for it.
pub fn report(error: &anyhow::Error) -> ExitCode {
    const SIGPIPE: u8 = 13;
    if error.is::<StdoutClosed>() {
        return ExitCode::from(128 + SIGPIPE);
    }
    note(format_args!("error: {}", format!("{error:#}").trim_start_matches("error: ")));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// Lines up the cells of each column.
pub fn table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        cells.trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
