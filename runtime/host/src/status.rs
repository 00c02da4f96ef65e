//! A runtime as people see it.

use crate::mapper::{self, Mapper};
use crate::reconcile::Overview;
use crate::{EffectStatus, Event, FiberState, FiberStatus, Problem, Stage};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use tenon_kernel::Kernel;

/// A runtime at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// By id. An old instance that is still retiring comes after its successor.
    pub plugins: Vec<PluginStatus>,
    /// The ids of the rows that are switched off.
    pub disabled: Vec<String>,
    /// More about those of them that are no groups.
    #[serde(default)]
    pub disabled_rows: Vec<crate::DisabledRow>,
    /// Why the last edit of the configuration is not in effect. These are among the `problems` too.
    #[serde(default)]
    pub refused_edit: Vec<Problem>,
    /// What the application itself has registered.
    pub host: Vec<EffectStatus>,
    /// What is on disk and not running.
    pub problems: Vec<Problem>,
    /// What looks wrong, or would not survive a restart.
    pub warnings: Vec<String>,
    /// Libraries that no active plugin runs, and that are not unmapped.
    pub still_mapped: Vec<MappedLibrary>,
    /// The last events, oldest first.
    pub recent: Vec<Recent>,
}

/// An event and its time.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recent {
    /// Milliseconds since 1970.
    pub at: u64,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

impl Recent {
    pub(crate) fn now(event: &Event) -> Self {
        let at = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        Self { at, event: event.clone() }
    }
}

/// One instance of a plugin.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PluginStatus {
    /// Its state and registrations.
    #[serde(flatten)]
    pub fiber: FiberStatus,
    /// Its library, if a file asks for it.
    pub file: Option<PathBuf>,
    /// Its code is a part of the application.
    pub linked: bool,
    /// Its row's config as written: an expression is `{"!!js": CODE}`, since its value may be a secret.
    pub config: serde_json::Value,
}

impl std::ops::Deref for PluginStatus {
    type Target = FiberStatus;

    fn deref(&self) -> &FiberStatus {
        &self.fiber
    }
}

/// A library that is no longer wanted and is still mapped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MappedLibrary {
    /// Its plugin's name and build.
    pub library: String,
    /// Why it is still mapped.
    pub reason: String,
}

impl Status {
    /// The instance of the row `id` that is in the tree.
    pub fn plugin(&self, id: &str) -> Option<&PluginStatus> {
        self.plugins.iter().find(|plugin| plugin.id == id)
    }

    pub(crate) fn gather(kernel: &Kernel, mapper: &Mapper, overview: &Overview, recent: Vec<Recent>) -> Self {
        let fibers = kernel.status();
        let unwanted = mapper.in_use().into_iter().filter_map(|(name, build)| {
            let mut users = fibers.iter().filter(|fiber| fiber.name == name && fiber.build == build).peekable();
            let reason = match users.peek().copied() {
                None => "something still holds it or one of its objects, or its `apply` has not returned",
                Some(_) if users.all(|fiber| fiber.state == FiberState::Unloading) => {
                    "its old instance is still retiring"
                }
                Some(_) => return None,
            };
            Some(MappedLibrary { library: mapper::label(&name, &build), reason: reason.into() })
        });
        let lingering = mapper
            .loader
            .lingering()
            .into_iter()
            .map(|library| MappedLibrary { library: library.label, reason: library.reason });
        let still_mapped = unwanted.chain(lingering).collect();

        let mut warnings = overview.warnings.clone();
        // A restart hands over no state, so nothing is refused because of it then.
        let mut lasting = overview.problems.iter().filter(|problem| problem.stage != Stage::State);
        if lasting.any(|problem| problem.serving.is_some() || problem.file.is_none()) {
            warnings.push(
                "the files on disk would not survive a restart: what is running is no longer what they hold".into(),
            );
        }
        let mut linked = false;
        let plugins = fibers.into_iter().map(|mut fiber| {
            fiber.stops_first = fiber.stops_first.or_else(|| mapper.stops_first(&fiber.name, &fiber.build));
            // A child comes right after its parent, whose code it is.
            linked = if fiber.child { linked } else { fiber.build == mapper::LINKED };
            let wanted = overview.running.get(&fiber.id);
            let file = wanted.and_then(|wanted| wanted.code.file()).map(PathBuf::from);
            let config = wanted.map(|wanted| wanted.row.config.as_written()).unwrap_or_default();
            PluginStatus { file, linked, config, fiber }
        });
        let (disabled, problems) = (overview.disabled.clone(), overview.problems.clone());
        Self {
            plugins: plugins.collect(),
            disabled,
            disabled_rows: overview.disabled_rows.clone(),
            refused_edit: overview.refused_edit.clone(),
            host: kernel.own_effects(),
            problems,
            warnings,
            still_mapped,
            recent,
        }
    }
}
