//! Denies the tools that its config names. While it is failed or waiting, no tool runs at all.

#[cfg(test)]
mod tests;

use tenon_harness::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The names of the tools that may not run.
    #[serde(default)]
    deny: Vec<String>,
}

#[tenon_sdk::plugin(name = "permission-gate", intercepts(PreExecute))]
fn apply(ctx: Context, Config(Settings { deny }): Config<Settings>) -> Result<()> {
    ctx.intercept(async move |PreExecute(call), next: Next<PreExecute>| {
        if deny.contains(&call.name) {
            return Ok(Decision::Deny(format!("permission-gate denies the tool `{}`", call.name)));
        }
        next.run(&PreExecute(call)).await
    })?;
    Ok(())
}
