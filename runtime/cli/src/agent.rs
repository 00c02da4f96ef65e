//! What is built into the binary: its plugins, its profiles, and the service through which a front end drives it.

use crate::boot::Launch;
use tenon_sdk::{Context, Plugin, Service};

/// A profile that comes with the binary.
pub struct Shipped {
    pub name: &'static str,
    /// Each bundle's label and YAML patches, in order.
    pub bundles: &'static [(&'static str, &'static str)],
    /// Nobody watches its runs, so any file that fails stops the boot.
    pub one_shot: bool,
}

/// The first is the default, and lends its bundles to the profiles that users make.
pub const PROFILES: &[Shipped] = &[Shipped { name: "default", bundles: &[], one_shot: false }];

/// A plugin that injects this service is a front end.
pub const FRONT_END_SERVICE: &str = Launcher::NAME;

/// The plugins that rows can name with no library.
pub fn linked_plugins() -> Vec<Plugin> {
    Vec::new()
}

/// The process, as a front end sees it.
#[tenon_sdk::service(name = "launcher")]
pub trait LauncherService {
    /// The arguments that `tenon` did not take for itself.
    fn args(&self) -> Vec<String>;
    /// Disposes every plugin and then ends the process with this code. It returns at once.
    fn exit(&self, code: u8);
}

impl LauncherService for Launch {
    fn args(&self) -> Vec<String> {
        self.args.clone()
    }

    fn exit(&self, code: u8) {
        self.stop.request(code);
    }
}

/// Provides the binary's own services, before any plugin starts.
pub fn provide(context: &Context, launch: Launch) -> tenon_sdk::Result<()> {
    Launcher::provide(context, launch).map(drop)
}
