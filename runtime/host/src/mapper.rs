//! Joins the loader, the bridge and the SDK. This is where the host admits foreign code.

mod occupant;
mod plugin;

use crate::builder::Options;
use crate::crash::Records;
use occupant::Occupant;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use tenon_abi::manifest::Manifest;
use tenon_bridge::{ForeignPlugin, Module, Readiness, Unload};
use tenon_kernel::{Failure, Plugin, Stage};
use tenon_loader::{ErrorKind, LibraryFile, LoadError, Loader};

pub(crate) use plugin::LibraryPlugin;

/// The build of every plugin that is linked into the host.
pub(crate) const LINKED: &str = "linked";

pub(crate) struct Mapper {
    pub loader: Arc<Loader>,
    /// By plugin, the libraries that may still be in use, or hold something.
    occupants: Mutex<BTreeMap<String, Vec<Arc<Occupant>>>>,
    children: tenon_process::Options,
    crashes: Option<Records>,
}

impl Mapper {
    pub fn new(options: &Options) -> Self {
        let loader =
            tenon_loader::Options { copies_in: options.copies_in.clone(), vouched: options.trust.vouched.clone() };
        Self {
            children: tenon_process::Options { loader: loader.clone(), ..options.children.clone() },
            loader: Arc::new(Loader::new(loader)),
            occupants: Mutex::default(),
            crashes: options.crashes.clone(),
        }
    }

    /// Has a child process map a file that the caller has decided to trust.
    pub fn isolate(&self, file: Arc<LibraryFile>) -> Result<Arc<dyn Plugin>, Failure> {
        file.check_loadable().map_err(load_failure)?;
        tenon_process::load(file, &self.children)
    }

    /// Maps a file that the caller has decided to trust. It is unmapped when the last use of the plugin ends.
    pub fn map(self: &Arc<Self>, file: &LibraryFile) -> Result<Arc<LibraryPlugin>, Failure> {
        file.check_loadable().and_then(|()| file.check_reloadable()).map_err(load_failure)?;
        LibraryPlugin::map(self, file)
    }

    fn enter(&self, file: &LibraryFile) -> Result<(ForeignPlugin, Arc<Occupant>), Failure> {
        let suspect = self.crashes.as_ref().map(|crashes| crashes.admit(file)).transpose()?;
        let mapped = self.loader.map(file).map_err(load_failure)?;
        let (entry, footprint) = (mapped.entry(), mapped.footprint().clone());
        suspect.iter().for_each(|suspect| suspect.locate(footprint.addresses()));
        let (manifest, build) = (file.manifest(), file.hash().short());
        let (loader, label) = (self.loader.clone(), label(&manifest.name, &build));
        let on_unused = move |mut unload: Unload| {
            loader.unload(mapped, label, move || {
                // The loader keeps this closure for as long as the library is mapped, and so may crash.
                let _watched = &suspect;
                match unload.poll() {
                    Readiness::Now => tenon_loader::Readiness::Now,
                    Readiness::Released => tenon_loader::Readiness::Released,
                    Readiness::NotYet(reason) => tenon_loader::Readiness::NotYet(reason),
                    Readiness::Never(reason) => tenon_loader::Readiness::Never(reason),
                }
            });
        };
        // SAFETY: the loader has checked the ABI version, and unmaps only once `Unload::poll` has agreed.
        let (module, object) = unsafe { Module::enter(entry, &manifest.name, on_unused) }
            .map_err(|cause| Failure::new(Stage::Load, cause))?;
        let occupant = Arc::new(Occupant::new(manifest.name.clone(), build.clone(), module.usage(), footprint));
        let mut occupants = self.occupants.lock();
        let namesakes = occupants.entry(manifest.name.clone()).or_default();
        namesakes.retain(|other| other.matters());
        namesakes.push(occupant.clone());
        drop(occupants);
        // SAFETY: the object is what this module's entry point gave.
        Ok((unsafe { module.plugin(object, manifest, &build) }?, occupant))
    }

    fn occupants_of(&self, plugin: &str) -> Vec<Arc<Occupant>> {
        self.occupants.lock().get(plugin).cloned().unwrap_or_default()
    }

    /// The name and build of each library that something refers to.
    pub fn in_use(&self) -> Vec<(String, String)> {
        let occupants = self.occupants.lock();
        let used = occupants.values().flatten().filter(|occupant| occupant.usage.is_in_use());
        used.map(|occupant| (occupant.name.clone(), occupant.build.clone())).collect()
    }

    /// The plugins that hold a port or a lock.
    pub fn holders(&self) -> Vec<String> {
        let holds = |occupant: &Arc<Occupant>| !occupant.footprint.holdings().is_empty();
        let occupants = self.occupants.lock();
        occupants.iter().filter(|(_, builds)| builds.iter().any(holds)).map(|(name, _)| name.clone()).collect()
    }

    /// Why a build that is mapped has to stop before another starts.
    pub fn stops_first(&self, plugin: &str, build: &str) -> Option<String> {
        let mut occupants = self.occupants_of(plugin).into_iter().rev();
        occupants.find(|occupant| occupant.build == build && occupant.usage.is_in_use())?.footprint.stops_first()
    }
}

pub(crate) fn label(name: &str, build: &str) -> String {
    format!("{name} {build}")
}

pub(crate) fn load_failure(error: LoadError) -> Failure {
    let stage = if error.stage() == tenon_loader::Stage::Map { Stage::Load } else { Stage::Read };
    let lacked_room = matches!(error.kind, ErrorKind::TooMany | ErrorKind::Copy);
    Failure { lacked_room, ..Failure::new(stage, format!("{}; {}", error.cause, error.fix)) }
}

/// The SDK's context for the host's own fiber. Making one connects the linked-in plugins to the host.
pub(crate) fn host_context(root: &tenon_kernel::Context) -> Option<tenon_sdk::Context> {
    tenon_bridge::find_linked_schemas_with(tenon_sdk::Plugin::spell_out);
    // SAFETY: it is an owned context handle of that table's.
    unsafe { tenon_sdk::__private::link(&tenon_bridge::HOST, || tenon_bridge::host_context(root)) }
}

/// A plugin that is linked into the host.
pub(crate) fn linked(plugin: tenon_sdk::Plugin) -> Result<ForeignPlugin, Failure> {
    let manifest = Manifest::parse(plugin.manifest()).map_err(|error| Failure::new(Stage::Read, error.to_string()))?;
    // SAFETY: the SDK made the object, whose code and data are static parts of this program.
    unsafe { Module::linked().plugin(&plugin.object(), &manifest, LINKED) }
}
