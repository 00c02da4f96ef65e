//! The skill `plugin-development`: a workflow, and the pages of the manual that it needs most.

use tenon_harness::prelude::*;
use tenon_harness::skill::SkillProvider;

const NAME: &str = "plugin-development";
const PURPOSE: &str =
    "How to write, test and install a Tenon plugin. Use it to give yourself a new tool, skill or view.";

macro_rules! page {
    ($file:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", env!("MANUAL"), "/", $file))
    };
}

const PARTS: [&str; 4] =
    [include_str!("workflow.md"), page!("kinds.md"), page!("testing.md"), page!("troubleshooting.md")];

#[tenon_sdk::plugin(name = "skill-plugin-development")]
fn apply(skills: Skills) -> Result<()> {
    // Through a provider, so that the text is not paged in until the skill is loaded.
    let list = Callback::new(|_| Ok(vec![Skill::new(NAME, PURPOSE, "").info]));
    let get = Callback::new(|_| Ok(Skill::new(NAME, PURPOSE, &PARTS.join("\n"))));
    skills.register_provider(NAME, SkillProvider { list, get })
}
