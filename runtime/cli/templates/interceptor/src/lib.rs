//! A gate that sees each tool call before it runs. While it is failed or waiting, no tool runs.

#[cfg(test)]
mod tests;

use tenon_harness::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The text that no call's arguments may have.
    forbidden: Option<String>,
}

#[tenon_sdk::plugin(intercepts(PreExecute))]
fn apply(ctx: Context, Config(settings): Config<Settings>) -> Result<()> {
    let forbidden = settings.forbidden.unwrap_or("top-secret".into());
    ctx.intercept(async move |event: PreExecute, next| {
        let PreExecute(call) = &event;
        if call.arguments.to_string().contains(&forbidden) {
            return Ok(Decision::Deny(format!("`{forbidden}` is off limits")));
        }
        next.run(&event).await
    })?;
    Ok(())
}
