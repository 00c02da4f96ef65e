//! `tenon dev`.

mod copies;
pub mod progress;
mod project;
mod sources;

use crate::boot::{self, Host, Launch, Tree, TreeOptions};
use crate::cargo::{Built, Layout};
use crate::stop::Stop;
use crate::{builds, output};
use anyhow::{Result, ensure};
use copies::Copies;
use progress::{Reporter, Stage};
use project::Project;
use sources::{Saved, Sources};
use std::path::PathBuf;
use std::process::ExitCode;
use tenon_runtime::BootError;

#[derive(clap::Args)]
pub struct Args {
    /// A plugin's crate, a workspace of them, or a folder whose Makefile puts libraries in `build`
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    tree: TreeOptions,
    /// For the profile's front end, such as `--port 3081`
    #[arg(last = true)]
    args: Vec<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (tree, stop) = (Tree::open(&args.tree)?, Stop::on_signals()?);
    let project = Project::at(&args.folder, &stop)?;
    tree.profile.check_trusted(project.folder())?;
    let mut session = Session {
        layout: project.layout()?,
        copies: Copies::in_folder(builds::folder_for(&tree.profile, "dev", project.folder()))?,
        reporter: Reporter::open(&tree.profile.home, project.folder())?,
        launch: Launch { args: args.args.clone(), stop },
        is_polled: args.tree.poll,
        tree,
        project,
    };
    if args.tree.dump_config {
        ensure!(session.build()?.succeeded, "{} does not build", session.project.folder().display());
        return boot::dump(session.copies.add_to(session.tree.builder(Launch::default())));
    }
    session.serve().map(ExitCode::from)
}

struct Session {
    tree: Tree,
    project: Project,
    layout: Layout,
    copies: Copies,
    reporter: Reporter,
    launch: Launch,
    is_polled: bool,
}

impl Session {
    fn serve(&mut self) -> Result<u8> {
        let stop = self.launch.stop.clone();
        let (mut sources, mut host, mut bad_layout) = (Sources::new(&stop, self.is_polled)?, None, None);
        self.follow(&mut sources);
        loop {
            let built = bad_layout.take().map_or_else(|| self.build(), Err);
            if let Some(code) = stop.code() {
                return Ok(code);
            }
            let compiles = self.judge(built, &mut sources);
            if host.is_none() {
                host = self.boot(compiles)?;
            }
            match sources.wait() {
                None => return Ok(stop.wait()),
                Some(Saved::Code) if compiles => {}
                // What failed may have been the reading of a manifest.
                Some(_) => match self.project.layout() {
                    Ok(layout) => {
                        self.layout = layout;
                        self.follow(&mut sources);
                    }
                    Err(error) => bad_layout = Some(error),
                },
            }
        }
    }

    fn follow(&mut self, sources: &mut Sources) {
        sources.watch(self.project.folder(), &self.layout);
        let roots = self.layout.workspaces.iter().filter_map(|manifest| manifest.parent());
        let folders = self.layout.packages.iter().map(PathBuf::as_path).chain(roots);
        folders.for_each(|folder| self.tree.protect(folder.to_owned()));
        self.layout.libraries.iter().for_each(|name| _ = self.copies.expect(name.as_ref()));
    }

    fn build(&mut self) -> Result<Built> {
        self.reporter.report(Stage::Building);
        let built = self.project.build(&self.layout)?;
        for artifact in &built.libraries {
            self.tree.profile.check_trusted(artifact)?;
            self.copies.publish(artifact, matches!(self.project, Project::Cargo(_)))?;
        }
        if built.succeeded {
            self.copies.keep_only(&built.libraries);
        }
        Ok(built)
    }

    /// Tells of a build, and says whether it succeeded.
    fn judge(&self, built: Result<Built>, sources: &mut Sources) -> bool {
        built.iter().flat_map(|built| &built.libraries).for_each(|artifact| sources.learn_inputs_of(artifact));
        let (cause, errors) = match built {
            Ok(Built { succeeded: true, .. }) => {
                self.reporter.report(Stage::Built);
                return true;
            }
            Ok(Built { errors, .. }) => (format!("could not build {}", self.project.folder().display()), errors),
            Err(error) => (format!("{error:#}").trim_start_matches("error: ").into(), format!("{error:#}")),
        };
        let errors = if errors.is_empty() { "its own output says why".into() } else { errors };
        self.reporter.report(Stage::Failed { errors });
        let next = if self.copies.is_empty() { "save a file to try again" } else { "the last good build stays" };
        tracing::error!("{cause}; {next}");
        false
    }

    /// `None` if the tree does not boot, and another build may change that.
    fn boot(&mut self, compiles: bool) -> Result<Option<Host>> {
        let is_to_blame = |error: &anyhow::Error| {
            let problems = error.downcast_ref().map_or(&[][..], |error: &BootError| &error.problems);
            !compiles || problems.iter().any(|problem| problem.file.as_ref().is_some_and(|file| self.copies.has(file)))
        };
        match self.tree.start(self.copies.add_to(self.tree.builder(self.launch.clone()))) {
            Ok(host) => {
                self.copies.set_hosted();
                let folder = self.project.folder().display();
                tracing::info!("host {} follows the sources in {folder}", std::process::id());
                Ok(Some(host))
            }
            Err(error) if is_to_blame(&error) => {
                if compiles {
                    self.reporter.report(Stage::Failed { errors: error.to_string() });
                }
                output::note(format_args!("{error}\nnothing is running; save a file to try again"));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
