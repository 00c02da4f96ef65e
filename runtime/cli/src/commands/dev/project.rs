//! What `tenon dev` builds.

use crate::cargo::{self, Built, Crate, Layout, MANIFEST, Running};
use crate::stop::Stop;
use crate::{home, output};
use anyhow::{Context, Result, bail};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const MAKEFILE: &str = "Makefile";
/// Where `make` has to put its libraries.
const OUTPUT: &str = "build";

pub enum Project {
    Cargo(Crate),
    Make(PathBuf, Running),
}

impl Project {
    /// Its builds end when `stop` is requested.
    pub fn at(folder: &Path, stop: &Stop) -> Result<Self> {
        let project = if folder.join(MANIFEST).is_file() {
            Self::Cargo(Crate::at(folder)?)
        } else if folder.join(MAKEFILE).is_file() {
            Self::Make(cargo::real_path(folder)?, Running::default())
        } else {
            bail!(
                "{} is no crate: it has no {MANIFEST}, nor a {MAKEFILE}; `tenon new DIR` starts one",
                folder.display()
            )
        };
        let (Self::Cargo(Crate { running, .. }) | Self::Make(_, running)) = &project;
        running.stop_with(stop);
        Ok(project)
    }

    pub fn folder(&self) -> &Path {
        let (Self::Cargo(Crate { folder, .. }) | Self::Make(folder, _)) = self;
        folder
    }

    pub fn layout(&self) -> Result<Layout> {
        match self {
            Self::Cargo(source) => source.whole_layout(),
            Self::Make(folder, _) => Ok(Layout { packages: [folder.clone()].into(), ..Layout::default() }),
        }
    }

    pub fn build(&self, layout: &Layout) -> Result<Built> {
        match self {
            Self::Cargo(source) => source.build_all(layout),
            Self::Make(folder, running) => make(folder, running),
        }
    }
}

fn make(folder: &Path, running: &Running) -> Result<Built> {
    let mut command = Command::new("make");
    command.current_dir(folder).stdin(Stdio::null()).stdout(io::stderr()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run `make`")?;
    let (complaints, mut built) = (child.stderr.take().expect("it is piped"), Built::default());
    built.succeeded = running.follow(child, complaints, |line| {
        output::note(line);
        built.note_error(&format!("{line}\n"));
    })?;
    if built.succeeded {
        built.libraries = home::entries(&folder.join(OUTPUT));
        built.libraries.retain(|file| tenon_loader::is_library_name(file));
        anyhow::ensure!(!built.libraries.is_empty(), "make put no library in {}", folder.join(OUTPUT).display());
    }
    Ok(built)
}
