//! Injects `greeter` and uses it from a timer. It waits for the greeter, and restarts with each new one.

#[cfg(test)]
mod tests;

use greeter_api::Greeter;
use std::time::Duration;
use tenon_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Whom to greet.
    visitor: String,
    /// How often, in milliseconds.
    every_ms: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { visitor: "Grace".into(), every_ms: 2000 }
    }
}

#[tenon_sdk::plugin(name = "doorman")]
fn apply(ctx: Context, greeter: Greeter, Config(settings): Config<Settings>) -> Result<()> {
    let Settings { visitor, every_ms } = settings;
    let greet = move || {
        info!("{}", greeter.greet(&visitor)?);
        Ok(())
    };
    greet()?;
    ctx.interval(Duration::from_millis(every_ms), greet)?;
    Ok(())
}
