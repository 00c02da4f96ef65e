//! Everything that the system passes through to resolve a path: whoever can change one step can change the result.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};

/// Linux gives up after as many.
const MAX_LINKS: usize = 40;

/// A folder, link or file on the way. No folder in its `path` is a link.
pub(crate) struct Step {
    pub path: PathBuf,
    pub metadata: Metadata,
}

pub(crate) struct Route {
    pub steps: Vec<Step>,
    /// What the path names, or else where the way ends.
    pub end: PathBuf,
    /// Describes `end`, if it is what the path names.
    pub found: io::Result<Metadata>,
}

impl Route {
    pub fn to(path: &Path) -> Self {
        let (mut steps, mut end) = (Vec::new(), PathBuf::new());
        let found = std::path::absolute(path).and_then(|path| walk(path, &mut end, &mut steps));
        Self { steps, end, found }
    }
}

fn walk(mut rest: PathBuf, here: &mut PathBuf, steps: &mut Vec<Step>) -> io::Result<Metadata> {
    'links: for _ in 0..=MAX_LINKS {
        let mut components = rest.components();
        while let Some(component) = components.next() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = here.pop(),
                Component::Prefix(_) => here.push(component),
                Component::RootDir | Component::Normal(_) => {
                    here.push(component);
                    let metadata = fs::symlink_metadata(&here)?;
                    let is_link = metadata.is_symlink();
                    steps.push(Step { path: here.clone(), metadata });
                    if is_link {
                        rest = fs::read_link(&here)?.join(components.as_path());
                        here.pop();
                        continue 'links;
                    }
                }
            }
        }
        return match steps.iter().rfind(|step| step.path == *here) {
            Some(step) => Ok(step.metadata.clone()),
            None => fs::symlink_metadata(here),
        };
    }
    Err(io::Error::other("its symbolic links form a loop"))
}
