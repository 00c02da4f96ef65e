//! Slash commands, such as `/compact`: lines that a front end runs and does not send to the model.
//!
//! ```
//! use tenon_harness::command::{Command, Invocation};
//! use tenon_harness::prelude::*;
//!
//! #[tenon_sdk::plugin(name = "where")]
//! fn apply(commands: Registry<Command>) -> Result<()> {
//!     let run = Callback::new(|invocation: Invocation| Ok(invocation.agent.cwd.display().to_string()));
//!     commands.add("where", Command { description: "Show the working directory".into(), run }).map(drop)
//! }
//! ```

use crate::agent::Agent;
use crate::record::Logged;
use crate::session::Sessions;
use tenon_sdk::prelude::*;

/// A command. Its key is its name, without the slash.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "commands")]
pub struct Command {
    /// One line, for a menu.
    pub description: String,
    /// Runs it, and gives a text for the user.
    pub run: Callback<Invocation, String>,
}

/// What a [`Command`] is run with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    /// In whose conversation.
    pub agent: Agent,
    /// The rest of the line, trimmed.
    pub arguments: String,
}

/// A command has run. The model does not see this.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommandRan {
    /// Its name.
    pub name: String,
    /// The rest of its line.
    pub arguments: String,
    /// What it said, or why it failed.
    pub text: String,
    /// Whether it failed.
    pub failed: bool,
}

impl Logged for CommandRan {
    const TYPE: &'static str = "command/ran";
}

/// The name and description of each command that `agent` has, or of the global ones, by name.
pub fn list(ctx: &Context, agent: Option<&Agent>) -> Result<Vec<(String, String)>> {
    let commands = Agent::view(agent, ctx)?.registry::<Command>()?.entries()?;
    let mut listed = Vec::from_iter(commands.into_iter().map(|command| (command.key, command.value.description)));
    listed.sort();
    Ok(listed)
}

/// Runs `line` and logs the outcome, if its first word is `/` and a command's name. Any other line is a prompt.
pub async fn run(ctx: &Context, sessions: &Sessions, agent: &Agent, line: &str) -> Result<Option<CommandRan>> {
    let Some(line) = line.trim().strip_prefix('/') else { return Ok(None) };
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let commands = Agent::view(Some(agent), ctx)?.registry::<Command>()?.entries()?;
    let Some(command) = commands.iter().find(|command| command.key == name) else { return Ok(None) };
    let _hold = sessions.hold(&agent.session)?;
    let arguments = rest.trim().to_owned();
    let outcome = command.run.call_async(Invocation { agent: agent.clone(), arguments: arguments.clone() }).await;
    let (failed, text) = (outcome.is_err(), outcome.unwrap_or_else(|error| format!("{error:#}")));
    let ran = CommandRan { name: name.into(), arguments, text, failed };
    sessions.log(&agent.session, &ran)?;
    sessions.sync(&agent.session)?;
    Ok(Some(ran))
}
