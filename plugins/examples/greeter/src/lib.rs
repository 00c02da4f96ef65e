//! Provides the service `greeter`. Run `tenon dev` on this crate, change the greeting below, and save.

#[cfg(test)]
mod tests;

use greeter_api::{Greeter, GreeterService};
use tenon_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The word that comes before the name.
    greeting: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { greeting: "Hello".into() }
    }
}

impl GreeterService for Settings {
    fn greet(&self, name: &str) -> String {
        format!("{}, {name}!", self.greeting)
    }
}

#[tenon_sdk::plugin(name = "greeter", provides(Greeter))]
fn apply(ctx: Context, Config(settings): Config<Settings>) -> Result<()> {
    Greeter::provide(&ctx, settings)?;
    Ok(())
}
