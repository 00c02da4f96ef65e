//! Finds skills in folders, as `NAME/SKILL.md` or `NAME.md`. They are looked for before each step.

mod file;

use file::read;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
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
    let finder = Finder { folders, projects: Recent::default(), seen: Mutex::default() };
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
}

impl Finder {
    fn list(&self, agent: Option<Agent>) -> Result<Vec<SkillInfo>> {
        let project = |agent: Agent| {
            self.projects.get(&agent.session, || {
                let root = paths::project_root(&agent.cwd);
                Ok([(100, root.join(".tenon/skills")), (200, root.join(".agents/skills"))])
            })
        };
        let (project, mut skills) = (agent.map(project).transpose()?, Vec::new());
        for (rank, folder) in project.as_deref().into_iter().flatten().chain(&self.folders) {
            let mut names =
                Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()));
            names.sort();
            let paths =
                names.into_iter().filter(|name| !name.eq_ignore_ascii_case("README.md")).map(|name| folder.join(name));
            let file_of =
                |path: PathBuf| if path.extension() == Some("md".as_ref()) { path } else { path.join("SKILL.md") };
            let found = paths.filter_map(|path| self.describe(file_of(path)));
            skills.extend(found.map(|skill| SkillInfo { rank: *rank, ..skill }));
        }
        Ok(skills)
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
