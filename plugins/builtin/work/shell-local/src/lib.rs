//! Provides `shell`: each command is a fresh `bash -c` on this machine, confined as far as the system allows.

mod denial;
#[cfg(target_os = "linux")]
mod linux;
mod running;
#[cfg(not(target_os = "linux"))]
mod unconfined;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(not(target_os = "linux"))]
use unconfined as system;

use denial::Diagnosis;
use running::{Launch, Running, Variable};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use system::{Confiner, Method};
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
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
struct Settings {
    /// The shell.
    bash: PathBuf,
    /// The program that confines it.
    bubblewrap: PathBuf,
    /// Where that program cannot be used, whether commands run under Landlock and seccomp alone without a question.
    accept_landlock: bool,
    /// Variables that commands get although they look like secrets.
    pass_env: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { bash: "bash".into(), bubblewrap: "bwrap".into(), accept_landlock: false, pass_env: Vec::new() }
    }
}

#[tenon_sdk::plugin(name = "shell-local", provides(Shell))]
fn apply(ctx: Context, credentials: Optional<Credentials>, Config(settings): Config<Settings>) -> Result<()> {
    let confiner = Confiner::new(&settings);
    Shell::provide(&ctx, Service(Arc::new(Local { settings, credentials, confiner }))).map(drop)
}

struct Local {
    settings: Settings,
    credentials: Optional<Credentials>,
    confiner: Confiner,
}

/// How a command would be run.
#[derive(Default)]
struct Plan {
    method: Option<Method>,
    /// What is not enforced.
    shortfall: Option<String>,
}

impl Plan {
    /// `gaps` are the method's, which come on top of the policy's own loopholes.
    #[cfg(target_os = "linux")]
    fn confined(method: Method, policy: &Policy, gaps: Option<String>) -> Self {
        let all = Vec::from_iter(policy.loopholes.iter().cloned().chain(gaps));
        Self { method: Some(method), shortfall: (!all.is_empty()).then(|| all.join("; ")) }
    }

    fn unconfined(cause: &str) -> Self {
        Self { method: None, shortfall: Some(format!("commands would run unconfined, since {cause}")) }
    }
}

impl Local {
    async fn plan(&self, policy: &Policy) -> Plan {
        if policy.mode == Mode::DangerFullAccess { Plan::default() } else { self.confiner.plan(policy).await }
    }

    async fn start(&self, command: ShellCommand) -> Result<Started> {
        let ShellCommand { script, workdir, timeout_ms, policy, accepted_shortfall } = command;
        let Plan { method, shortfall } = self.plan(&policy).await;
        if let Some(shortfall) = shortfall.filter(|shortfall| accepted_shortfall.as_ref() != Some(shortfall)) {
            bail!("the command was not run: {shortfall}");
        }
        let folder = policy.locate(workdir.as_deref().unwrap_or(Path::new(".")), Access::Read)?;
        ensure!(folder.is_dir(), "cannot run in {}: there is no such folder", folder.display());
        folder.join(".").metadata().with_context(|| format!("cannot run in {}", folder.display()))?;
        let variables = self.environment(policy.network || policy.mode == Mode::DangerFullAccess)?;
        let withheld =
            Vec::from_iter(variables.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name.clone()));
        let mut launch = match &method {
            Some(method) => method.confine(&policy, &folder, &self.settings.bash, variables)?,
            None => Launch::of(tenon_spawn::command(&self.settings.bash)).with(variables),
        };
        launch.command.args(["-c", "--", &script]).current_dir(&folder);
        launch.command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let running = Running::start(launch, timeout_ms)?;
        Ok(Started { running, diagnosis: method.map(|method| Diagnosis::new(policy, folder, &method, withheld)) })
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

struct Started {
    running: Running,
    /// Of a confined command, until it has ended.
    diagnosis: Option<Diagnosis>,
}

impl Started {
    async fn next(&mut self) -> Result<ShellEvent> {
        let event = self.running.next().await?;
        if let ShellEvent::Exit(exit) = &event {
            // The exit comes again at the next call.
            let notice = self.diagnosis.take().and_then(|diagnosis| diagnosis.notice(exit));
            return Ok(notice.map_or(event, ShellEvent::Stderr));
        }
        if let Some(diagnosis) = &mut self.diagnosis {
            diagnosis.observe(&event);
        }
        Ok(event)
    }
}

struct Service(Arc<Local>);

impl ShellService for Service {
    async fn shortfall(&self, policy: Policy) -> Result<Option<String>> {
        Ok(self.0.plan(&policy).await.shortfall)
    }

    fn run(&self, command: ShellCommand) -> Result<Stream<ShellEvent>> {
        let local = self.0.clone();
        let started = stream::once_future(async move { local.start(command).await });
        Ok(Stream::new(started.flat_map(|started| {
            stream::try_unfold(Some(started), async |running: Option<Result<Started>>| {
                let Some(mut running) = running.transpose()? else { return Ok(None) };
                let event = running.next().await?;
                let goes_on = !matches!(event, ShellEvent::Exit(_));
                Ok(Some((event, goes_on.then_some(Ok(running)))))
            })
        })))
    }
}
