//! Runs the hooks that an event is for, and records what they said.

use crate::answer::Answer;
use crate::file::{Hook, Moment};
use crate::{Settings, idle, process};
use futures_util::future::join_all;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Instant, SystemTime};
use tenon_harness::prelude::*;
use tenon_harness::record::Logged;
use tenon_harness::tools::ToolEntry;
use tenon_harness::{foreign, paths};

const MAX_TEXT: usize = 10_000;
const PREVIEW: usize = 2000;
pub const AGENT_TYPE: &str = "general-purpose";

pub struct Runner {
    pub id: String,
    pub ctx: Context,
    pub hooks: Vec<Hook>,
    pub settings: Settings,
    /// `CLAUDE_PLUGIN_DATA`, for a plugin's hooks.
    pub plugin_data: Option<PathBuf>,
    pub sessions: Optional<Sessions>,
    pub agents: Optional<Agents>,
    pub credentials: Optional<Credentials>,
    /// Matchers are compared with the tools only then, when other plugins and MCP servers have added theirs.
    pub first_call: Once,
}

/// One occurrence of an event.
#[derive(Clone)]
pub struct Occasion {
    pub moment: Moment,
    pub agent: Option<Agent>,
    /// What matchers are tested against.
    pub names: Vec<String>,
    /// The event's own part of the input.
    pub fields: Value,
}

impl Occasion {
    pub fn new(moment: Moment, agent: Option<&Agent>, names: &[&str], fields: Value) -> Self {
        Self { moment, agent: agent.cloned(), names: names.iter().map(|name| (*name).into()).collect(), fields }
    }
}

