//! A tool with a view in the browser, a skill, and a prompt section that points to both.

#[cfg(test)]
mod tests;

use tenon_harness::prelude::*;

const GUIDANCE: &str = "To greet someone, load the skill `my-plugin` and call `my_plugin`.";

/// Greet someone by name, with a card.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The name to greet.
    name: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Greeting {
    name: String,
    letters: usize,
}

#[tenon_sdk::plugin(assets("client.js"))]
fn apply(tools: Tools, skills: Skills, prompt: SystemPrompt) -> Result<()> {
    let tool = Tool::new("my_plugin", async |Arguments { name }| {
        let letters = name.chars().count();
        Ok(Greeting { name, letters })
    });
    // The model gets what `render` makes, and `client.js` what `meta` does.
    let tool = tool
        .render(|_, greeting| format!("Hello, {}!", greeting.name))
        .meta(|_, greeting| json!(greeting));
    tools.register(tool)?;

    let purpose = "How to greet someone. Use it when asked for a greeting.";
    let instructions = include_str!("../skill.md");
    skills.register(Skill::new("my-plugin", purpose, instructions))?;

    let section = Section::new(150, GUIDANCE).about_tool("my_plugin");
    prompt.section("my-plugin", section)
}
