//! Joins the loader, the bridge and the SDK. This is where the host admits foreign code.

use crate::builder::Options;
use crate::crash::Records;
use parking_lot::Mutex;
use std::sync::Arc;
use tenon_abi::manifest::Manifest;
use tenon_bridge::{ForeignPlugin, Module, Readiness, Unload, Usage};
use tenon_kernel::{Failure, Plugin, Stage};
use tenon_loader::{LibraryFile, LoadError, Loader};

/// The build of every plugin that is linked into the host.
pub(crate) const LINKED: &str = "linked";

pub(crate) struct Mapper {
    pub loader: Arc<Loader>,
    /// The plugin's name and build of each library that may still be in use.
    entered: Mutex<Vec<(String, String, Usage)>>,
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
            entered: Mutex::default(),
            crashes: options.crashes.clone(),
        }
    }

    /// Has a child process map a file that the caller has decided to trust.
    pub fn isolate(&self, file: Arc<LibraryFile>) -> Result<Arc<dyn Plugin>, Failure> {
        file.check_loadable().map_err(load_failure)?;
        tenon_process::load(file, &self.children)
    }

    /// Maps a file that the caller has decided to trust. It is unmapped when the last use of the plugin ends.
    pub fn map(&self, file: &LibraryFile) -> Result<ForeignPlugin, Failure> {
        let mut suspect = self.crashes.as_ref().map(|crashes| crashes.admit(file)).transpose()?;
        let mapped = self.loader.map(file).map_err(load_failure)?;
        suspect.iter().for_each(|suspect| suspect.locate(mapped.entry() as usize));
        let (manifest, build) = (file.manifest(), file.hash().short());
        let (entry, loader, label) = (mapped.entry(), self.loader.clone(), label(&manifest.name, &build));
        let on_unused = move |mut unload: Unload| {
            loader.unload(mapped, label, move || match unload.poll() {
                Readiness::Now => tenon_loader::Readiness::Now,
                Readiness::NotYet(reason) => tenon_loader::Readiness::NotYet(reason),
                Readiness::Never(reason) => {
                    // A library that stays mapped may still crash.
                    let _ = suspect.take().map(std::mem::ManuallyDrop::new);
                    tenon_loader::Readiness::Never(reason)
                }
            });
        };
        // SAFETY: the loader has checked the ABI version, and unmaps only once `Unload::poll` says `Now`.
        let (module, object) = unsafe { Module::enter(entry, &manifest.name, on_unused) }
            .map_err(|cause| Failure::new(Stage::Load, cause))?;
        let mut entered = self.entered.lock();
        if entered.len() == entered.capacity() {
            entered.retain(|(.., usage)| usage.is_in_use());
        }
        entered.push((manifest.name.clone(), build.clone(), module.usage()));
        drop(entered);
        // SAFETY: the object is what this module's entry point gave.
        unsafe { module.plugin(object, manifest, &build) }
    }

    /// The name and build of each library that something refers to.
    pub fn in_use(&self) -> Vec<(String, String)> {
        let entered = self.entered.lock();
        entered
            .iter()
            .filter(|(.., usage)| usage.is_in_use())
            .map(|(name, build, _)| (name.clone(), build.clone()))
            .collect()
    }
}

pub(crate) fn label(name: &str, build: &str) -> String {
    format!("{name} {build}")
}

pub(crate) fn load_failure(error: LoadError) -> Failure {
    let stage = if error.stage() == tenon_loader::Stage::Map { Stage::Load } else { Stage::Read };
    Failure::new(stage, format!("{}; {}", error.cause, error.fix))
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
