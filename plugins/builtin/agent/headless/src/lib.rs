//! The front end of `tenon --profile headless`: one task, its answer on stdout, and a truthful exit code.

mod args;
mod report;
mod terminal;

use args::Args;
use std::io::{IsTerminal, stderr};
use tenon_harness::agent::TurnEnd;
use tenon_harness::approval::ApprovalRequest;
use tenon_harness::command::{self, CommandRan};
use tenon_harness::launcher::Launcher;
use tenon_harness::llm::{ModelSettings, providers};
use tenon_harness::prelude::*;
use tenon_harness::question::Ask;
use tenon_harness::record::{InboxAdded, Logged};
use tenon_harness::session::Appended;

/// Handed to the next build, so that a swap does not run the task again.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    session: Option<String>,
    /// The first record of this run.
    from: u64,
}

#[derive(Clone)]
struct Run {
    ctx: Context,
    launcher: Launcher,
    sessions: Sessions,
    agents: Agents,
    progress: State<Progress>,
}

#[tenon_sdk::plugin(name = "headless", intercepts(ApprovalRequest, Ask))]
fn apply(
    ctx: Context,
    launcher: Launcher,
    sessions: Sessions,
    agents: Agents,
    progress: State<Progress>,
) -> Result<()> {
    terminal::listen(&ctx)?;
    let run = Run { ctx: ctx.clone(), launcher, sessions, agents, progress };
    let args = Args::parse(run.launcher.args()?);
    let (json, is_watched) = (args.as_ref().is_ok_and(|args| args.json), stderr().is_terminal());
    if json || is_watched {
        let run = run.clone();
        ctx.on(move |appended: Appended| match run.progress.lock().session.as_ref() == Some(&appended.session) {
            true if json => run.print(&report::json_line(&appended)?).map(drop),
            true => report::progress(&appended.record),
            false => Ok(()),
        })?;
    }
    let stopping = run.clone();
    ctx.defer_async(async move || stopping.cancel_if_exiting().await)?;
    ctx.spawn(async move {
        run.launcher.booted().await?;
        let outcome = match args {
            Ok(args) => run.task(args, is_watched && !json).await,
            Err(usage) => Err(usage.into()),
        };
        run.launcher.exit(outcome.unwrap_or_else(report::failure))
    })?;
    Ok(())
}

impl Run {
    /// With nobody reading, the task ends as a program does on SIGPIPE.
    fn print(&self, line: &str) -> Result<bool> {
        let printed = report::print(line);
        if let Err(error) = &printed {
            let is_closed = error.kind() == std::io::ErrorKind::BrokenPipe;
            self.launcher.exit(if is_closed {
                141
            } else {
                report::failure(anyhow!("cannot write to stdout: {error}"))
            })?;
        }
        Ok(printed.is_ok())
    }

    async fn task(&self, args: Args, show_session: bool) -> Result<u8> {
        if args.list {
            let own = self.sessions.list()?.into_iter().filter(|summary| summary.header.ancestors.is_empty());
            let lines = Vec::from_iter(own.map(|summary| report::listed(&summary)));
            return if lines.is_empty() { Ok(0) } else { self.print(&lines.join("\n")).map(|_| 0) };
        }
        if self.progress.lock().session.is_none() {
            let prompt = args.prompt().await?;
            let model = args.model.as_deref().map(|name| self.model(name)).transpose()?;
            let session = self.open(&args)?;
            let _hold = self.sessions.hold(&session)?;
            *self.progress.lock() = Progress { session: Some(session.clone()), from: self.sessions.sync(&session)? };
            model.map(|model| self.sessions.log(&session, &model)).transpose()?;
            let agent = self.sessions.describe(&session)?.header.agent();
            match command::run(&self.ctx, &self.sessions, &agent, &prompt).await? {
                Some(CommandRan { text, failed: true, .. }) if args.resume.is_some() => bail!("{text}"),
                Some(CommandRan { text, failed: true, .. }) => {
                    // It would otherwise be what `last` names.
                    self.sessions.delete(&session)?;
                    bail!("{text}")
                }
                Some(_) if args.json => return Ok(0),
                Some(CommandRan { text, .. }) => return self.print(&text).map(|_| 0),
                None => self.agents.followup(&session, &prompt)?,
            }
        }
        let Progress { session, from } = self.progress.lock().clone();
        let session = session.context("the task has no session")?;
        let end = self.end(&session, from).await?.context("the task was not run")?;
        if !args.json {
            self.sessions
                .last_answer(&session, from)?
                .map(|answer| self.print(&report::answer(&answer)))
                .transpose()?;
        }
        report::end(&end, &session, show_session);
        Ok(u8::from(end != TurnEnd::Completed))
    }

    /// How the last turn ends, unless it is from before the record `from`.
    async fn end(&self, session: &str, from: u64) -> Result<Option<TurnEnd>> {
        let end = self.agents.when_idle(session).await?;
        let has_run = self.sessions.latest(session, InboxAdded::TYPE)?.is_some_and(|input| input.seq >= from);
        Ok(end.filter(|_| has_run))
    }

    fn model(&self, name: &str) -> Result<ModelSettings> {
        let (provider, model) = name.split_once('/').unwrap_or((name, ""));
        let known = Vec::from_iter(providers(&self.ctx)?.into_keys());
        ensure!(
            known.iter().any(|it| it == provider),
            "there is no provider `{provider}` (there are: {})",
            known.join(", ")
        );
        Ok(ModelSettings { provider: provider.into(), model: model.into(), ..ModelSettings::default() })
    }

    fn open(&self, args: &Args) -> Result<String> {
        let find = |session: &str| -> Result<String> {
            if session != "last" {
                return Ok(session.into());
            }
            let cwd = std::env::current_dir()?;
            let mut headers = self.sessions.list()?.into_iter().map(|summary| summary.header);
            let last = headers.find(|header| header.cwd == cwd && header.ancestors.is_empty());
            Ok(last.with_context(|| format!("no conversation has been held in {}", cwd.display()))?.id)
        };
        match (&args.resume, &args.fork) {
            (Some(session), _) => find(session),
            (_, Some(session)) => Ok(self.sessions.fork(&find(session)?, None, None)?.id),
            _ => Ok(self.sessions.create(None, None)?.id),
        }
    }

    /// After a signal, the turn is closed in the log while the plugins that it needs are still there.
    async fn cancel_if_exiting(&self) -> Result<()> {
        let Progress { session, from } = self.progress.lock().clone();
        if let Some(session) = session
            && self.launcher.is_exiting()?
            && self.agents.running()?.contains(&session)
        {
            self.agents.cancel(&session, "user", false)?;
            self.end(&session, from).await?.inspect(|end| report::end(end, &session, true));
        }
        Ok(())
    }
}
