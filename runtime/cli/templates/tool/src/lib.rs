//! A tool for the agent.

#[cfg(test)]
mod tests;

use tenon_harness::prelude::*;

// The model reads the doc comments below, as the descriptions of the tool and its arguments.

/// Greet someone by name.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The name to greet.
    name: String,
}

#[tenon_sdk::plugin]
fn apply(tools: Tools) -> Result<()> {
    tools.register(Tool::new("my_plugin", async |args: Arguments| {
        Ok(format!("Hello, {}!", args.name))
    }))
}
