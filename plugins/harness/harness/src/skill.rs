//! Skills: instructions that the model loads when it needs them.

use crate::agent::Agent;
use std::path::PathBuf;
use tenon_sdk::Service;
use tenon_sdk::prelude::*;

/// Joins the providers' skills.
#[tenon_sdk::service(name = "skills", rebindable)]
pub trait SkillsService {
    /// The skills by name. Of namesakes, the nearest scope wins, then the lowest rank.
    async fn list(&self, agent: Option<Agent>) -> Result<Vec<SkillInfo>>;
    /// One skill with its body, which is read afresh.
    async fn get(&self, agent: Option<Agent>, name: String) -> Result<Option<Skill>>;
}

impl Skills {
    /// Adds one skill.
    pub fn register(&self, skill: Skill) -> Result<()> {
        let (name, info) = (skill.info.name.clone(), skill.info.clone());
        ensure!(is_skill_name(&name), "{name:?} is no skill name; use lower-case words joined by `-`");
        let (list, get) = (Callback::new(move |_| Ok(vec![info.clone()])), Callback::new(move |_| Ok(skill.clone())));
        self.register_provider(&format!("skill/{name}"), SkillProvider { list, get })
    }

    /// Adds a source of skills.
    pub fn register_provider(&self, name: &str, provider: SkillProvider) -> Result<()> {
        self.context().registry()?.add(name, provider).map(drop)
    }
}

/// Whether `name` is lower-case words, in any script, joined by `-`.
pub fn is_skill_name(name: &str) -> bool {
    !name.is_empty() && skill_name(name) == name
}

/// The name that `written` stands for. It is empty if there is no word in it.
///
/// ```
/// # use tenon_harness::skill::skill_name;
/// assert_eq!(skill_name("Hook Development"), "hook-development");
/// assert_eq!(skill_name("C++ 代码_审查"), "c++-代码-审查");
/// ```
pub fn skill_name(written: &str) -> String {
    // Many scripts write words with marks that are no letters.
    let is_gap = |it: char| {
        let is_sign = it.is_ascii_punctuation() && !matches!(it, '+' | '#');
        is_sign || it.is_whitespace() || it.is_control()
    };
    let words = written.split(is_gap).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").to_lowercase()
}

/// A source of skills.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "skills/providers")]
pub struct SkillProvider {
    /// Its skills for an agent. This is asked before each step.
    pub list: Callback<Option<Agent>, Vec<SkillInfo>>,
    /// One of those, with its body.
    pub get: Callback<SkillInfo, Skill>,
}

/// A skill in the catalogue.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SkillInfo {
    /// See [`is_skill_name`].
    pub name: String,
    /// When to use it.
    pub description: String,
    /// Whether the model may load it.
    pub model_invocable: bool,
    /// Whether `/name` loads it.
    pub user_invocable: bool,
    /// The project's are 100 and 200, a plugin's 250, configured folders 300, the user's 400 and 500.
    pub rank: i32,
    /// Whatever its provider needs to find it again.
    pub locator: String,
}

/// A skill with its body.
///
/// ```
/// # use tenon_harness::prelude::*;
/// #[tenon_sdk::plugin(name = "tea")]
/// fn apply(skills: Skills) -> Result<()> {
///     skills.register(Skill::new("brew-tea", "Use it when asked how to make tea.", "Steep it for three minutes."))
/// }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Skill {
    /// Its entry in the catalogue.
    pub info: SkillInfo,
    /// The instructions.
    pub content: String,
    /// The folder of the files that they mention.
    pub resources: Option<PathBuf>,
}

impl Skill {
    /// A skill that both the model and the user can load.
    pub fn new(name: &str, description: &str, content: &str) -> Self {
        let (name, description, locator) = (name.into(), description.into(), String::new());
        let info = SkillInfo { name, description, model_invocable: true, user_invocable: true, rank: 250, locator };
        Self { info, content: content.into(), resources: None }
    }
}
