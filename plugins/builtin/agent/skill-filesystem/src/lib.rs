//! Finds skills in folders, as `NAME/SKILL.md` or `NAME.md`. They are looked for before each step.

mod file;
mod front;

use file::read;
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::recent::Recent;
use tenon_harness::skill::{SkillInfo, SkillProvider};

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
    let finder = Finder { folders, projects: Recent::default(), seen: Mutex::default(), hidden: Mutex::default() };
    let list = Callback::new(move |agent: Option<Agent>| finder.list(agent));
    let get = Callback::new(|info: SkillInfo| read(info.locator.as_ref()));
    skills.register_provider("filesystem", SkillProvider { list, get })
}

type Stamp = (Option<SystemTime>, u64);

struct Finder {
    folders: Vec<(i32, PathBuf)>,
    /// The folders of each conversation's project.
    projects: Recent<[(i32, PathBuf); 2]>,
    /// So that a file is parsed, and warned of, once for each change.
    seen: Mutex<HashMap<PathBuf, (Stamp, Option<SkillInfo>)>>,
    /// The files that were named in a warning because a namesake in their folder hides them.
    hidden: Mutex<HashSet<String>>,
}

impl Finder {
    fn list(&self, agent: Option<Agent>) -> Result<Vec<SkillInfo>> {
        let project = match agent {
            Some(agent) => Some(self.projects.get(&agent.session, || Ok(project_folders(&agent.cwd)))?),
            // A call that belongs to no conversation works in the host's folder.
            None => std::env::current_dir().ok().map(|cwd| project_folders(&cwd).into()),
        };
        let mut skills = Vec::new();
        for (rank, folder) in project.as_deref().into_iter().flatten().chain(&self.folders) {
            let mut names =
                Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()));
            names.retain(|name| !name.eq_ignore_ascii_case("README.md"));
            names.sort();
            let found = Vec::from_iter(names.into_iter().filter_map(|name| self.describe(folder.join(name))));
            self.warn_of_namesakes(&found);
            skills.extend(found.into_iter().map(|skill| SkillInfo { rank: *rank, ..skill }));
        }
        Ok(skills)
    }

    fn warn_of_namesakes(&self, skills: &[SkillInfo]) {
        let mut winners = HashMap::with_capacity(skills.len());
        for SkillInfo { name, locator, .. } in skills {
            let winner = *winners.entry(name).or_insert(locator);
            if winner != locator && self.hidden.lock().insert(locator.clone()) {
                warn!("{locator} is not used, since {winner} is named `{name}` too");
            }
        }
    }

    fn describe(&self, entry: PathBuf) -> Option<SkillInfo> {
        let (file, found) = file_of(entry)?;
        let (stamp, mut seen) = ((found.modified().ok(), found.len()), self.seen.lock());
        if let Some((_, info)) = seen.get(&file).filter(|(known, _)| *known == stamp) {
            return info.clone();
        }
        let info = read(&file).inspect_err(|error| warn!("{error:#}")).ok().map(|skill| skill.info);
        seen.insert(file, (stamp, info.clone()));
        info
    }
}

fn project_folders(cwd: &Path) -> [(i32, PathBuf); 2] {
    let root = paths::project_root(cwd);
    [(100, root.join(".tenon/skills")), (200, root.join(".agents/skills"))]
}

/// The skill's file that an entry of a folder is or holds.
fn file_of(entry: PathBuf) -> Option<(PathBuf, fs::Metadata)> {
    let existing = |file: PathBuf| fs::metadata(&file).ok().filter(fs::Metadata::is_file).map(|found| (file, found));
    let is_markdown = entry.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"));
    let itself = if is_markdown { existing(entry.clone()) } else { None };
    itself.or_else(|| file::NAMES.iter().find_map(|name| existing(entry.join(name))))
}
