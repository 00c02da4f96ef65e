//! Rows that the application mounts from code, beside those that files ask for.

use crate::mapper::LibraryPlugin;
use serde::Serialize;
use std::path::PathBuf;
use std::sync::Arc;
use tenon_kernel::Realms;
use tenon_sdk::{Plugin, Service};

/// A mapped library, from [`Runtime::load`](crate::Runtime::load). It stays mapped while it is held or mounted.
#[derive(Clone)]
pub struct Library {
    pub(crate) plugin: Arc<LibraryPlugin>,
    pub(crate) path: PathBuf,
}

impl Library {
    /// The JSON Schema of its plugin's config, if that takes one.
    pub fn config_schema(&self) -> Option<&str> {
        self.plugin.config_schema.as_deref()
    }
}

pub(crate) enum Mounted {
    Linked(Plugin),
    Library(Library),
    Process(PathBuf),
}

impl Mounted {
    pub fn file(&self) -> Option<PathBuf> {
        match self {
            Self::Library(Library { path, .. }) | Self::Process(path) => Some(path.clone()),
            Self::Linked(_) => None,
        }
    }
}

/// A row for [`Runtime::mount`](crate::Runtime::mount). Its file, if it has one, is not followed.
#[must_use]
pub struct Mount {
    pub(crate) id: String,
    pub(crate) code: Mounted,
    pub(crate) config: serde_json::Result<String>,
    pub(crate) realms: Realms,
    pub(crate) inject: Vec<String>,
    pub(crate) optional: bool,
}

impl Mount {
    fn new(id: &str, code: Mounted) -> Self {
        Self {
            id: id.into(),
            code,
            config: Ok("null".into()),
            realms: Realms::new(),
            inject: Vec::new(),
            optional: false,
        }
    }

    /// A row that runs a plugin which is linked into the application.
    pub fn linked(id: &str, plugin: Plugin) -> Self {
        Self::new(id, Mounted::Linked(plugin))
    }

    /// A row that runs a library.
    pub fn library(id: &str, library: &Library) -> Self {
        Self::new(id, Mounted::Library(library.clone()))
    }

    /// A row that runs the library in `file` in a [child process](crate::Builder::child_program). The file is read when
    /// the row is mounted, and is never mapped into the application.
    pub fn process(id: &str, file: impl Into<PathBuf>) -> Self {
        Self::new(id, Mounted::Process(file.into()))
    }

    /// Sets its config.
    pub fn config(self, config: impl Serialize) -> Self {
        Self { config: serde_json::to_string(&config), ..self }
    }

    /// Puts it in the realm `label` of the service `S`.
    pub fn isolate<S: Service>(self, label: &str) -> Self {
        self.isolate_named(S::NAME, label)
    }

    /// Puts it in the realm `label` of the service with this name.
    pub fn isolate_named(mut self, service: &str, label: &str) -> Self {
        self.realms.insert(service.into(), tenon_kernel::shared_realm(label));
        self
    }

    /// Makes it wait for a service besides those that it injects.
    pub fn wait_for(mut self, service: &str) -> Self {
        self.inject.push(service.into());
        self
    }

    /// Lets its waterfalls go on without it, and the other edits of its transaction take effect if it fails.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }
}

/// One change in [`Runtime::edit`](crate::Runtime::edit).
pub enum Edit {
    /// Adds a row, or replaces the one with its id.
    Mount(Mount),
    /// Removes the row with this id.
    Unmount(String),
}
