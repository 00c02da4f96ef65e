//! A skill: instructions that the model loads when it needs them.

#[cfg(test)]
mod tests;

use tenon_harness::prelude::*;

/// All that the model knows of the skill until it loads it.
const PURPOSE: &str = "How to write a commit message. Use it before you commit.";

#[tenon_sdk::plugin]
fn apply(skills: Skills) -> Result<()> {
    let instructions = include_str!("../skill.md");
    skills.register(Skill::new("my-plugin", PURPOSE, instructions))
}
