//! The libraries that the host of `tenon dev` runs: of each plugin, the last build that compiled.

use crate::home;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use tenon_runtime::Builder;

/// Holds the plugins that appear while the host runs, since that cannot be told of another file.
const LATECOMERS: &str = "later";

pub struct Copies {
    folder: PathBuf,
    /// The files that the host is told of, each of which hides other plugins of its name.
    named: BTreeSet<OsString>,
    is_hosted: bool,
}

impl Copies {
    pub fn in_folder(folder: PathBuf) -> Result<Self> {
        let _ = fs::remove_dir_all(folder.join(LATECOMERS));
        home::create_private(&folder.join(LATECOMERS))?;
        Ok(Self { folder, named: BTreeSet::new(), is_hosted: false })
    }

    pub fn has(&self, file: &Path) -> bool {
        file.starts_with(&self.folder)
    }

    pub fn is_empty(&self) -> bool {
        !self.all().any(|file| file.exists())
    }

    fn all(&self) -> impl Iterator<Item = PathBuf> {
        self.named.iter().map(|name| self.folder.join(name)).chain(home::entries(&self.folder.join(LATECOMERS)))
    }

    /// Counts on a library of this name, which an earlier session may have left. Gives its place.
    pub fn expect(&mut self, name: &OsStr) -> PathBuf {
        if !self.is_hosted {
            self.named.insert(name.into());
        }
        if self.named.contains(name) { self.folder.join(name) } else { self.folder.join(LATECOMERS).join(name) }
    }

    /// With `may_link`, nothing ever writes into `artifact`, so a second name for it is as good as a copy.
    pub fn publish(&mut self, artifact: &Path, may_link: bool) -> Result<()> {
        let copy = self.expect(artifact.file_name().unwrap_or_default());
        let identity = |file: &Path| file.metadata().and_then(|found| Ok((found.len(), found.modified()?))).ok();
        if identity(artifact) == identity(&copy) {
            return Ok(());
        }
        let partial = copy.with_extension(format!("{}.partial", std::process::id()));
        let _ = fs::remove_file(&partial);
        let is_linked = may_link && fs::hard_link(artifact, &partial).is_ok();
        let staged = if is_linked { Ok(()) } else { fs::copy(artifact, &partial).map(drop) };
        staged.and_then(|()| fs::rename(&partial, &copy)).with_context(|| format!("cannot write {}", copy.display()))
    }

    /// Removes the plugins that a whole build no longer makes.
    pub fn keep_only(&mut self, artifacts: &[PathBuf]) {
        let is_built = |name: Option<&OsStr>| artifacts.iter().any(|artifact| artifact.file_name() == name);
        self.all().filter(|copy| !is_built(copy.file_name())).for_each(|copy| _ = fs::remove_file(copy));
        self.named.retain(|name| self.is_hosted || is_built(Some(name)));
    }

    pub fn add_to(&self, builder: Builder) -> Builder {
        let builder = builder.built_here(&self.folder).folder(self.folder.join(LATECOMERS));
        self.named.iter().map(|name| self.folder.join(name)).fold(builder, Builder::library)
    }

    pub fn set_hosted(&mut self) {
        self.is_hosted = true;
    }
}
