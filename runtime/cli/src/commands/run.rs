//! `tenon run`, and `tenon --profile NAME [ARGS]`.

use crate::agent::{FRONT_END_SERVICE, stdio};
use crate::boot::{self, Host, Launch, Tree, TreeOptions};
use crate::output::{self, Usage};
use crate::stop::Stop;
use anyhow::{Result, bail};
use clap::{Args as _, Command, FromArgMatches};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    tree: TreeOptions,
}

/// The arguments of a command that is short for a profile. Its front end answers `--help`.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct FrontEnd {
    #[command(flatten)]
    tree: TreeOptions,
    /// For the front end
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

impl FrontEnd {
    pub fn run(mut self, profile: &str) -> Result<ExitCode> {
        let mut options = TreeOptions::augment_args(Command::new("tenon").no_binary_name(true).disable_help_flag(true));
        self.take_late_options(&mut options);
        if let Some(other) = self.tree.profile.name.replace(profile.into()).filter(|name| name != profile) {
            bail!(Usage(format!("`tenon {profile}` runs the profile {profile}, not {other}")));
        }
        let asks_for_help = self.args.iter().any(|word| word == "--help" || word == "-h");
        let code = front_end(&self.tree, self.args)?;
        if asks_for_help {
            output::print(options.help_template("\nOptions of every profile:\n{options}").render_help())?;
        }
        Ok(code)
    }

    /// These front ends take no free text, so the tree's options count wherever they stand.
    fn take_late_options(&mut self, options: &mut Command) {
        options.build();
        let (mut words, mut late) = (std::mem::take(&mut self.args).into_iter(), Vec::new());
        while let Some(word) = words.next() {
            let name = word.strip_prefix("--").and_then(|rest| rest.split('=').next());
            match options.get_arguments().find(|option| option.get_long() == name) {
                Some(option) if option.get_action().takes_values() && !word.contains('=') => {
                    late.extend([word].into_iter().chain(words.next()));
                }
                Some(_) => late.push(word),
                None => self.args.push(word),
            }
        }
        let late = options.try_get_matches_from_mut(late).and_then(|found| TreeOptions::from_arg_matches(&found));
        self.tree.extend(late.unwrap_or_else(|error| error.exit()));
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    host(&args.tree, Vec::new(), |tree, _| {
        let (profile, plugins) = (&tree.profile.name, tree.profile.home.plugins());
        tracing::info!(
            "host {} runs the profile {profile}; drop libraries in {}",
            std::process::id(),
            plugins.display()
        );
        Ok(())
    })
}

/// Boots a profile, and runs until its front end asks to exit.
pub fn front_end(options: &TreeOptions, args: Vec<String>) -> Result<ExitCode> {
    let first = args.first().cloned();
    host(options, args, |tree, host| {
        let is_read =
            || host.runtime.status().plugins.iter().any(|row| row.inject.iter().any(|it| it == FRONT_END_SERVICE));
        match first {
            Some(first) if !is_read() => {
                bail!(Usage(format!(
                    "unexpected argument `{first}`: the profile {} has no front end",
                    tree.profile.name
                )))
            }
            _ => Ok(()),
        }
    })
}

fn host(options: &TreeOptions, args: Vec<String>, booted: impl FnOnce(&Tree, &Host) -> Result<()>) -> Result<ExitCode> {
    let tree = Tree::open(options)?;
    if options.dump_config {
        let adds_rows = |arg: &&String| tree.profile.shipped().options.iter().any(|(word, _)| word == arg);
        if let Some(arg) = args.iter().find(|arg| !adds_rows(arg)) {
            bail!(Usage(format!("unexpected argument `{arg}`: --dump-config runs no front end")));
        }
        return boot::dump(tree.builder(Launch { args, ..Launch::default() }));
    }
    if tree.profile.shipped().owns_stdio_without.is_some_and(|word| args.iter().all(|arg| arg != word)) {
        // A library may print as soon as it is loaded.
        stdio::reserve()?;
    }
    let stop = Stop::on_signals()?;
    let builder = tree.builder(Launch { args, stop: stop.clone() });
    let host = tree.start(if tree.profile.shipped().one_shot { builder.strict() } else { builder })?;
    booted(&tree, &host)?;
    Ok(stop.wait().into())
}
