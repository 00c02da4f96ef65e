//! What keeps a plugin's crash from taking the host down, or from doing so twice.

use crate::home::Home;
use anyhow::{Context, Result};
use std::path::PathBuf;
use tenon_runtime::{Builder, ChildProgram};

pub use tenon_runtime::serve_if_child;

/// Child processes run this program again, and crashes are recorded in the home folder.
pub fn contain_crashes(builder: Builder, home: &Home) -> Builder {
    builder.child_program(ChildProgram::current()).record_crashes(records(home), "run `tenon plugin enable NAME`")
}

/// Lets the builds of `plugin` that were set aside load again, and says whether there were any.
pub fn forgive(home: &Home, plugin: &str) -> Result<bool> {
    let folder = records(home);
    tenon_runtime::forget_crashes(&folder, plugin).with_context(|| format!("cannot change {}", folder.display()))
}

fn records(home: &Home) -> PathBuf {
    home.path().join("crashes")
}
