//! Provides `sandbox`: each conversation's mode, the policy of each call, and escalation by approval.

mod dotenv;
mod draft;
mod git;
mod git_config;
mod git_index;
mod known;
mod links;
mod places;
mod sources;
mod store;
mod survey;
mod tracked;
mod tree;

use places::{Folders, Planner};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tenon_harness::approval::{Approval, ApprovalRequest, Verdict};
use tenon_harness::command::{Command, Invocation};
use tenon_harness::host::Host;
use tenon_harness::prelude::*;
use tenon_harness::prompt::{Fact, Situation};
use tenon_harness::sandbox::{Escalation, Mode, ModeSet, Policy, Protected, Sandbox, SandboxService};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The mode of a conversation that has set none, and of calls that belong to none.
    mode: Mode,
    /// Whether confined commands share the host's network, its loopback ports included.
    network: bool,
    /// Whether `.git` can be written, apart from its hooks and configuration.
    write_git: bool,
    /// More folders that `workspace-write` can write.
    writable: Vec<PathBuf>,
    /// More paths that cannot be written.
    protected: Vec<PathBuf>,
    /// More paths that cannot be read.
    hidden: Vec<PathBuf>,
    /// Paths that can be read although they would be hidden.
    readable: Vec<PathBuf>,
}

#[tenon_sdk::plugin(name = "sandbox-policy", provides(Sandbox))]
fn apply(
    ctx: Context,
    host: Host,
    sessions: Sessions,
    approval: Optional<Approval>,
    Config(settings): Config<Settings>,
) -> Result<()> {
    let network = settings.network;
    let planner = Arc::new(Planner::new(settings));
    Sandbox::provide(&ctx, Service { host, sessions, approval, protected: ctx.registry()?, planner })?;

    let sandbox = ctx.get::<Sandbox>()?;
    let for_fact = sandbox.clone();
    let text = Callback::new(move |Situation { agent, tools }| {
        let matters = tools.iter().any(|tool| ["bash", "write", "edit"].contains(&tool.as_str()));
        matters.then(|| Ok(describe(for_fact.mode(Some(agent.clone()))?, &agent, network))).transpose()
    });
    ctx.registry()?.add("sandbox", Fact { text, when_gone: None })?;

    let run = Callback::new(move |Invocation { agent, arguments }| {
        if !arguments.is_empty() {
            sandbox.set_mode(&agent.session, Mode::deserialize(Value::String(arguments))?)?;
        }
        Ok(format!("The sandbox's mode is {}.", sandbox.mode(Some(agent))?))
    });
    let description = "Show or set the mode: read-only, workspace-write or danger-full-access".into();
    ctx.registry()?.add("sandbox", Command { description, run }).map(drop)
}

fn describe(mode: Mode, agent: &Agent, network: bool) -> String {
    let writes = match mode {
        Mode::DangerFullAccess => return format!("<system-reminder>\nSandbox mode: {mode}.\n</system-reminder>"),
        Mode::ReadOnly => "nothing".to_owned(),
        Mode::WorkspaceWrite => format!("only {} and a /tmp that is private to the sandbox", agent.cwd.display()),
    };
    let network = if network { "" } else { " Commands reach no network, not even each other's ports." };
    let remedy = match agent.ancestors.is_empty() {
        true => "repeat that call with `sandbox_permissions` and a `justification`, which asks the user",
        false => "say so in your answer",
    };
    format!(
        "<system-reminder>\nSandbox mode: {mode}. Commands and file tools can write {writes}, and cannot read keys.\
         {network} If the sandbox denies what the task needs, do not work around it: {remedy}.\n</system-reminder>"
    )
}

