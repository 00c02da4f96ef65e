//! Chooses what confines a command: bubblewrap, or where that cannot run, Landlock and seccomp alone.

mod bubblewrap;
mod fallback;
mod guarded;
mod remedy;
mod restrict;
mod rulesets;
mod seccomp;

pub use guarded::Guarded;

use crate::running::{Launch, Variable};
use crate::{Plan, Settings};
use bubblewrap::{Bubblewrap, Finder};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Stdio;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Policy;
use tenon_spawn::Process;

pub struct Confiner {
    finder: Finder,
    accepts_landlock: bool,
    is_fallback_proven: AtomicBool,
    warning: Once,
}

pub enum Method {
    Bubblewrap(Bubblewrap),
    Fallback,
}

impl Confiner {
    pub fn new(settings: &Settings) -> Self {
        Self {
            finder: Finder::new(settings.bubblewrap.clone()),
            accepts_landlock: settings.accept_landlock,
            is_fallback_proven: AtomicBool::new(false),
            warning: Once::new(),
        }
    }

    pub async fn plan(&self, policy: &Policy) -> Plan {
        let obstacle = match self.finder.find(policy).await {
            Ok(bubblewrap) => return Plan::confined(Method::Bubblewrap(bubblewrap), policy, None),
            Err(obstacle) => obstacle,
        };
        let remedy = format!("To enforce every rule, {}", obstacle.remedy());
        if !self.accepts_landlock {
            // Where nobody is asked, only the model would hear of it.
            self.warning.call_once(|| warn!("{obstacle}, so the sandbox is incomplete. {remedy}"));
        }
        if let Err(error) = self.prove_fallback().await {
            return Plan::unconfined(&format!("{obstacle}, nor does seccomp ({error:#}). {remedy}"));
        }
        let gaps = fallback::gaps(policy).join("; ");
        let shortfall = if !rulesets::has_landlock() {
            Some(format!("{obstacle}, and the kernel has no Landlock, so a command could {gaps}. {remedy}"))
        } else if gaps.is_empty() || self.accepts_landlock {
            None
        } else {
            Some(format!(
                "{obstacle}. Landlock and seccomp confine commands instead, but one could {gaps}. {remedy}. To accept \
                 this for good, set `acceptLandlock: true` on the row `shell-local`"
            ))
        };
        Plan::confined(Method::Fallback, policy, shortfall)
    }

    async fn prove_fallback(&self) -> Result<()> {
        if !self.is_fallback_proven.load(Ordering::Relaxed) {
            probe(fallback::trial()?).await?;
            self.is_fallback_proven.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Method {
    /// Runs `shell` in `folder` under `policy`. The shell's arguments are yet to be added.
    pub fn confine(&self, policy: &Policy, folder: &Path, shell: &Path, variables: Vec<Variable>) -> Result<Launch> {
        match self {
            Self::Bubblewrap(bubblewrap) => bubblewrap.confine(policy, folder, shell, variables),
            Self::Fallback => fallback::confine(policy, shell, variables),
        }
    }

    pub fn has_namespaces(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    pub fn has_own_sockets(&self) -> bool {
        match self {
            Self::Bubblewrap(bubblewrap) => bubblewrap.has_own_sockets,
            Self::Fallback => rulesets::can_keep_sockets_apart(),
        }
    }
}

/// Runs a shell that does nothing. The error is the first line of what went wrong.
async fn probe(mut launch: Launch) -> Result<()> {
    launch.command.args(["/bin/sh", "-c", ":"]).current_dir("/");
    launch.command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut process = Process::spawn_with(launch.command, &launch.inherited)?;
    let status = process.wait().await?;
    let said = process.stderr.take().map(io::read_to_string).transpose()?.unwrap_or_default();
    ensure!(status.success(), "{}", said.lines().next().map_or_else(|| status.to_string(), Into::into));
    Ok(())
}

/// Such a variable could make a program that is not yet confined load a library that a command wrote. One that is named
/// like a secret is not the loader's, and stays off the command line, which other users can read.
fn steers_loader(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"LD_") && !tenon_spawn::is_secret(name)
}

impl Launch {
    /// A program that sets the sandbox up. It gets no variable that [`steers_loader`].
    fn outside(program: impl AsRef<OsStr>) -> Self {
        let withheld = std::env::vars_os().filter(|(name, _)| steers_loader(name)).map(|(name, _)| (name, None));
        Self::of(tenon_spawn::command(program)).with(withheld)
    }

    /// Gives the number by which the program knows `file`.
    fn inherit(&mut self, file: File) -> String {
        let number = file.as_raw_fd().to_string();
        self.inherited.push(file);
        number
    }
}
