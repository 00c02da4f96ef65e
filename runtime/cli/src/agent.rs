//! What is built into the binary: its plugins, its profiles, and the service through which a front end drives it.

#[cfg(feature = "agent")]
mod builtin;
mod host;
pub mod stdio;
pub mod tool;

#[cfg(not(feature = "agent"))]
mod builtin {
    use super::{Plugin, Shipped};

    pub const PROFILES: &[Shipped] = &[Shipped::new("default", &[])];
    pub const PLUGINS: &[Plugin] = &[];
}

pub use builtin::PROFILES;

use crate::boot::{Launch, Tree};
use tenon_harness::host::Host;
use tenon_harness::launcher::{Launcher, LauncherService};
use tenon_harness::stdio::Stdio;
use tenon_runtime::Builder;
use tenon_sdk::{Plugin, Service};
use tokio::sync::watch;

/// A profile that comes with the binary.
pub struct Shipped {
    pub name: &'static str,
    pub bundles: Bundles,
    /// What a word among its front end's arguments adds to them.
    pub options: &'static [(&'static str, Bundles)],
    /// Nobody watches its runs, so any file that fails stops the boot.
    pub one_shot: bool,
    /// Its front end speaks a protocol on stdout, unless it is given this word.
    pub owns_stdio_without: Option<&'static str>,
}

/// Each bundle's label and YAML patches, in order.
type Bundles = &'static [(&'static str, &'static str)];

impl Shipped {
    const fn new(name: &'static str, bundles: Bundles) -> Self {
        Self { name, bundles, options: &[], one_shot: false, owns_stdio_without: None }
    }

    pub fn bundles_for(&self, args: &[String]) -> Vec<(&'static str, &'static str)> {
        let chosen = self.options.iter().filter(|(word, _)| args.iter().any(|arg| arg == word));
        self.bundles.iter().chain(chosen.flat_map(|(_, bundles)| *bundles)).copied().collect()
    }
}

/// A plugin that injects this service is a front end.
pub const FRONT_END_SERVICE: &str = Launcher::NAME;

/// The plugins that rows can name with no library.
pub fn linked_plugins() -> Vec<Plugin> {
    builtin::PLUGINS.into()
}

struct Process {
    launch: Launch,
    booted: watch::Sender<bool>,
}

impl LauncherService for Process {
    fn args(&self) -> Vec<String> {
        self.launch.args.clone()
    }

    fn exit(&self, code: u8) {
        self.launch.stop.request(code);
    }

    async fn booted(&self) {
        let _ = self.booted.subscribe().wait_for(|booted| *booted).await;
    }

    fn is_exiting(&self) -> bool {
        self.launch.stop.code().is_some()
    }
}

/// Has `builder` provide the binary's own services, before any plugin starts. `booted` turns true when all have.
pub fn provide(builder: Builder, tree: Tree, launch: Launch, booted: watch::Sender<bool>) -> Builder {
    let changed = watch::Sender::new(());
    let announce = changed.clone();
    builder.on_status_change(move || announce.send_replace(())).setup(move |context| {
        Launcher::provide(context, Process { launch, booted })?;
        Stdio::provide(context, stdio::Streams::default())?;
        Host::provide(context, host::OwnTree { tree, changed }).map(drop)
    })
}
