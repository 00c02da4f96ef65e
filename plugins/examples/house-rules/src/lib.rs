//! States a rule in the system prompt, and gives the model a tool that checks it.

#[cfg(test)]
mod tests;

use tenon_harness::prelude::*;

const RULE: &str = "House rule: every commit message names an issue, such as #123. \
Check a message with `house_rule_check` before you propose it.";

/// Check a commit message against the house rules.
#[derive(Deserialize, JsonSchema)]
struct Check {
    /// The commit message.
    message: String,
}

#[derive(Serialize, JsonSchema)]
struct Verdict {
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

#[tenon_sdk::plugin(name = "house-rules")]
fn apply(tools: Tools, prompt: SystemPrompt) -> Result<()> {
    prompt.section("house-rules", Section::new(500, RULE).about_tool("house_rule_check"))?;
    tools.register(Tool::new("house_rule_check", async |Check { message }| {
        let ok = message.split('#').skip(1).any(|rest| rest.starts_with(|first: char| first.is_ascii_digit()));
        Ok(Verdict { ok, reason: (!ok).then_some("the message names no issue, such as #123") })
    }))
}
