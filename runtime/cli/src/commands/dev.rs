//! `tenon dev`.

mod sources;

use crate::boot::{self, Host, Launch, Tree, TreeOptions};
use crate::cargo::{Crate, Layout};
use crate::stop::Stop;
use crate::{builds, home, output};
use anyhow::{Context, Result};
use sources::{Saved, Sources};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tenon_runtime::BootError;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's crate
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    tree: TreeOptions,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (tree, source) = (Tree::open(&args.tree)?, Crate::at(&args.folder)?);
    tree.profile.check_trusted(&source.folder)?;
    let layout = source.layout()?;
    let copies = builds::folder_for(&tree.profile, "dev", &source);
    home::create_private(&copies)?;
    let mut session =
        Session { library: copies.join(&layout.library), tree, source, layout, stop: Stop::on_signals()? };
    session.source.stop_with(&session.stop);
    if args.tree.dump_config {
        session.build()?;
        return boot::dump(session.tree.builder(Launch::default()).library(&session.library));
    }
    session.serve().map(ExitCode::from)
}

struct Session {
    tree: Tree,
    source: Crate,
    layout: Layout,
    /// The last build that compiled, also in an earlier session.
    library: PathBuf,
    stop: Stop,
}

impl Session {
    fn serve(&mut self) -> Result<u8> {
        let mut sources = Sources::new(&self.stop)?;
        sources.watch(&self.layout);
        let mut host = None;
        loop {
            let built = self.build();
            if let Some(code) = self.stop.code() {
                return Ok(code);
            }
            match &built {
                Ok(artifact) => sources.learn_inputs_of(artifact),
                Err(error) if self.library.exists() => tracing::error!("{error:#}; the last good build stays"),
                Err(error) => tracing::error!("{error:#}; save a file to try again"),
            }
            if host.is_none() {
                host = self.boot(built.is_ok())?;
            }
            match sources.wait() {
                None => return Ok(self.stop.wait()),
                Some(Saved::Code) => {}
                // If the manifest is broken, the build is about to say so.
                Some(Saved::Layout) => {
                    self.layout = self.source.layout().unwrap_or_else(|_| std::mem::take(&mut self.layout));
                    sources.watch(&self.layout);
                }
            }
        }
    }

    /// Gives the path of cargo's own file.
    fn build(&self) -> Result<PathBuf> {
        let artifact = self.source.build(&[])?;
        self.tree.profile.check_trusted(&artifact)?;
        publish(&artifact, &self.library).with_context(|| format!("cannot write {}", self.library.display()))?;
        Ok(artifact)
    }

    /// `None` if the tree does not boot, and another build may change that.
    fn boot(&self, compiles: bool) -> Result<Option<Host>> {
        let builder = self.tree.builder(Launch { args: Vec::new(), stop: self.stop.clone() });
        let is_to_blame = |error: &anyhow::Error| {
            let problems = error.downcast_ref().map_or(&[][..], |error: &BootError| &error.problems);
            !compiles || problems.iter().any(|problem| problem.file.as_ref() == Some(&self.library))
        };
        match self.tree.start(builder.built_here(&self.library).library(&self.library)) {
            Ok(host) => {
                tracing::info!("host {} follows the sources in {}", std::process::id(), self.source.folder.display());
                Ok(Some(host))
            }
            Err(error) if is_to_blame(&error) => {
                output::note(format_args!("{error}\nnothing is running; save a file to try again"));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Cargo never writes into an old build, so a second name for it is as good as a copy, and takes no time.
fn publish(artifact: &Path, library: &Path) -> std::io::Result<()> {
    let identity = |file: &Path| file.metadata().and_then(|found| Ok((found.len(), found.modified()?))).ok();
    if identity(artifact) == identity(library) {
        return Ok(());
    }
    let partial = library.with_extension(format!("{}.partial", std::process::id()));
    let _ = fs::remove_file(&partial);
    fs::hard_link(artifact, &partial).or_else(|_| fs::copy(artifact, &partial).map(drop))?;
    fs::rename(&partial, library)
}
