//! What a hook's exit code and output mean.

use crate::file::{Hook, Moment};
use crate::process::Exit;
use tenon_harness::prelude::*;

/// What one hook said.
#[derive(Default)]
pub struct Answer {
    /// `Deny` is every kind of block.
    pub decision: Decision,
    /// Whether it answered a request for permission with yes.
    pub approves: bool,
    /// Why everything is to stop.
    pub stop: Option<String>,
    pub context: Option<String>,
    pub input: Option<Value>,
    pub output: Option<Value>,
    /// For the user.
    pub notice: Option<String>,
    /// Why the hook did not work.
    pub failure: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Printed {
    #[serde(rename = "continue")]
    goes_on: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Word>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<Word>,
    permission_decision_reason: Option<String>,
    decision: Option<Permission>,
    updated_input: Option<Value>,
    additional_context: Option<String>,
    updated_tool_output: Option<Value>,
    #[serde(rename = "updatedMCPToolOutput")]
    updated_mcp_tool_output: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Permission {
    behavior: Word,
    message: Option<String>,
    #[serde(default)]
    interrupt: bool,
    updated_input: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Word {
    #[serde(alias = "approve")]
    Allow,
    #[serde(alias = "block")]
    Deny,
    /// A call cannot be put off here, so the user decides now.
    #[serde(alias = "defer")]
    Ask,
}

impl Answer {
    pub fn of(hook: &Hook, exit: Result<Exit>) -> Self {
        let mut answer = match exit {
            Ok(exit) => Self::read(hook, exit),
            Err(error) => Self { failure: Some(format!("{error:#}")), ..Self::default() },
        };
        if let Some(failure) = answer.failure.as_ref().filter(|_| hook.blocks_on_failure) {
            answer.decision = Decision::Deny(format!("the hook `{}` failed: {failure}", hook.label()));
        }
        answer
    }

    fn read(hook: &Hook, Exit { code, stdout, stderr }: Exit) -> Self {
        let is_json = stdout.starts_with('{') && stdout.ends_with('}');
        let is_block = hook.moment.can_block()
            && !(matches!(hook.moment, Moment::Stop | Moment::SubagentStop) && lacks_script(&stderr));
        let mut answer = match is_json.then(|| serde_json::from_str(&stdout)) {
            Some(Ok(printed)) => Self::printed(hook, printed),
            Some(Err(error)) => Self { failure: Some(format!("its output is not valid: {error}")), ..Self::default() },
            None => {
                let is_context =
                    code == Some(0) && matches!(hook.moment, Moment::SessionStart | Moment::UserPromptSubmit);
                Self { context: is_context.then(|| stdout.clone()), ..Self::default() }
            }
        };
        match code {
            Some(0) => {}
            Some(2) if is_block || hook.rewakes => {
                let reason = if stderr.is_empty() && hook.rewakes { stdout } else { stderr };
                let reason = if reason.is_empty() { unexplained(hook) } else { reason };
                (answer.decision, answer.failure) = (answer.decision.and(Decision::Deny(reason)), None);
            }
            _ if is_json && !hook.blocks_on_failure => {}
            _ => {
                let end = code.map_or("a signal ended it".into(), |code| format!("it exited with {code}"));
                let line: String = stderr.lines().next().unwrap_or_default().chars().take(500).collect();
                answer.failure = Some(if line.is_empty() { end } else { format!("{end}: {line}") });
            }
        }
        answer.context = answer.context.filter(|context| !context.trim().is_empty());
        answer
    }

    fn printed(hook: &Hook, printed: Printed) -> Self {
        let specific = printed.hook_specific_output.unwrap_or_default();
        let decide = |word: Option<Word>, reason: Option<String>| match word {
            Some(Word::Deny) => Decision::Deny(reason.unwrap_or_else(|| unexplained(hook))),
            Some(Word::Ask) => Decision::Ask(reason.unwrap_or_else(|| format!("the hook `{}` asks", hook.label()))),
            _ => Decision::Allow,
        };
        let permission = specific.decision.as_ref();
        let stops =
            printed.goes_on == Some(false) || permission.is_some_and(|it| it.interrupt && it.behavior == Word::Deny);
        Self {
            decision: decide(specific.permission_decision, specific.permission_decision_reason)
                .and(decide(printed.decision, printed.reason))
                .and(decide(permission.map(|it| it.behavior), permission.and_then(|it| it.message.clone()))),
            // Yes to other arguments is no yes to these, which can no longer change.
            approves: permission.is_some_and(|it| it.behavior == Word::Allow && it.updated_input.is_none()),
            stop: stops.then(|| {
                printed.stop_reason.unwrap_or_else(|| format!("the hook `{}` stopped the turn", hook.label()))
            }),
            context: specific.additional_context,
            input: specific.updated_input,
            output: specific.updated_tool_output.or(specific.updated_mcp_tool_output),
            notice: printed.system_message,
            failure: None,
        }
    }

    /// Why it blocks, if it does.
    pub fn block(&self) -> Option<&String> {
        match &self.decision {
            Decision::Deny(reason) => self.stop.as_ref().or(Some(reason)),
            _ => self.stop.as_ref(),
        }
    }
}

fn unexplained(hook: &Hook) -> String {
    format!("the hook `{}` blocked it", hook.label())
}

/// An interpreter that finds no script exits with 2 as well, which must not keep a turn going.
fn lacks_script(stderr: &str) -> bool {
    let is_unopened = ["can't open file", "cannot open"].iter().any(|words| stderr.contains(words));
    is_unopened && stderr.contains("No such file") && !stderr.contains('\n')
}
