//! The `hooks` of a settings file.

use crate::matcher::{Condition, Matcher};
use crate::runner::AGENT_TYPE;
use crate::{Settings, dialect};
use std::collections::BTreeMap;
use std::time::Duration;
use tenon_harness::prelude::*;

/// Claude Code's events that happen here too.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Moment {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    Notification,
    PostToolUse,
    PostToolUseFailure,
    SubagentStart,
    SubagentStop,
    Stop,
    SessionEnd,
}

use Moment::*;

impl Moment {
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// Nothing for an event that only Claude Code has, and an error for one that looks misspelt.
    fn parse(name: &str) -> Result<Option<Self>> {
        if let Ok(moment) = Self::deserialize(Value::from(name)) {
            return Ok(Some(moment));
        }
        let schema = schemars::schema_for!(Self).to_value();
        let names = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        tenon_suggest::nearest(name, names)
            .map_or(Ok(None), |meant| bail!("there is no event `{name}`; did you mean `{meant}`?"))
    }

    pub fn is_about_a_tool(self) -> bool {
        matches!(self, PreToolUse | PermissionRequest | PostToolUse | PostToolUseFailure)
    }

    /// All that a matcher is ever tested against, where that is fixed.
    pub fn subjects(self) -> &'static [&'static str] {
        match self {
            SessionStart => &["startup", "resume", "fork"],
            SubagentStart | SubagentStop => &[AGENT_TYPE],
            Notification => &["permission_prompt"],
            SessionEnd => &["other"],
            _ => &[],
        }
    }

    /// Whether anything heeds a block.
    pub fn can_block(self) -> bool {
        !matches!(self, SessionStart | SubagentStart | Notification | SessionEnd)
    }

    fn default_timeout(self) -> Duration {
        Duration::from_millis(match self {
            UserPromptSubmit => 30_000,
            SessionEnd => 1500,
            _ => 600_000,
        })
    }
}

pub struct Hook {
    pub moment: Moment,
    pub matcher: Matcher,
    pub condition: Option<Condition>,
    pub command: String,
    /// With these, `command` is a program and no shell is involved.
    pub args: Option<Vec<String>>,
    pub shell: Option<Shell>,
    pub timeout: Duration,
    pub is_async: bool,
    pub rewakes: bool,
    pub blocks_on_failure: bool,
}

impl Hook {
    pub fn label(&self) -> String {
        Vec::from_iter([&self.command].into_iter().chain(self.args.iter().flatten()).map(String::as_str)).join(" ")
    }
}

/// The rest of the file is Claude Code's own business.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    hooks: BTreeMap<String, Vec<Group>>,
    #[serde(default)]
    disable_all_hooks: bool,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Handler {
    #[serde(rename = "type")]
    kind: String,
    command: Option<String>,
    args: Option<Vec<String>>,
    shell: Option<Shell>,
    #[serde(rename = "if")]
    condition: Option<String>,
    timeout: Option<f64>,
    #[serde(default, rename = "async")]
    is_async: bool,
    #[serde(default)]
    async_rewake: bool,
    on_failure: Option<OnFailure>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shell {
    Bash,
    Powershell,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum OnFailure {
    Continue,
    Block,
}

impl File {
    /// What Claude Code has and Tenon lacks is a warning, and what is wrong for both is an error.
    pub fn hooks(self, settings: &Settings) -> Result<Vec<Hook>> {
        let (mut hooks, path) = (Vec::new(), settings.file.display());
        if self.disable_all_hooks {
            warn!("no hook of {path} runs, since it sets `disableAllHooks`");
            return Ok(hooks);
        }
        for (event, groups) in self.hooks {
            let Some(moment) = Moment::parse(&event)? else {
                warn!("the `{event}` hooks of {path} do not run: Tenon has no such event");
                continue;
            };
            for Group { matcher, hooks: handlers } in groups {
                let matcher =
                    Matcher::parse(matcher.as_deref().unwrap_or_default()).with_context(|| format!("in `{event}`"))?;
                for handler in handlers {
                    match handler.kind.as_str() {
                        "command" => hooks
                            .push(handler.hook(moment, &matcher, settings).with_context(|| format!("in `{event}`"))?),
                        kind @ ("http" | "mcp_tool" | "prompt" | "agent") => {
                            warn!("a `{kind}` hook for `{event}` in {path} does not run: only `command` hooks do");
                        }
                        kind => bail!("in `{event}`: there are no hooks of type `{kind}`"),
                    }
                }
            }
        }
        Ok(hooks)
    }
}

impl Handler {
    fn hook(self, moment: Moment, matcher: &Matcher, settings: &Settings) -> Result<Hook> {
        let seconds = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero());
        let timeout = self.timeout.map(|it| seconds(it).context("`timeout` must be a positive number of seconds"));
        let default =
            settings.default_timeout_ms.map_or(moment.default_timeout(), |ms| Duration::from_millis(ms.get()));
        let timeout = timeout.transpose()?.unwrap_or(default);
        // Nothing could run on after the end.
        let is_async = (self.is_async || self.async_rewake) && moment != SessionEnd;
        let hook = Hook {
            moment,
            matcher: matcher.clone(),
            condition: self.condition.as_deref().map(Condition::parse).transpose()?,
            command: self.command.filter(|command| !command.trim().is_empty()).context("a hook has no `command`")?,
            args: self.args,
            shell: self.shell,
            timeout: if is_async && !self.async_rewake { Duration::MAX } else { timeout },
            is_async,
            rewakes: self.async_rewake,
            // A model cannot repair a hook that does not run, and would be sent back for ever.
            blocks_on_failure: self.on_failure == Some(OnFailure::Block)
                && !is_async
                && moment.can_block()
                && !matches!(moment, Stop | SubagentStop),
        };
        if moment.is_about_a_tool() {
            matcher.check_tools()?;
            hook.condition.iter().try_for_each(|rule| dialect::check_spelling(&rule.tool))?;
        }
        // The shell would put nothing in its place, and the hook would act on the root folder.
        let lacks_root = settings.plugin_root.is_none() && hook.label().contains("CLAUDE_PLUGIN_");
        ensure!(!lacks_root, "`{}` is a plugin's hook; set `pluginRoot` to the plugin's folder", hook.label());
        Ok(hook)
    }
}
