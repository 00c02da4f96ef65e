//! What a configuration composes to, without running any plugin's code.

use crate::builder::Options;
use crate::wanted::{Code, Composition, Wanted, Wants};
use crate::{BootError, Problem};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use tenon_abi::manifest::Manifest;
use tenon_compose::{Environment, Error, Source, Tree};
use tenon_loader::Targets;

/// One composed row, from [`Builder::rows`](crate::Builder::rows).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RowInfo {
    /// Its id.
    pub id: String,
    /// The plugin that it names or whose library it names, if that is known.
    pub plugin: Option<String>,
    /// The version in its library.
    pub version: Option<String>,
    /// Its library.
    pub file: Option<PathBuf>,
    /// Its code is a part of the application.
    pub linked: bool,
    /// It is a group or an include.
    pub group: bool,
    /// It, or a group around it, is switched off.
    pub disabled: bool,
    /// The id of the group or include that holds it.
    #[serde(skip)]
    pub parent: Option<String>,
    /// The name of the layer that made it, then of those that patched it.
    #[serde(skip)]
    pub layers: Vec<String>,
    /// Its config as written: an expression is `{"!!js": CODE}`.
    #[serde(skip)]
    pub config: serde_json::Value,
}

/// A row that is switched off, in a [`Status`](crate::Status).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DisabledRow {
    /// Its id.
    pub id: String,
    /// Its code is a part of the application.
    pub linked: bool,
    /// The services that it would provide, as far as its code has been read.
    pub provides: Vec<String>,
}

impl DisabledRow {
    pub(crate) fn of(Wanted { row, code }: &Wanted) -> Self {
        let manifest = match code {
            Code::Linked(plugin) => Manifest::parse(plugin.manifest()).ok(),
            Code::File(build) => build.manifest.clone(),
            Code::Missing(_) => None,
        };
        let provides = manifest.map(|manifest| manifest.provides).unwrap_or_default();
        Self { id: row.id.clone(), linked: matches!(code, Code::Linked(_)), provides }
    }
}

pub(crate) fn dump(options: Options) -> Result<String, BootError> {
    let (_, tree, misfits) = compose(options, Environment::default())?;
    misfits.iter().for_each(|misfit| tracing::error!(target: "tenon", "{}", misfit.text.trim_start_matches("error: ")));
    for warning in &tree.warnings {
        tracing::warn!(target: "tenon", "{}", warning.to_string().trim_start_matches("warning: "));
    }
    Ok(tree.dump())
}

pub(crate) fn rows(options: Options) -> Result<Vec<RowInfo>, BootError> {
    let environment = Environment::of_process(options.home.clone());
    let (mut wants, tree, _) = compose(options, environment)?;
    let rows = tree.rows(&wants.environment).map_err(as_problem)?;
    let composition = Composition::of_rows(rows.clone());
    wants.read_files_of(&composition.rows);
    let mut resolved = wants.resolve(&composition);
    let describe = |row: tenon_compose::Row| {
        let code = resolved.remove(&row.id).map(|wanted| wanted.code);
        let manifest = if let Some(Code::File(build)) = &code { build.manifest.as_ref() } else { None };
        let named = if let Source::Plugin(name) = &row.source { Some(name) } else { None };
        RowInfo {
            plugin: manifest.map(|manifest| &manifest.name).or(named).cloned(),
            version: manifest.map(|manifest| manifest.version.clone()),
            file: code.as_ref().and_then(Code::file).map(Into::into),
            linked: matches!(code, Some(Code::Linked(_))),
            group: row.source == Source::Group,
            disabled: row.disabled,
            layers: row.layers.iter().map(ToString::to_string).collect(),
            config: row.config.as_written(),
            parent: row.parent,
            id: row.id,
        }
    };
    Ok(rows.into_iter().map(describe).collect())
}

fn compose(options: Options, environment: Environment) -> Result<(Wants, Tree, Vec<Problem>), BootError> {
    let found = tenon_loader::scan(&Targets { folders: options.folders.clone(), files: Vec::new() });
    let mut wants = Wants::new(options, environment);
    wants.catalog.is_preview = true;
    wants.read_all(&found);
    let layers = wants.read_layers().map_err(as_problem)?;
    let (tree, misfits) = wants.first_tree(&layers).map_err(as_problem)?;
    Ok((wants, tree, misfits))
}

fn as_problem(error: Error) -> Problem {
    Problem::of_configuration(error.into())
}
