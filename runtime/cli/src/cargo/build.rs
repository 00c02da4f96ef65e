//! One run of `cargo build`.

use super::{Crate, Layout, NO_CARGO, Target, cargo, is_manifest_of};
use crate::output;
use crate::stop::Stop;
use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde::Deserialize;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Arc;

/// How much of the compiler's errors is kept for `tenon status`.
const MAX_ERRORS: usize = 16 << 10;
/// Wipes cargo's progress bar.
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact(Artifact),
    CompilerMessage { message: Diagnostic },
}

#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    manifest_path: PathBuf,
    target: Target,
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: String,
}

/// What came of a build.
#[derive(Default)]
pub struct Built {
    /// Those that compiled, also if others did not.
    pub libraries: Vec<PathBuf>,
    pub succeeded: bool,
    /// The first of the compiler's errors, which have been shown.
    pub errors: String,
}

impl Built {
    pub fn note_error(&mut self, text: &str) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.extend(anstream::adapter::strip_str(text).flat_map(str::chars).take(MAX_ERRORS));
        }
    }
}

/// The build that is running, if any.
#[derive(Clone, Default)]
pub struct Running(Arc<Mutex<Option<Child>>>);

impl Running {
    /// Ends it when `stop` is requested.
    pub fn stop_with(&self, stop: &Stop) {
        let running = self.0.clone();
        stop.on_request(move || running.lock().iter_mut().for_each(|child| drop(child.kill())));
    }

    /// Passes on each line of `child`'s `output`, and says whether it succeeded.
    pub fn follow(&self, child: Child, output: impl Read, mut on_line: impl FnMut(&str)) -> io::Result<bool> {
        *self.0.lock() = Some(child);
        let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
        lines.for_each(|line| on_line(&String::from_utf8_lossy(&line)));
        let mut child = self.0.lock().take().expect("one build runs at a time");
        Ok(child.wait()?.success())
    }
}

impl Crate {
    /// Builds the library in its folder, and gives its path.
    pub fn build(&self, arguments: &[&str]) -> Result<PathBuf> {
        let mut built = self.run(arguments, |artifact| is_manifest_of(&artifact.manifest_path, &self.folder))?;
        ensure!(built.succeeded, "cargo could not build {}", self.folder.display());
        built.libraries.pop().with_context(|| format!("cargo built no library from {}", self.folder.display()))
    }

    /// Builds as many of the layout's plugins as compile.
    pub fn build_all(&self, layout: &Layout) -> Result<Built> {
        let packages = layout.plugins.iter().flat_map(|id| ["--package", id]);
        self.run(&Vec::from_iter(packages.chain(["--keep-going"])), |artifact| {
            layout.plugins.contains(&artifact.package_id)
        })
    }

    fn run(&self, arguments: &[&str], is_wanted: impl Fn(&Artifact) -> bool) -> Result<Built> {
        let is_terminal = io::stderr().is_terminal();
        let has_colour = is_terminal && cfg!(unix) && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        let (format, start) = if has_colour { ("json-diagnostic-rendered-ansi", CLEAR_LINE) } else { ("json", "") };
        let mut command = cargo(&self.folder);
        command.args(["build", "--lib", "--message-format", format]).args(arguments);
        let mut child = command.stdout(Stdio::piped()).spawn().context(NO_CARGO)?;
        let (messages, mut built) = (child.stdout.take().expect("it is piped"), Built::default());
        built.succeeded = self.running.follow(child, messages, |line| match serde_json::from_str(line) {
            Ok(Message::CompilerArtifact(artifact)) if artifact.target.is_plugin() && is_wanted(&artifact) => {
                built
                    .libraries
                    .extend(artifact.filenames.into_iter().filter(|file| tenon_loader::is_library_name(file)));
            }
            Ok(Message::CompilerMessage { message: Diagnostic { level, rendered } }) => {
                output::note(format_args!("{start}{}", rendered.strip_suffix('\n').unwrap_or(&rendered)));
                if level.starts_with("error") {
                    built.note_error(&rendered);
                }
            }
            _ => {}
        })?;
        Ok(built)
    }
}
