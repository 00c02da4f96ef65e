//! The `tenon` command.

mod agent;
mod boot;
mod builds;
mod cargo;
mod child;
mod commands;
mod control;
mod files;
mod home;
mod logs;
mod output;
mod profile;
mod receipt;
mod ship;
mod stop;

use boot::TreeOptions;
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::{call, check, dev, inspect, new, plugin, run, status};
use std::ffi::OsString;
use std::process::ExitCode;
use tracing::Level;

const EXAMPLES: &str = "\
Examples:
  tenon new greet                          Start a plugin, with its SDK and manual
  tenon dev greet                          Build it, and swap it on every save
  tenon tool greet '{\"name\":\"Ada\"}'        Run its tool, from another terminal
  tenon plugin add ./greet                 Install it
  tenon web                                Talk to the agent in a browser
  tenon --profile headless \"Greet Ada\"     Give the agent one task
  tenon run --plugins ./plugins            Host a folder of libraries

Environment:
  TENON_HOME  The home folder [default: ~/.tenon]
  TENON_LOG   What to log, such as `debug` or `warn,greeter=trace`";

/// Hosts native plugins and swaps them while they run.
#[derive(Parser)]
#[command(name = "tenon", version, arg_required_else_help = true, after_help = EXAMPLES)]
#[command(override_usage = "tenon <COMMAND>\n       tenon --profile <NAME> [OPTIONS] [ARGS]...")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    tree: TreeOptions,
    /// For the profile's front end: everything from the first argument that is not one of the options
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Host plugins and follow their files until interrupted
    Run(run::Args),
    /// Start a plugin
    New(new::Args),
    /// Build a plugin or a workspace of them, host it, and rebuild and swap it on every save
    Dev(dev::Args),
    /// Serve the agent and the plugin tree to a browser; short for `--profile web`
    Web(run::FrontEnd),
    /// Serve the plugins' tools to an MCP client; short for `--profile mcp`
    Mcp(run::FrontEnd),
    /// Call a service in the running host
    Call(call::Args),
    /// Run one tool through the whole pipeline, with no model
    Tool(agent::tool::Args),
    /// Show the running host's plugins
    Status(status::Args),
    /// Show a library's manifest, without running it
    Inspect(inspect::Args),
    /// Say whether the configuration would boot, without applying any plugin
    Check(check::Args),
    /// Manage a profile's plugins
    Plugin(plugin::Args),
    #[command(flatten)]
    Ship(ship::Command),
    /// Print a script that completes tenon's commands in a shell
    Completions {
        /// In bash, for one: source <(tenon completions bash)
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    tenon_spawn::keep_exit_statuses();
    child::serve_if_child();
    let cli = parse(std::env::args_os().collect());
    let is_host = matches!(cli.command, Some(Command::Run(_) | Command::Dev(_) | Command::Web(_)));
    let outcome = logs::install(if is_host { Level::INFO } else { Level::WARN }).and_then(|()| match cli.command {
        None if asks_for_help(&cli) => front_end_help(cli),
        None => run::front_end(&cli.tree, cli.args),
        Some(Command::Run(args)) => run::run(&args),
        Some(Command::Web(args)) => args.run("web"),
        Some(Command::Mcp(args)) => args.run("mcp"),
        Some(Command::New(args)) => new::run(args),
        Some(Command::Completions { shell }) => completions(shell),
        Some(Command::Dev(args)) => dev::run(&args),
        Some(Command::Plugin(args)) => plugin::run(args),
        Some(Command::Call(args)) => call::run(args),
        Some(Command::Tool(args)) => agent::tool::run(args),
        Some(Command::Status(args)) => status::run(&args),
        Some(Command::Inspect(args)) => inspect::run(&args),
        Some(Command::Check(args)) => check::run(&args),
        Some(Command::Ship(command)) => ship::run(command),
    });
    let code = outcome.unwrap_or_else(|error| output::report(&error));
    #[cfg(unix)]
    if code == ExitCode::FAILURE
        && let Ok(home) = home::Home::find()
    {
        home.explain_lockout();
    }
    code
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tenon", &mut script);
    output::print(String::from_utf8(script)?.trim_end()).map(|()| ExitCode::SUCCESS)
}

fn asks_for_help(cli: &Cli) -> bool {
    let is_next = cli.args.first().is_some_and(|word| word == "--help" || word == "-h");
    is_next && cli.command.is_none() && cli.tree.profile.name.is_some()
}

/// A profile that has no front end gets the general help.
fn front_end_help(cli: Cli) -> anyhow::Result<ExitCode> {
    match run::front_end(&cli.tree, cli.args) {
        Err(error) if error.is::<output::Usage>() => {
            output::print(Cli::command().render_help().to_string().trim_end()).map(|()| ExitCode::SUCCESS)
        }
        outcome => outcome,
    }
}

fn parse(mut words: Vec<OsString>) -> Cli {
    let matches = Cli::command().try_get_matches_from(&words).unwrap_or_else(|error| {
        // After a profile's name, `--help` is one of the front end's arguments.
        let matches = Cli::command().disable_help_flag(true).try_get_matches_from(&words).ok();
        let is_for_front_end = |matches: &_| Cli::from_arg_matches(matches).is_ok_and(|cli| asks_for_help(&cli));
        matches.filter(is_for_front_end).unwrap_or_else(|| error.exit())
    });
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match matches.subcommand_name() {
        // Options that come before a command are that command's.
        Some(name) if cli.tree != TreeOptions::default() => {
            // An option's value may be the same word, and then what comes before it is incomplete.
            let is_command = |at: &usize| words[*at] == name && Cli::try_parse_from(&words[..*at]).is_ok();
            let at = (1..words.len()).find(is_command).unwrap_or(1);
            words[1..=at].rotate_right(1);
            Cli::parse_from(words)
        }
        None if cli.tree.profile.name.is_none() && !(cli.tree.dump_config && cli.args.is_empty()) => {
            // With no front end to take the words, clap can say which of them is misspelt.
            let commands = clap::Command::new("tenon").subcommand_required(true);
            let mut commands = Command::augment_subcommands(<TreeOptions as clap::Args>::augment_args(commands));
            let missing = commands.error(ErrorKind::MissingSubcommand, "give a command or `--profile NAME`");
            commands.try_get_matches_from(words).err().unwrap_or(missing).exit()
        }
        _ => cli,
    }
}
