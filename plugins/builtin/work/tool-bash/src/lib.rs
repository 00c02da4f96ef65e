//! The `bash` tool.

mod capture;
mod live;
mod outcome;

use capture::Capture;
use live::LiveCard;
use outcome::{Finished, Outcome};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use tenon_harness::jobs::{Jobs, NewJob, Progress};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Escalation, Mode, Sandbox};
use tenon_harness::shell::{Shell, ShellCommand, ShellEvent};
use tenon_sdk::futures_lite::{future, stream};

/// A job has one output, and only one pipe keeps the order in which it was printed.
const ONE_STREAM: &str = "exec 2>&1; ";
/// Linux takes no argument of 128 KiB.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1 - ONE_STREAM.len();

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The time limit of a call that names none.
    timeout_ms: u64,
    /// The longest that a call may name.
    max_timeout_ms: u64,
    /// How much of the end of each of stdout and stderr the model gets.
    max_output_bytes: NonZeroUsize,
    /// How much of the start of a longer one is saved in a file.
    max_spill_bytes: usize,
    /// Whether a command can be run as a job.
    enable_run_in_background: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timeout_ms: 60_000,
            max_timeout_ms: 600_000,
            max_output_bytes: const { NonZeroUsize::new(64_000).unwrap() },
            max_spill_bytes: 64 << 20,
            enable_run_in_background: true,
        }
    }
}

/// Run a command with `bash -c`.
/// Each call has a fresh shell and no input, and what it leaves running is killed when it ends.
/// For files, prefer the tools that read, edit and search them.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The command.
    command: String,
    /// What it does, in a few words for the user.
    description: Option<String>,
    /// When to stop it, in milliseconds.
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<NonZeroU64>,
    /// Where to run it; by default in the working directory.
    workdir: Option<PathBuf>,
    /// Run it as a job with no time limit, and return its id at once. You are told when it ends.
    run_in_background: Option<bool>,
    #[serde(flatten)]
    escalation: Escalation,
}

#[tenon_sdk::plugin(name = "tool-bash")]
fn apply(
    ctx: Context,
    _: Tools,
    shell: Shell,
    sandbox: Sandbox,
    jobs: Optional<Jobs>,
    credentials: Optional<Credentials>,
    Config(settings): Config<Settings>,
) -> Result<()> {
    let has_background = settings.enable_run_in_background;
    let limits = format!("By default {}, and at most {}.", settings.timeout_ms, settings.max_timeout_ms);
    let bash = Arc::new(Bash { ctx: ctx.clone(), shell, sandbox, jobs, credentials, settings });
    let tool = Tool::with_call("bash", async move |arguments: Arguments, call: Call| bash.run(arguments, &call).await)
        .validate(move |Arguments { command, run_in_background, .. }| {
            ensure!(!command.trim().is_empty(), "the command is empty");
            ensure!(!command.contains('\0'), "the command has a NUL character");
            ensure!(command.len() <= MAX_COMMAND_BYTES, "the command is over 128 KiB; write it to a file and run that");
            ensure!(has_background || *run_in_background != Some(true), "`run_in_background` is switched off");
            Ok(())
        })
        .call_card(|arguments| card(arguments, None))
        .result_card(|arguments, outcome| card(arguments, Some(outcome)))
        .render(|_, outcome| outcome.text())
        .meta(|_, outcome| outcome.meta())
        .never_spill();

    let (name, mut entry) = tool.into_entry()?;
    let mut schema: Value = serde_json::from_str(&entry.parameters)?;
    schema["properties"]["timeoutMs"]["description"] = format!("When to stop it, in milliseconds. {limits}").into();
    if let Some(properties) = schema["properties"].as_object_mut().filter(|_| !has_background) {
        properties.retain(|name, _| name != "run_in_background");
    }
    entry.parameters = schema.to_string();
    ctx.registry()?.add(&name, entry).map(drop)
}

fn card(arguments: &Arguments, outcome: Option<&Outcome>) -> Card {
    let (output, exit) = match outcome {
        Some(Outcome::Foreground(finished)) => (Some(finished.output()), finished.exit.clone()),
        other => (other.map(Outcome::text), Default::default()),
    };
    Card::Terminal {
        title: arguments.command.clone(),
        description: arguments.description.clone(),
        cwd: arguments.workdir.clone(),
        output,
        exit_code: exit.exit_code,
        signal: exit.signal,
    }
}

