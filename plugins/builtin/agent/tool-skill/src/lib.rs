//! Shows the model the catalogue of skills, and loads one for the `skill` tool or for `/name` in a prompt.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tenon_harness::agent::{Admission, PreStep};
use tenon_harness::prelude::*;
use tenon_harness::prompt::{Fact, Situation};
use tenon_harness::recent::Recent;
use tenon_harness::skill::{SkillInfo, skill_name};

const TOOL: &str = "skill";
/// As in the Agent Skills specification.
const MAX_DESCRIPTION: usize = 1024;
/// Listing this many skills costs more than the rest of a step, so their catalogue is used for a while.
const MANY: usize = 100;
const SHELF_LIFE: Duration = Duration::from_secs(1);

/// Load the instructions of one of the available skills. Do so before a task that the skill is for.
#[derive(Deserialize, JsonSchema)]
struct Load {
    /// The skill's name, as the catalogue has it.
    name: String,
}

#[tenon_sdk::plugin(name = "tool-skill", intercepts(PreStep))]
fn apply(ctx: Context, tools: Tools, skills: Skills, facts: Registry<Fact>) -> Result<()> {
    let (for_tool, for_catalogue) =
        (skills.clone(), Arc::new(Catalogues { skills: skills.clone(), large: Recent::default() }));
    let tool = Tool::with_call(TOOL, async move |Load { name }, call: Call| {
        ensure!(!skill_name(&name).is_empty(), "{name:?} is no skill name; take one from the catalogue");
        let skill = for_tool.get(call.agent.clone(), name.clone()).await?;
        let skill = skill.with_context(|| format!("there is no skill `{name}`"))?;
        ensure!(skill.info.model_invocable, "only the user can load the skill `{name}`");
        Ok(content(&skill))
    });
    tools.register(tool.parallel().never_spill().call_card(|load| Card::titled(format!("Skill {}", load.name))))?;

    let text = Callback::new_async(async move |Situation { agent, tools }| {
        let has_tool = tools.iter().any(|tool| tool == TOOL);
        if has_tool { for_catalogue.of(agent).await } else { Ok(None) }
    });
    let when_gone = "<system-reminder>\nNo skills are available any more.\n</system-reminder>";
    facts.add("skill-catalog", Fact { text, when_gone: Some(when_gone.into()) })?;

    ctx.intercept(async move |step: PreStep, next: Next<PreStep>| {
        let mut admission = next.run(&step).await?;
        if let Admission::Enter(input) = &mut admission {
            for name in existing(&skills, &step.agent, mentions(input)).await {
                let skill = skills.get(Some(step.agent.clone()), name).await?.filter(|skill| skill.info.user_invocable);
                input.extend(skill.map(|skill| Message::context("skill", content(&skill))));
            }
        }
        Ok(admission)
    })?;
    Ok(())
}

/// When a catalogue was made, and its text.
type Shelved = Option<(Instant, Option<String>)>;

struct Catalogues {
    skills: Skills,
    large: Recent<Mutex<Shelved>>,
}

impl Catalogues {
    async fn of(&self, agent: Agent) -> Result<Option<String>> {
        let shelf = self.large.get(&agent.session, || Ok(Mutex::default()))?;
        let shelf = || shelf.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, text)) = shelf().as_ref().filter(|(made, _)| made.elapsed() < SHELF_LIFE) {
            return Ok(text.clone());
        }
        let skills = self.skills.list(Some(agent)).await?;
        let text = catalogue(&skills);
        *shelf() = (skills.len() > MANY).then(|| (Instant::now(), text.clone()));
        Ok(text)
    }
}

/// Each `/name` that the user typed as a word of its own, once.
fn mentions(input: &[Message]) -> Vec<String> {
    let texts = Vec::from_iter(input.iter().filter(|message| message.is_from_user()).map(Message::text));
    // Chinese and Japanese put no space after their punctuation.
    let ends_word = |it: char| it.is_whitespace() || "，。、：；！？".contains(it);
    let words = texts.iter().flat_map(|text| text.split(ends_word)).filter_map(|word| word.strip_prefix('/'));
    let names = words.filter(|word| word.starts_with(char::is_alphanumeric) && !word.contains('/')).map(skill_name);
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(name.clone())).collect()
}

/// Loading a skill looks through all, and a pasted text may have thousands of paths that look like names.
async fn existing(skills: &Skills, agent: &Agent, mut names: Vec<String>) -> Vec<String> {
    if names.len() > 1
        && let Ok(all) = skills.list(Some(agent.clone())).await
    {
        let all = HashSet::<String>::from_iter(all.into_iter().map(|skill| skill.name));
        names.retain(|name| all.contains(name));
    }
    names
}

fn catalogue(skills: &[SkillInfo]) -> Option<String> {
    let line = |skill: &SkillInfo| {
        let words = Vec::from_iter(skill.description.split_whitespace()).join(" ");
        let description = String::from_iter(words.chars().take(MAX_DESCRIPTION)).replace('<', "&lt;");
        format!("- {}: {description}\n", skill.name)
    };
    let lines = String::from_iter(skills.iter().filter(|skill| skill.model_invocable).map(line));
    let lead = "When a task matches a skill, first load it with the `skill` tool. This list replaces any earlier one.";
    (!lines.is_empty()).then(|| {
        format!("<system-reminder>\n{lead}\n<available_skills>\n{lines}</available_skills>\n</system-reminder>")
    })
}

fn content(Skill { info, content, resources }: &Skill) -> String {
    let base = |folder: &std::path::PathBuf| {
        format!("<skill_resources>Base directory: {}</skill_resources>\n", folder.display())
    };
    let (name, resources) = (&info.name, resources.as_ref().map(base).unwrap_or_default());
    format!(
        "<skill_content name=\"{name}\">\n{resources}<skill_instructions>\n{content}\n</skill_instructions>\n</skill_content>"
    )
}
