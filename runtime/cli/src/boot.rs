//! From a profile and the command line to a running host.

use crate::builds::Builds;
use crate::control::{Endpoint, Server};
use crate::profile::{Profile, ProfileOptions};
use crate::stop::Stop;
use crate::{agent, home, output};
use anyhow::{Result, ensure};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Weak};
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
    /// Look for changed files twice a second, where the system does not report them
    #[arg(long)]
    pub poll: bool,
}

impl TreeOptions {
    /// Adds options that came later on the command line.
    pub fn extend(&mut self, later: Self) {
        let Self { profile, patches, folders, config, dump_config, poll } = later;
        self.profile.name = profile.name.or(self.profile.name.take());
        self.profile.trusted_folders.extend(profile.trusted_folders);
        self.patches.extend(patches);
        self.folders.extend(folders);
        self.config = config.or(self.config.take());
        self.dump_config |= dump_config;
        self.poll |= poll;
    }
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
    builds: Builds,
    booted: tokio::sync::watch::Sender<bool>,
    runtime: Arc<Mutex<Weak<Runtime>>>,
    /// The sources that are built and run when they change.
    followed: Arc<Mutex<Vec<PathBuf>>>,
}

impl Tree {
    pub fn open(options: &TreeOptions) -> Result<Self> {
        for folder in &options.folders {
            ensure!(!folder.is_file(), "--plugins takes a folder, and {} is a file", folder.display());
            if !folder.exists() {
                tracing::warn!("the folder {} does not exist yet", folder.display());
            }
        }
        Ok(Self::of(Profile::open(&options.profile)?, options.clone()))
    }

    pub fn of(profile: Profile, options: TreeOptions) -> Self {
        // A dump runs no code, and a crate's build script is code.
        let builds = Builds::new(profile.clone(), !options.dump_config);
        Self { profile, options, builds, booted: <_>::default(), runtime: <_>::default(), followed: <_>::default() }
    }

    /// Everything that this tree loads, and how. Every boot, check and dump starts here.
    pub fn builder(&self, launch: Launch) -> Builder {
        let Self { profile, options, builds, booted, .. } = self;
        let bundles = profile.shipped().bundles_for(&launch.args);
        builds.catch_up();
        let _ = rlimit::increase_nofile_limit(DESCRIPTORS);
        let mut builder = Runtime::builder().home(profile.home.path()).trust_option("--trust-folder DIR");
        if options.poll {
            builder = builder.poll();
        }
        builder = crate::child::contain_crashes(builder, &profile.home);
        builder = home::user_home().iter().fold(builder, Builder::user_home);
        builder = profile.trusted_folders.iter().fold(builder, Builder::trust_folder);
        builder = builder.trusted_keys_in(crate::ship::trust::folder(&profile.home));
        builder = builder.built_here(profile.built()).built_here(profile.home.built());
        builder = agent::linked_plugins().into_iter().fold(builder, Builder::link);
        builder = agent::provide(builder, self.clone(), launch, booted.clone());
        let tree = self.clone();
        builder = builder.crates(move |folder| {
            tree.protect(folder.to_owned());
            tree.builds.library_of(folder).map_err(|error| format!("{error:#}"))
        });

        let folders = [profile.home.plugins(), profile.plugins(), profile.built()];
        builder = folders.iter().chain(&options.folders).fold(builder, Builder::folder);
        builder = match &options.config {
            Some(file) => builder.config_file(file),
            None => bundles.iter().fold(builder, |builder, (label, yaml)| builder.bundle(label, yaml)),
        };
        builder = builder.optional_patch_file(profile.patch_file());
        builder = builder.shared_patch_file(profile.home.patch_file(), self.is_id_elsewhere());
        options.patches.iter().fold(builder, Builder::patch_file)
    }

    /// Whether the command line adds rows or patches to the profile's.
    pub fn has_own_layers(&self) -> bool {
        let TreeOptions { patches, folders, config, .. } = &self.options;
        !patches.is_empty() || !folders.is_empty() || config.is_some()
    }

    /// The runtime, from its boot until it is dropped.
    pub fn runtime(&self) -> Option<Arc<Runtime>> {
        self.runtime.lock().upgrade()
    }

    /// Notes that a change under `path` may be built and run.
    pub fn protect(&self, path: PathBuf) {
        let mut followed = self.followed.lock();
        if !followed.contains(&path) {
            followed.push(path);
        }
    }

    /// Where code and configuration come from, besides what the runtime itself reads.
    pub fn other_sources(&self) -> Vec<PathBuf> {
        let mut paths = self.followed.lock().clone();
        paths.extend(crate::commands::plugin::followed_builds(&self.profile));
        paths.extend(std::env::current_exe());
        paths.push(self.profile.home.path().to_owned());
        paths
    }

    /// Says whether another of the home's trees has a row with this id. They are composed only when it is asked.
    pub fn is_id_elsewhere(&self) -> impl Fn(&str) -> bool + Send + Sync + use<> {
        let (profile, has_own_rows) = (self.profile.clone(), self.options.config.is_some());
        let seen = Mutex::new(BTreeSet::new());
        move |id| {
            let mut seen = seen.lock();
            let mut others = profile.all_names().into_iter().filter(|name| has_own_rows || *name != profile.name);
            while let Some(name) = others.next().filter(|_| !seen.contains(id)) {
                let other =
                    Self::of(Profile { name, ..profile.clone() }, TreeOptions { dump_config: true, ..<_>::default() });
                let builder =
                    || other.builder(Launch::default()).forgiving().assume_file(profile.home.patch_file(), b"");
                // A mistake in one profile's file must not stop the others.
                let rows = builder().rows().or_else(|_| builder().assume_file(other.profile.patch_file(), b"").rows());
                seen.extend(rows.into_iter().flatten().map(|row| row.id));
            }
            seen.contains(id)
        }
    }

    /// Boots, and answers `call` and `status` from then on.
    pub fn start(&self, builder: Builder) -> Result<Host> {
        // Clients that come during the boot wait for it.
        let server = Endpoint::open(&self.profile).and_then(|endpoint| Server::start(endpoint, self.builds.clone()));
        self.builds.follow();
        let runtime = Arc::new(builder.start()?);
        *self.runtime.lock() = Arc::downgrade(&runtime);
        match &server {
            Ok(server) => server.serve(runtime.clone()),
            Err(error) => tracing::warn!("`call` and `status` cannot reach this host: {error:#}"),
        }
        self.booted.send_replace(true);
        Ok(Host { runtime, server: server.ok() })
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
    server: Option<Server>,
}

impl Drop for Host {
    fn drop(&mut self) {
        drop(self.server.take());
        self.runtime.clear();
    }
}
