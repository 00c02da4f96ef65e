//! What is built into the binary: its plugins, its profiles, and the service through which a front end drives it.

#[cfg(feature = "agent")]
mod builtin;
mod host;
pub mod tool;

#[cfg(not(feature = "agent"))]
mod builtin {
    use super::{Plugin, Shipped};

    pub const PROFILES: &[Shipped] = &[Shipped { name: "default", bundles: &[], one_shot: false }];
    pub const PLUGINS: &[Plugin] = &[];
}

pub use builtin::PROFILES;

use crate::boot::{Launch, Tree};
use tenon_harness::host::Host;
use tenon_harness::launcher::{Launcher, LauncherService};
use tenon_runtime::Builder;
use tenon_sdk::{Plugin, Service};
use tokio::sync::watch;

/// A profile that comes with the binary.
pub struct Shipped {
    pub name: &'static str,
    /// Each bundle's label and YAML patches, in order.
    pub bundles: &'static [(&'static str, &'static str)],
    /// Nobody watches its runs, so any file that fails stops the boot.
    pub one_shot: bool,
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
        Host::provide(context, host::OwnTree { tree, changed }).map(drop)
    })
}
