//! Provides `shell`: each command is a fresh `bash -c` on this machine, which bubblewrap confines.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(not(target_os = "linux"))]
#[path = "unconfined.rs"]
mod bubblewrap;
mod running;
#[cfg(target_os = "linux")]
mod seccomp;

use bubblewrap::Bubblewrap;
use running::{Launch, Running, Variable};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Mode, Policy};
use tenon_harness::shell::{Shell, ShellCommand, ShellEvent, ShellService};
use tenon_sdk::futures_lite::stream;

/// Nobody is there to page, edit or type a password.
const UNATTENDED: [(&str, &str); 7] = [
    ("NO_COLOR", "1"),
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The shell.
    bash: PathBuf,
    /// The program that confines it.
    bubblewrap: PathBuf,
    /// Variables that commands get although they look like secrets.
    pass_env: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { bash: "bash".into(), bubblewrap: "bwrap".into(), pass_env: Vec::new() }
    }
}

#[tenon_sdk::plugin(name = "shell-local", provides(Shell))]
fn apply(ctx: Context, credentials: Optional<Credentials>, Config(settings): Config<Settings>) -> Result<()> {
    let bubblewrap = Bubblewrap::new(settings.bubblewrap.clone());
    Shell::provide(&ctx, Service(Arc::new(Local { settings, credentials, bubblewrap }))).map(drop)
}

struct Local {
    settings: Settings,
    credentials: Optional<Credentials>,
    bubblewrap: Bubblewrap,
}

impl Local {
    /// The program that confines under this policy, if any does, and what is not enforced.
    async fn confinement(&self, policy: &Policy) -> (Option<PathBuf>, Option<String>) {
        if policy.mode == Mode::DangerFullAccess {
            return (None, None);
        }
        match self.bubblewrap.find(policy).await {
            Ok(program) => (Some(program), (!policy.loopholes.is_empty()).then(|| policy.loopholes.join("; "))),
            Err(error) => (None, Some(format!("commands would run unconfined, since {error:#}"))),
        }
    }

    async fn start(&self, command: ShellCommand) -> Result<Running> {
        let ShellCommand { script, workdir, timeout_ms, policy, accepted_shortfall } = command;
        let (confiner, shortfall) = self.confinement(&policy).await;
        if let Some(shortfall) = shortfall.filter(|shortfall| accepted_shortfall.as_ref() != Some(shortfall)) {
            bail!("the command was not run: {shortfall}");
        }
        let folder = policy.locate(workdir.as_deref().unwrap_or(Path::new(".")), Access::Read)?;
        ensure!(folder.is_dir(), "cannot run in {}: there is no such folder", folder.display());
        let variables = self.environment(policy.network || policy.mode == Mode::DangerFullAccess)?;
        let mut launch = match confiner {
            Some(program) => bubblewrap::confine(&program, &policy, &folder, &self.settings.bash, variables)?,
            None => Launch::of(tenon_spawn::command(&self.settings.bash)).with(variables),
        };
        launch.command.args(["-c", "--", &script]).current_dir(&folder);
        launch.command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Running::start(launch, timeout_ms)
    }

    fn environment(&self, has_network: bool) -> Result<Vec<Variable>> {
        let (credentials, mut variables) = (self.credentials.get(), Vec::new());
        for (name, value) in env::vars_os() {
            let text = value.to_string_lossy();
            let is_withheld = !self.settings.pass_env.iter().any(|passed| name == passed.as_str())
                && (tenon_spawn::is_secret(&name)
                    || (has_password(&text) && !(has_network && is_proxy(&name.to_string_lossy())))
                    || credentials.map(|credentials| credentials.redact(&text)).transpose()?.flatten().is_some());
            variables.push((name, (!is_withheld).then_some(value)));
        }
        // So that `tenon new` finds the binary that will load its plugin.
        let own_folder = env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
        if let Some(Ok(path)) =
            env::var_os("PATH").map(|path| env::join_paths(env::split_paths(&path).chain(own_folder)))
        {
            variables.push(("PATH".into(), Some(path)));
        }
        variables.extend(UNATTENDED.map(|(name, value)| (name.into(), Some(value.into()))));
        Ok(variables)
    }
}

/// Whether `text` has a URL of the form `scheme://user:password@host`.
fn has_password(text: &str) -> bool {
    let mut authorities = text.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ']).next());
    authorities.any(|authority| authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':')))
}

fn is_proxy(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with("_proxy")
}

struct Service(Arc<Local>);

impl ShellService for Service {
    async fn shortfall(&self, policy: Policy) -> Result<Option<String>> {
        Ok(self.0.confinement(&policy).await.1)
    }

    fn run(&self, command: ShellCommand) -> Result<Stream<ShellEvent>> {
        let local = self.0.clone();
        let started = stream::once_future(async move { local.start(command).await });
        Ok(Stream::new(started.flat_map(|started| {
            stream::try_unfold(Some(started), async |running: Option<Result<Running>>| {
                let Some(mut running) = running.transpose()? else { return Ok(None) };
                let event = running.next().await?;
                let goes_on = !matches!(event, ShellEvent::Exit(_));
                Ok(Some((event, goes_on.then_some(Ok(running)))))
            })
        })))
    }
}
