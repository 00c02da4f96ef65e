//! The command line.

use crate::report;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use std::io::{IsTerminal, Read, stdin};
use std::time::Duration;
use tenon_harness::prelude::*;
use tenon_sdk::tokio::{task, time};

const MAX_TASK_MIB: u64 = 16;
/// How long stdin may stay open before the user is told what the wait is for.
const QUIET_WAIT: Duration = Duration::from_secs(1);

/// Runs one task and prints the answer.
#[derive(Parser)]
#[command(name = "tenon --profile headless", no_binary_name = true)]
pub struct Args {
    /// The task, or a command such as /compact. Without one it is read from stdin, and so is a word `-`
    task: Vec<String>,
    /// Print each record of the log as a line of JSON, in place of the answer
    #[arg(long)]
    pub json: bool,
    /// Go on with a conversation: an id, or `last` for the newest in this folder
    #[arg(long, value_name = "SESSION")]
    pub resume: Option<String>,
    /// Go on with a copy of a conversation
    #[arg(long, value_name = "SESSION", conflicts_with = "resume")]
    pub fork: Option<String>,
    /// Use this provider, or this model of it, from now on in the conversation
    #[arg(long, value_name = "PROVIDER[/MODEL]")]
    pub model: Option<String>,
    /// List the conversations, and run nothing
    #[arg(long, exclusive = true)]
    pub list: bool,
}

impl Args {
    pub fn parse(words: Vec<String>) -> Result<Self, clap::Error> {
        Self::try_parse_from(words)
    }

    pub async fn prompt(&self) -> Result<String> {
        let mut words = self.task.clone();
        if words.is_empty() && !stdin().is_terminal() {
            words.push("-".into());
        }
        if let Some(dash) = words.iter_mut().find(|word| *word == "-") {
            *dash = wait_for_stdin().await?;
        }
        let prompt = words.join(" ");
        if prompt.trim().is_empty() {
            bail!(Self::command().error(ErrorKind::MissingRequiredArgument, "give a task, as an argument or on stdin"));
        }
        Ok(prompt)
    }
}

async fn wait_for_stdin() -> Result<String> {
    let mut reading = task::spawn_blocking(read_stdin);
    if let Ok(text) = time::timeout(QUIET_WAIT, &mut reading).await {
        return text?;
    }
    report::note("waiting for the task on stdin, until it is closed; a task can also be given as an argument");
    reading.await?
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    stdin().take((MAX_TASK_MIB << 20) + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    ensure!(bytes.len() as u64 <= MAX_TASK_MIB << 20, "a task may be {MAX_TASK_MIB} MiB at most");
    let text = String::from_utf8(bytes).ok().context("the task on stdin is not UTF-8 text")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end().into())
}