/// What a call does, as the user is told and as a grant for the conversation covers it. A tool ignores the arguments
/// that it does not know, so none of these may stand in for another.
fn subject(arguments: &Value, cwd: &Path) -> String {
    let given = |name| arguments.get(name).filter(|value| !value.is_null());
    // A command may have made the link, under a harmless name.
    let place = |path: &Value| {
        let named = path.as_str().and_then(|path| places::starting_from(cwd, path.as_ref()).ok());
        match named.map(|named| links::follow(&named)) {
            Some((links, target)) if !links.is_empty() => format!("{path}, a link to {target:?},"),
            _ => path.to_string(),
        }
    };
    let named = Vec::from_iter(given("command").map(Value::to_string).into_iter().chain(given("file_path").map(place)));
    let named = if named.is_empty() { arguments.to_string() } else { named.join(" and ") };
    named + &given("workdir").map(|folder| format!(" in {}", place(folder))).unwrap_or_default()
}

struct Service {
    host: Host,
    sessions: Sessions,
    approval: Optional<Approval>,
    protected: Registry<Protected>,
    planner: Arc<Planner>,
}

impl Service {
    fn folders(&self, agent: Option<&Agent>) -> Result<Folders> {
        let Some(agent) = agent else { return Folders::without_conversation(self.planner.start()?) };
        let own = self.sessions.describe(&agent.session)?;
        let outermost = agent.ancestors.first().map_or_else(|| Ok(own.clone()), |id| self.sessions.describe(id))?;
        Ok(Folders {
            cwd: agent.cwd.clone(),
            workspace: outermost.header.cwd,
            temp: outermost.folder.join("tmp"),
            spill: own.folder.join("spill"),
            logs: own.folder.parent().map(Into::into),
        })
    }
}

impl SandboxService for Service {
    fn mode(&self, agent: Option<Agent>) -> Result<Mode> {
        let (default, mut inherited) = (self.planner.settings.mode, None::<Mode>);
        for session in agent.iter().flat_map(|agent| agent.ancestors.iter().chain([&agent.session])) {
            let own = self.sessions.last::<ModeSet>(session)?.map(|set| set.mode);
            inherited = own.into_iter().chain(inherited).min().or(Some(default));
        }
        Ok(inherited.unwrap_or(default))
    }

    fn set_mode(&self, session: &str, mode: Mode) -> Result<()> {
        self.sessions.log(session, &ModeSet { mode }).map(drop)
    }

    async fn policy(&self, call: ToolCall, escalation: Escalation) -> Result<Policy> {
        let mut mode = self.mode(call.agent.clone())?;
        let folders = self.folders(call.agent.as_ref())?;
        if let Some(wider) = escalation.sandbox_permissions.filter(|wanted| *wanted > mode) {
            let why = escalation.justification.filter(|why| !why.trim().is_empty());
            let why = why.context("`sandbox_permissions` needs a `justification`")?;
            let reason = format!("{} asks for {wider}: {why}", subject(&call.arguments, &folders.cwd));
            self.approve(call.clone(), reason).await?;
            mode = wider;
        }
        let mut sources = self.host.protected_paths()?;
        sources.extend(self.protected.entries()?.into_iter().map(|entry| entry.value.path));
        let planner = self.planner.clone();
        // The first search of a large workspace takes a while.
        tenon_sdk::tokio::task::spawn_blocking(move || planner.policy(mode, folders, &sources)).await?
    }

    async fn approve(&self, call: ToolCall, reason: String) -> Result<()> {
        let is_delegate = call.agent.as_ref().is_some_and(|agent| !agent.ancestors.is_empty());
        let outcome = match self.approval.get() {
            _ if is_delegate => "a subagent cannot ask for it",
            None => "there is nobody to ask",
            Some(approval) => match approval.request(ApprovalRequest { call, reason: reason.clone() }).await? {
                Verdict::AllowedOnce | Verdict::AllowedForSession => return Ok(()),
                Verdict::Rejected => "it was refused",
                Verdict::Cancelled => "the question was withdrawn",
                Verdict::Unavailable => "there is nobody to ask",
            },
        };
        bail!("the call needs approval ({reason}), and {outcome}")
    }
}
