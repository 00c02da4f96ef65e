//! What a runtime tells its application.

use crate::{Failure, Stage};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;
use tenon_compose::Diagnostic;

/// Something that happened to the plugins. It displays as the line or lines that are logged for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Event {
    /// A change took effect.
    Changed(Summary),
    /// A change did not, or a plugin failed.
    Failed(Problem),
}

/// What one change did, by row id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// New rows that are active.
    pub loaded: Vec<String>,
    /// Rows that have a new build or config.
    pub swapped: Vec<String>,
    /// Rows that are gone.
    pub removed: Vec<String>,
    /// Their dependents that were applied again.
    pub restarted: Vec<String>,
    /// Plugins that had been waiting and are now active.
    pub started: Vec<String>,
    /// Plugins that now wait for a service.
    pub waiting: Vec<String>,
    /// The build that each loaded or swapped row now has.
    pub builds: std::collections::BTreeMap<String, String>,
    /// From noticing the change to its commit.
    pub elapsed: Duration,
    /// For how long calls were held. Zero where the builds overlapped.
    #[serde(default)]
    pub paused: Duration,
}

/// Why a file, a plugin or the configuration is not running as it is on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// The row's id, if it is known.
    pub plugin: Option<String>,
    /// The library, if one is to blame.
    pub file: Option<PathBuf>,
    /// Where it was stopped.
    pub stage: Stage,
    /// The cause.
    pub cause: String,
    /// The build that goes on serving.
    pub serving: Option<String>,
    /// All of this for people, with the place in a configuration file where there is one.
    pub text: String,
}

impl Problem {
    /// `diagnostic` gets the closing lines that every problem has.
    pub(crate) fn new(
        plugin: Option<&str>,
        file: Option<PathBuf>,
        failure: &Failure,
        serving: Option<String>,
        diagnostic: Diagnostic,
    ) -> Self {
        let notes = [
            file.as_ref().map(|file| format!("file: {}", file.display())),
            Some(format!("stage: {}", failure.stage)),
            serving.as_ref().map(|build| format!("build {build} is still serving")),
        ];
        let text = notes.into_iter().flatten().fold(diagnostic, Diagnostic::note).to_string();
        Self {
            plugin: plugin.map(str::to_owned),
            file,
            stage: failure.stage,
            cause: failure.message.clone(),
            serving,
            text,
        }
    }

    /// A problem whose headline is `subject: cause`.
    pub(crate) fn about(
        subject: impl fmt::Display,
        plugin: Option<&str>,
        file: Option<PathBuf>,
        failure: &Failure,
    ) -> Self {
        Self::new(plugin, file, failure, None, Diagnostic::error(format!("{subject}: {}", failure.message)))
    }

    pub(crate) fn of_configuration(diagnostic: Diagnostic) -> Self {
        let (cause, text) = (diagnostic.headline.clone(), diagnostic.to_string());
        Self { plugin: None, file: None, stage: Stage::Config, cause, serving: None, text }
    }
}

/// Why a runtime did not start.
#[derive(Clone)]
pub struct BootError {
    /// At least one.
    pub problems: Vec<Problem>,
}

impl From<Problem> for BootError {
    fn from(problem: Problem) -> Self {
        Self { problems: vec![problem] }
    }
}

impl Summary {
    fn parts(&self) -> [(&'static str, &Vec<String>); 6] {
        let Self { loaded, swapped, removed, restarted, started, waiting, .. } = self;
        [
            ("loaded", loaded),
            ("swapped", swapped),
            ("removed", removed),
            ("restarted", restarted),
            ("started", started),
            ("waiting:", waiting),
        ]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.parts().iter().all(|(_, ids)| ids.is_empty())
    }
}

/// A line names this many rows of each kind, and counts the rest.
const NAMED: usize = 8;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |(verb, ids): (&str, &Vec<String>)| {
            let name = |id: &String| self.builds.get(id).map_or(id.clone(), |build| format!("{id} ({build})"));
            let more = (ids.len() > NAMED).then(|| format!("{} more", ids.len() - NAMED));
            format!("{verb} {}", ids.iter().take(NAMED).map(name).chain(more).collect::<Vec<_>>().join(", "))
        };
        let parts: Vec<String> = self.parts().into_iter().filter(|(_, ids)| !ids.is_empty()).map(describe).collect();
        write!(f, "{} in {:.1} ms", parts.join("; "), self.elapsed.as_secs_f64() * 1e3)?;
        match self.paused {
            Duration::ZERO => Ok(()),
            paused => write!(f, ", with calls held for {:.1} ms", paused.as_secs_f64() * 1e3),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(summary) => summary.fmt(f),
            Self::Failed(problem) => problem.fmt(f),
        }
    }
}

impl fmt::Display for BootError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problems.iter().map(|problem| problem.text.as_str()).collect::<Vec<_>>().join("\n"))
    }
}

/// The same as `Display`, since that is what `main` and `unwrap` should print.
impl fmt::Debug for BootError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Problem {}
impl std::error::Error for BootError {}