struct Bash {
    ctx: Context,
    shell: Shell,
    sandbox: Sandbox,
    jobs: Optional<Jobs>,
    credentials: Optional<Credentials>,
    settings: Settings,
}

impl Bash {
    async fn run(&self, arguments: Arguments, call: &ToolCall) -> Result<Outcome> {
        let live = LiveCard::new(&self.ctx, &self.credentials, call, card(&arguments, None));
        let Arguments { command: script, description, timeout_ms, workdir, run_in_background, escalation } = arguments;
        let policy = self.sandbox.policy(call.clone(), escalation).await?;
        let accepted_shortfall = self.shell.shortfall(policy.clone()).await?;
        if let Some(shortfall) = &accepted_shortfall {
            let reason = format!("the sandbox cannot enforce {}: {shortfall}", policy.mode);
            self.sandbox.approve(call.clone(), reason).await?;
        }
        let command = ShellCommand { script, workdir, timeout_ms: None, policy, accepted_shortfall };
        if run_in_background == Some(true) {
            let label = description.unwrap_or_else(|| command.script.lines().next().unwrap_or_default().into());
            return self.start_job(command, label, call.agent.clone());
        }
        let limit = timeout_ms.map_or(self.settings.timeout_ms, Into::into).min(self.settings.max_timeout_ms);
        self.run_to_end(command, limit, live).await.map(Outcome::Foreground)
    }

    fn capture(&self, command: &ShellCommand) -> Capture {
        Capture::new(command.policy.spill.clone(), self.settings.max_output_bytes.get(), self.settings.max_spill_bytes)
    }

    async fn run_to_end(&self, command: ShellCommand, timeout_ms: u64, mut live: LiveCard<'_>) -> Result<Finished> {
        let (mut stdout, mut stderr) = (self.capture(&command), self.capture(&command));
        let confined = command.policy.mode != Mode::DangerFullAccess;
        let mut events = self.shell.run(ShellCommand { timeout_ms: Some(timeout_ms), ..command })?;
        loop {
            let event = live.next(&mut events).await?.context("the shell did not say how the command ended")?;
            if let ShellEvent::Stdout(text) | ShellEvent::Stderr(text) = &event {
                live.push(text);
            }
            match event {
                ShellEvent::Stdout(text) => stdout.push(&text),
                ShellEvent::Stderr(text) => stderr.push(&text),
                ShellEvent::Exit(exit) => {
                    return Ok(Finished {
                        stdout: stdout.finish(),
                        stderr: stderr.finish(),
                        exit,
                        timeout_ms,
                        confined,
                    });
                }
            }
            // A flood of output must not keep a cancel from being noticed.
            future::yield_now().await;
        }
    }

    fn start_job(&self, command: ShellCommand, label: String, owner: Option<Agent>) -> Result<Outcome> {
        let jobs = self.jobs.get().context("there are no background jobs here; run it in the foreground")?;
        let mut capture = self.capture(&command);
        let command = ShellCommand { script: format!("{ONE_STREAM}{}", command.script), ..command };
        let progress = self.shell.run(command)?.flat_map(move |event| {
            stream::iter(match event {
                Ok(event) => report(event, &mut capture),
                Err(error) => vec![Err(error)],
            })
        });
        let job_id = jobs.start(NewJob { kind: "bash".into(), label, owner, progress: Stream::new(progress) })?;
        Ok(Outcome::Background { job_id })
    }
}

/// The file is named as soon as there is one, since a server's job may never end.
fn report(event: ShellEvent, capture: &mut Capture) -> Vec<Result<Progress>> {
    let before = capture.whereabouts();
    match event {
        ShellEvent::Stdout(text) | ShellEvent::Stderr(text) => {
            capture.push(&text);
            let detail = capture.whereabouts().filter(|now| before.as_ref() != Some(now)).map(Progress::Detail);
            detail.into_iter().chain([Progress::Output(text)]).map(Ok).collect()
        }
        ShellEvent::Exit(exit) => {
            let ending = Vec::from_iter([outcome::ending(&exit)].into_iter().chain(before)).join("; ");
            vec![if exit.exit_code == Some(0) { Ok(Progress::Detail(ending)) } else { Err(anyhow!(ending)) }]
        }
    }
}