pub fn cwd(agent: Option<&Agent>) -> PathBuf {
    agent.map_or_else(|| paths::working_folder().unwrap_or_default(), |agent| agent.cwd.clone())
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HookResult {
    event: String,
    command: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    call_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    duration_ms: u64,
}

impl Logged for HookResult {
    const TYPE: &'static str = "hook/result";
}

impl Runner {
    pub fn has(&self, moments: &[Moment]) -> bool {
        self.hooks.iter().any(|hook| moments.contains(&hook.moment))
    }

    fn variables<'a>(&'a self, cwd: &'a Path) -> Vec<(&'static str, &'a Path)> {
        let project = self.settings.project_dir.as_deref().unwrap_or_else(|| paths::project_root(cwd));
        let plugin = self.settings.plugin_root.as_deref().map(|root| ("CLAUDE_PLUGIN_ROOT", root));
        let data = self.plugin_data.as_deref().map(|data| ("CLAUDE_PLUGIN_DATA", data));
        [("CLAUDE_PROJECT_DIR", project)].into_iter().chain(plugin).chain(data).collect()
    }

    /// Keeps an agent that works in `cwd` from writing what the hooks run there.
    pub fn protect_scripts(&self, cwd: &Path) -> Result<()> {
        let (home, mut variables) = (std::env::home_dir(), self.variables(cwd));
        variables.extend(home.as_deref().map(|home| ("HOME", home)));
        let words = Vec::from_iter(self.hooks.iter().flat_map(|hook| process::words(hook, &variables)));
        // A script there may load its neighbours.
        for (project, _) in words.iter().filter_map(|word| word.split_once(".claude/")) {
            let folder = cwd.join(project).join(".claude");
            if folder.is_dir() {
                foreign::protect(&self.ctx, &folder)?;
            }
        }
        foreign::protect_scripts(&self.ctx, cwd, words)
    }

    /// The name under which a hook rewrites arguments.
    pub fn author(&self, hook: &Hook) -> String {
        format!("the hook `{}` of `{}`", hook.label(), self.id)
    }

    pub async fn fire(self: &Arc<Self>, occasion: &Occasion) -> Result<Vec<(&Hook, Answer)>> {
        self.fire_some(occasion, |_| true).await
    }

    /// The hooks run at once, and one that is listed twice runs once. Their answers are in the file's order.
    pub async fn fire_some(
        self: &Arc<Self>,
        occasion: &Occasion,
        is_wanted: impl Fn(&Hook) -> bool,
    ) -> Result<Vec<(&Hook, Answer)>> {
        let (names, cwd) = (Vec::from_iter(occasion.names.iter().map(String::as_str)), cwd(occasion.agent.as_ref()));
        let input = &occasion.fields["tool_input"];
        if occasion.moment.is_about_a_tool() && !self.first_call.is_completed() {
            let tools = Agent::view(occasion.agent.as_ref(), &self.ctx)?.registry::<ToolEntry>()?.entries()?;
            let tools = Vec::from_iter(tools.into_iter().map(|tool| tool.key));
            self.first_call.call_once(|| idle::warn_of_tools(&self.hooks, &tools, &self.settings.file));
        }
        let (mut due, mut seen) = (Vec::new(), Vec::new());
        for (index, hook) in self.hooks.iter().enumerate() {
            let is_due = hook.moment == occasion.moment
                && hook.matcher.accepts(&names)
                && hook.condition.as_ref().is_none_or(|rule| !input.is_null() && rule.holds(&names, input, &cwd));
            let identity = (&hook.command, &hook.args, hook.is_async, hook.blocks_on_failure);
            if !is_due || !is_wanted(hook) || seen.contains(&identity) {
                continue;
            }
            seen.push(identity);
            if hook.is_async {
                self.ctx.spawn(self.clone().run_in_background(index, occasion.clone()))?;
            } else {
                due.push(hook);
            }
        }
        let answers = join_all(Vec::from_iter(due.iter().map(|hook| self.run(hook, occasion)))).await;
        due.into_iter().zip(answers).map(|(hook, answer)| Ok((hook, answer?))).collect()
    }

    async fn run_in_background(self: Arc<Self>, index: usize, occasion: Occasion) -> Result<()> {
        let answer = self.run(&self.hooks[index], &occasion).await?;
        let Some((agents, agent)) = self.agents.get().zip(occasion.agent.as_ref()) else { return Ok(()) };
        if let Some(context) = &answer.context {
            agents.inject(&agent.session, self.message(&occasion, context))?;
        }
        let reason = answer.block().filter(|_| self.hooks[index].rewakes);
        reason.map_or(Ok(()), |reason| agents.steer(&agent.session, self.message(&occasion, reason)))
    }

    async fn run(&self, hook: &Hook, occasion: &Occasion) -> Result<Answer> {
        let (cwd, began) = (cwd(occasion.agent.as_ref()), Instant::now());
        let variables = self.variables(&cwd);
        if let Some(data) = &self.plugin_data {
            paths::create_private_folder(data).with_context(|| format!("cannot create {}", data.display()))?;
        }
        // A hook that could not start in a deleted folder would guard nothing.
        let folder = cwd.ancestors().find(|folder| folder.is_dir()).unwrap_or(&cwd);
        let command = process::command(hook, folder, &variables, &self.settings.keep_env);
        let exit = process::run(command, format!("{}\n", self.input(occasion)), hook.timeout).await;
        let exit_code = exit.as_ref().ok().and_then(|exit| exit.code);
        let answer = Answer::of(hook, exit);

        let (event, command) = (occasion.moment.name(), hook.label());
        if let Some(failure) = &answer.failure {
            warn!("the {event} hook `{command}` failed: {}", self.redact(failure));
        }
        for notice in answer.notice.iter().chain(&answer.stop) {
            warn!("{event} hook: {}", self.redact(notice));
        }
        let (outcome, message) = match (&answer.stop, &answer.decision, &answer.failure) {
            (Some(reason), ..) => ("stopped", Some(reason)),
            (_, Decision::Deny(reason), _) => ("blocked", Some(reason)),
            (_, Decision::Ask(reason), _) => ("asked", Some(reason)),
            (.., Some(failure)) => ("failed", Some(failure)),
            _ => ("passed", answer.notice.as_ref()),
        };
        if let Some((sessions, agent)) = self.sessions.get().zip(occasion.agent.as_ref()) {
            let (outcome, duration_ms) = (outcome.into(), began.elapsed().as_millis() as u64);
            let call_id = occasion.fields["tool_use_id"].as_str().map(Into::into);
            let message = message.map(|message| self.redact(message).chars().take(MAX_TEXT).collect());
            sessions.log(
                &agent.session,
                &HookResult { event, command, call_id, exit_code, outcome, message, duration_ms },
            )?;
        }
        Ok(answer)
    }

    fn folder(&self, session: &str) -> Option<PathBuf> {
        Some(self.sessions.get()?.describe(session).ok()?.folder)
    }

    /// To a script, a subagent is part of the user's conversation.
    fn input(&self, Occasion { moment, agent, fields, .. }: &Occasion) -> Value {
        let log = |session: &str| self.folder(session).map(|folder| folder.join("log.jsonl")).unwrap_or_default();
        let session = agent.as_ref().map_or("", |agent| agent.ancestors.first().unwrap_or(&agent.session));
        let mut input = fields.clone();
        input["hook_event_name"] = moment.name().into();
        input["session_id"] = session.into();
        input["transcript_path"] = log(session).to_string_lossy().into();
        input["cwd"] = cwd(agent.as_ref()).to_string_lossy().into();
        input["permission_mode"] = "default".into();
        if let Some(agent) = agent.as_ref().filter(|agent| !agent.ancestors.is_empty()) {
            input["agent_id"] = agent.session.as_str().into();
            input["agent_type"] = AGENT_TYPE.into();
            input["agent_transcript_path"] = log(&agent.session).to_string_lossy().into();
        }
        input
    }

    pub fn redact(&self, text: &str) -> String {
        self.credentials.get().and_then(|credentials| credentials.redact(text).ok()?).unwrap_or_else(|| text.into())
    }

    /// What a hook tells the model. Long text goes to a file that its sandbox lets it read.
    pub fn message(&self, occasion: &Occasion, text: &str) -> Message {
        let mut text = self.redact(text);
        if text.chars().nth(MAX_TEXT).is_some() {
            let name = format!("hook-{}.txt", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
            let folder = occasion.agent.as_ref().and_then(|agent| Some(self.folder(&agent.session)?.join("spill")));
            let path =
                folder.filter(|folder| paths::create_private_folder(folder).is_ok()).map(|folder| folder.join(name));
            let saved = path.filter(|path| std::fs::write(path, &text).is_ok());
            let rest =
                saved.map_or("the rest is left out".into(), |path| format!("the whole text is in {}", path.display()));
            text = format!("{}\n[… {rest}]", String::from_iter(text.chars().take(PREVIEW)));
        }
        let text = text
            .replace("<system-reminder", "&lt;system-reminder")
            .replace("</system-reminder", "&lt;/system-reminder");
        Message::context(
            "hook",
            format!("<system-reminder>\n{} hook: {text}\n</system-reminder>", occasion.moment.name()),
        )
    }

    pub fn context(&self, occasion: &Occasion, answers: &[(&Hook, Answer)]) -> Vec<Message> {
        answers.iter().filter_map(|(_, answer)| Some(self.message(occasion, answer.context.as_ref()?))).collect()
    }

    /// Carries out `continue: false`, and says whether a hook asked for it. The model reads the reason if it is resumed.
    pub fn stop(&self, occasion: &Occasion, answers: &[(&Hook, Answer)]) -> Result<bool> {
        let Some(reason) = answers.iter().find_map(|(_, answer)| answer.stop.as_ref()) else { return Ok(false) };
        if let Some((agents, agent)) = self.agents.get().zip(occasion.agent.as_ref()) {
            agents.cancel(&agent.session, "hook", true)?;
            agents.inject(&agent.session, self.message(occasion, reason))?;
        }
        Ok(true)
    }
}
