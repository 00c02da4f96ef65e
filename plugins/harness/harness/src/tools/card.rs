//! How calls and results are shown.

use std::path::PathBuf;
use tenon_sdk::prelude::*;

/// How a front end should show a call or its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "card", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Card {
    /// A title and some text.
    Generic {
        /// One line.
        title: String,
        /// `read`, `edit`, `delete`, `move`, `search`, `execute` or `fetch`, for an icon.
        kind: Option<String>,
        /// The body.
        content: Option<String>,
    },
    /// A command.
    Terminal {
        /// The command line.
        title: String,
        /// What it is for.
        description: Option<String>,
        /// Where it runs.
        cwd: Option<PathBuf>,
        /// What it printed.
        output: Option<String>,
        /// Its exit code.
        exit_code: Option<i32>,
        /// The signal that ended it.
        signal: Option<String>,
    },
    /// Changes to files.
    Diff {
        /// One line.
        title: String,
        /// The changes.
        diffs: Vec<Diff>,
    },
}

impl Card {
    /// A generic card with only a title.
    pub fn titled(title: impl Into<String>) -> Self {
        Self::Generic { title: title.into(), kind: None, content: None }
    }
}

/// A change to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    /// The file.
    pub path: PathBuf,
    /// The text before; nothing for a new file.
    pub old_text: Option<String>,
    /// The text after.
    pub new_text: String,
}
