//! The `hooks` of a settings file.

use crate::Settings;
use crate::matcher::{Condition, Matcher};
use std::collections::BTreeMap;
use std::time::Duration;
use tenon_harness::prelude::*;

/// Claude Code's events that happen here too.
#[derive(Clone, Copy, Debug, PartialEq)]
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

const MOMENTS: [Moment; 11] = [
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
];

impl Moment {
    pub fn name(self) -> String {
        format!("{self:?}")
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
    pub is_powershell: bool,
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
    shell: Option<String>,
    #[serde(rename = "if")]
    condition: Option<String>,
    timeout: Option<f64>,
    #[serde(default, rename = "async")]
    is_async: bool,
    #[serde(default)]
    async_rewake: bool,
    on_failure: Option<OnFailure>,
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
            let Some(moment) = MOMENTS.into_iter().find(|moment| moment.name() == event) else {
                if let Some(meant) =
                    tenon_suggest::nearest(&event, MOMENTS.map(Moment::name).iter().map(String::as_str))
                {
                    bail!("there is no event `{event}`; did you mean `{meant}`?");
                }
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
        Ok(Hook {
            moment,
            matcher: matcher.clone(),
            condition: self.condition.as_deref().map(Condition::parse).transpose()?,
            command: self.command.filter(|command| !command.trim().is_empty()).context("a hook has no `command`")?,
            args: self.args,
            is_powershell: self.shell.as_deref() == Some("powershell"),
            timeout: timeout.transpose()?.unwrap_or(default),
            is_async: self.is_async || self.async_rewake,
            rewakes: self.async_rewake,
            // A model cannot repair a hook that does not run, and would be sent back for ever.
            blocks_on_failure: self.on_failure == Some(OnFailure::Block) && !matches!(moment, Stop | SubagentStop),
        })
    }
}
