//! From a profile and the command line to a running host.

use crate::control::{self, Endpoint};
use crate::profile::{Profile, ProfileOptions};
use crate::stop::Stop;
use crate::{agent, home, output};
use anyhow::{Result, ensure};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use tenon_runtime::{Builder, Runtime};

/// Each library has a tokio runtime with descriptors of its own. Child processes inherit the limit, and some of them
/// visit every number below it, so it is not as high as it could be.
const DESCRIPTORS: u64 = 65_536;

/// The options of every command that boots a tree.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct TreeOptions {
    #[command(flatten)]
    pub profile: ProfileOptions,
    /// Apply a file of patches after all the other layers
    #[arg(long = "patch", value_name = "FILE")]
    pub patches: Vec<PathBuf>,
    /// Run the libraries in this folder too
    #[arg(long = "plugins", value_name = "DIR")]
    pub folders: Vec<PathBuf>,
    /// Use this file of rows in place of the profile's bundles
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the composed rows as YAML, and run nothing
    #[arg(long)]
    pub dump_config: bool,
}

/// What a front end gets to know and to do.
#[derive(Clone, Default)]
pub struct Launch {
    pub args: Vec<String>,
    pub stop: Stop,
}

/// A profile with the command line's additions.
#[derive(Clone)]
pub struct Tree {
    pub profile: Profile,
    options: TreeOptions,
}

impl Tree {
    pub fn open(options: &TreeOptions) -> Result<Self> {
        for folder in &options.folders {
            ensure!(!folder.is_file(), "--plugins takes a folder, and {} is a file", folder.display());
            if !folder.exists() {
                tracing::warn!("the folder {} does not exist yet", folder.display());
            }
        }
        Ok(Self { profile: Profile::open(&options.profile)?, options: options.clone() })
    }

    /// Everything that this tree loads, and how. Every boot, check and dump starts here.
    pub fn builder(&self, launch: Launch) -> Builder {
        let Self { profile, options } = self;
        let _ = rlimit::increase_nofile_limit(DESCRIPTORS);
        let mut builder = Runtime::builder().home(profile.home.path()).trust_option("--trust-folder DIR");
        builder = home::user_home().iter().fold(builder, Builder::user_home);
        builder = profile.trusted_folders.iter().fold(builder, Builder::trust_folder);
        builder = agent::linked_plugins().into_iter().fold(builder, Builder::link);
        builder = builder.setup(move |context| agent::provide(context, launch));

        let folders = [profile.home.plugins(), profile.plugins(), profile.built()];
        builder = folders.iter().chain(&options.folders).fold(builder, Builder::folder);
        builder = match &options.config {
            Some(file) => builder.config_file(file),
            None => {
                profile.shipped().bundles.iter().fold(builder, |builder, (label, yaml)| builder.bundle(label, yaml))
            }
        };
        builder = builder.optional_patch_file(profile.patch_file());
        builder = builder.optional_patch_file(profile.home.patch_file());
        options.patches.iter().fold(builder, Builder::patch_file)
    }

    /// Boots, and answers `call` and `status` from then on.
    pub fn start(&self, builder: Builder) -> Result<Host> {
        // Clients that come during the boot wait for it.
        let endpoint = Endpoint::open(&self.profile);
        let runtime = Arc::new(builder.start()?);
        let served = endpoint.and_then(|endpoint| control::serve(endpoint, runtime.clone()));
        let endpoint =
            served.inspect_err(|error| tracing::warn!("`call` and `status` cannot reach this host: {error:#}"));
        Ok(Host { runtime, endpoint: endpoint.ok() })
    }
}

/// Does what `--dump-config` asks for.
pub fn dump(builder: Builder) -> Result<ExitCode> {
    output::print(builder.dump_config()?.trim_end_matches('\n'))?;
    Ok(ExitCode::SUCCESS)
}

/// A running tree. Dropping it disposes the plugins, consumers first.
pub struct Host {
    pub runtime: Arc<Runtime>,
    endpoint: Option<Endpoint>,
}

impl Drop for Host {
    fn drop(&mut self) {
        drop(self.endpoint.take());
        self.runtime.clear();
    }
}
