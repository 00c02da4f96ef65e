//! What a row's `name` refers to.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::diagnostic::suggesting;
use crate::error::{Error, Result};
use crate::node::Node;
use tenon_suggest::nearest;

const GROUP: &str = "cordis:group";
const INCLUDE: &str = "cordis:include";
const DSH_PREFIX: &str = "@deepseek-ai/dsh-";
const LIBRARY_EXTENSIONS: [&str; 3] = [".so", ".dylib", ".dll"];

/// Where a row's code comes from. It displays as a `name` that reads back the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A plugin that none of the given libraries holds: a built-in, or a mistake.
    Plugin(String),
    /// A library or a crate's folder: the path written in the row, or that of the given library which it names.
    Path(PathBuf),
    /// A group or an include. It runs nothing, and its settings are already folded into its descendants.
    Group,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plugin(name) if is_path(name) => write!(f, "{DSH_PREFIX}{name}"),
            Self::Plugin(name) => f.write_str(name),
            Self::Path(path) => path.display().fmt(f),
            Self::Group => f.write_str(GROUP),
        }
    }
}

#[derive(Clone, PartialEq)]
pub(crate) enum Name {
    Source(Source),
    Include,
}

impl Name {
    pub const GROUP: Self = Self::Source(Source::Group);

    pub fn parse(node: &Node, user_home: Option<&Path>) -> Result<Self> {
        let source = match node.text("`name`")? {
            name if is_group(name) => Source::Group,
            INCLUDE | "@deepseek-ai/cordis-plugin-include" => return Ok(Self::Include),
            name if name.contains("://") || name.starts_with("github:") => {
                return Err(Error::at(&node.position, "`name` cannot be a URL", "expected a plugin's name or a path")
                    .note("fetch it with `tenon plugin add`"));
            }
            name if is_path(name) => Source::Path(resolve_path(node, "`name`", user_home)?),
            name if name.contains(':') => {
                let label = suggesting("neither a plugin's name nor a path", nearest(name, [GROUP, INCLUDE]));
                return Err(Error::at(&node.position, format!("unknown name `{name}`"), label));
            }
            name => Source::Plugin(plugin_name(name).to_owned()),
        };
        Ok(Self::Source(source))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(source) => source.fmt(f),
            Self::Include => f.write_str(INCLUDE),
        }
    }
}

pub(crate) fn is_group(name: &str) -> bool {
    matches!(name, GROUP | "@deepseek-ai/cordis-plugin-group")
}

fn plugin_name(name: &str) -> &str {
    name.strip_prefix(DSH_PREFIX).filter(|name| !name.is_empty()).unwrap_or(name)
}

fn is_path(name: &str) -> bool {
    !name.starts_with('@')
        && (name.starts_with(['.', '~'])
            || name.contains(['/', '\\'])
            || LIBRARY_EXTENSIONS.iter().any(|extension| name.ends_with(extension)))
}

/// Resolves a path beside the file that holds it, without touching the disk.
pub(crate) fn resolve_path(node: &Node, what: &str, user_home: Option<&Path>) -> Result<PathBuf> {
    let written = Path::new(node.text(what)?);
    let (base, rest, problem) = match written.strip_prefix("~") {
        Ok(rest) => (user_home, rest, "there is no home folder for `~`"),
        Err(_) if written.is_absolute() => return Ok(written.to_owned()),
        Err(_) => (node.position.document.folder.as_deref(), written, "this layer has no folder to start from"),
    };
    let base =
        base.ok_or_else(|| Error::at(&node.position, format!("{what} must be an absolute path here"), problem))?;
    Ok(base.join(rest).components().collect())
}

/// The id of a row that gives none. It depends on the name alone, so it holds while a library is broken or unbuilt.
pub(crate) fn default_id(name: &str) -> String {
    if !is_path(name) {
        return plugin_name(name).to_owned();
    }
    let file = name.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(name);
    match LIBRARY_EXTENSIONS.iter().find_map(|extension| file.strip_suffix(extension)).filter(|stem| !stem.is_empty()) {
        Some(stem) => stem.strip_prefix("lib").filter(|rest| !rest.is_empty()).unwrap_or(stem).replace('_', "-"),
        None => file.to_owned(),
    }
}
