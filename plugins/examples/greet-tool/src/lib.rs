//! The smallest tool. Try it with `tenon tool greet '{"name":"Ada"}'`.

#[cfg(test)]
mod tests;

use tenon_harness::prelude::*;

/// Greet someone by name.
#[derive(Deserialize, JsonSchema)]
struct Greet {
    /// The name to greet.
    name: String,
}

#[tenon_sdk::plugin(name = "greet-tool")]
fn apply(tools: Tools) -> Result<()> {
    tools.register(Tool::new("greet", async |args: Greet| Ok(format!("Hello, {}!", args.name))))
}
