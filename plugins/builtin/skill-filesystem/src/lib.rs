//! Finds skills in folders, as `NAME/SKILL.md` or `NAME.md`. They are looked for before each step.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::skill::{SkillInfo, SkillProvider, is_skill_name};

const MAX_FILE_KIB: u64 = 1024;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// More folders of skills, at rank 300.
    custom_skill_dirs: Vec<PathBuf>,
}

#[tenon_sdk::plugin(name = "skill-filesystem")]
fn apply(skills: Skills, Config(settings): Config<Settings>) -> Result<()> {
    let custom = settings.custom_skill_dirs.iter().map(|folder| Ok((300, paths::expand(folder)?)));
    let mut folders = custom.collect::<Result<Vec<_>>>()?;
    folders.push((400, paths::home()?.join("skills")));
    folders.extend(paths::expand("~/.agents/skills".as_ref()).map(|folder| (500, folder)));
    let finder = Finder { folders, seen: Mutex::default() };
    let list = Callback::new(move |agent: Option<Agent>| Ok(finder.list(agent)));
    let get = Callback::new(|info: SkillInfo| read(info.locator.as_ref()));
    skills.register_provider("filesystem", SkillProvider { list, get })
}

type Stamp = (Option<SystemTime>, u64);

struct Finder {
    folders: Vec<(i32, PathBuf)>,
    /// So that a file is parsed, and warned of, once for each change.
    seen: Mutex<HashMap<PathBuf, (Stamp, Option<SkillInfo>)>>,
}

impl Finder {
    fn list(&self, agent: Option<Agent>) -> Vec<SkillInfo> {
        let root = agent.as_ref().map(|agent| paths::project_root(&agent.cwd));
        let project = root.map(|root| [(100, root.join(".tenon/skills")), (200, root.join(".agents/skills"))]);
        let mut skills = Vec::new();
        for (rank, folder) in project.iter().flatten().chain(&self.folders) {
            let mut entries =
                Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()));
            entries.sort();
            let file_of =
                |path: PathBuf| if path.extension() == Some("md".as_ref()) { path } else { path.join("SKILL.md") };
            let found = entries.into_iter().filter_map(|path| self.describe(file_of(path)));
            skills.extend(found.map(|skill| SkillInfo { rank: *rank, ..skill }));
        }
        skills
    }

    fn describe(&self, file: PathBuf) -> Option<SkillInfo> {
        let found = fs::metadata(&file).ok().filter(fs::Metadata::is_file)?;
        let (stamp, mut seen) = ((found.modified().ok(), found.len()), self.seen.lock());
        if let Some((_, info)) = seen.get(&file).filter(|(known, _)| *known == stamp) {
            return info.clone();
        }
        let info = read(&file).inspect_err(|error| warn!("{error:#}")).ok().map(|skill| skill.info);
        seen.insert(file, (stamp, info.clone()));
        info
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FrontMatter {
    name: String,
    description: String,
    disable_model_invocation: Option<bool>,
    user_invocable: Option<bool>,
}

fn read(file: &Path) -> Result<Skill> {
    let parse = || {
        ensure!(fs::metadata(file)?.len() <= MAX_FILE_KIB << 10, "it is larger than {MAX_FILE_KIB} KiB");
        let text = fs::read_to_string(file)?;
        let mut lines = text.trim_start_matches('\u{feff}').trim_start().lines();
        let is_fence = |line: &str| line.trim_end() == "---";
        ensure!(lines.next().is_some_and(is_fence), "it does not start with `---` and a `name` and `description`");
        let front = Vec::from_iter(lines.by_ref().take_while(|line| !is_fence(line))).join("\n");
        let front: FrontMatter = serde_yaml::from_str(&format!("\n{front}"))?;
        ensure!(is_skill_name(&front.name), "its name must be lower-case words joined by `-`");
        let mut skill = Skill::new(&front.name, front.description.trim(), Vec::from_iter(lines).join("\n").trim());
        skill.info.model_invocable = front.disable_model_invocation != Some(true);
        skill.info.user_invocable = front.user_invocable != Some(false);
        skill.info.locator = file.to_str().context("its path is not UTF-8")?.into();
        Ok(Skill { resources: file.parent().map(Into::into), ..skill })
    };
    parse().with_context(|| format!("{} is no skill", file.display()))
}
