//! Verified bytes → a library in this process.

mod build;
mod copies;
mod footprint;
#[cfg(target_os = "linux")]
mod linux;
#[cfg_attr(
    all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "glibc/mod.rs"
)]
mod observe;
mod patch;
mod segments;
mod shared_helpers;
mod slot;
mod system;

use crate::error::{Fault, LoadError};
use crate::file::LibraryFile;
use crate::unload::{Lingering, Readiness, Unloader};
use build::BuildCopies;
use copies::Copies;
use parking_lot::RwLock;
use slot::MappingSlot;
use std::fmt;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tenon_abi::Entry;

pub use footprint::{Footprint, Holding};
pub use slot::MAX_LIBRARIES;

/// Written while a library is closed, so that none is mapped at its addresses before what it has left there is cleared.
static ADDRESSES: RwLock<()> = RwLock::new(());

/// How to make a [`Loader`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where to make the folder of private copies; by default the system's temporary folder. Made if missing.
    pub copies_in: Option<PathBuf>,
    /// Shared folders from which helper libraries may come; see [`check_trusted`](crate::check_trusted).
    pub vouched: Vec<PathBuf>,
}

/// Maps and unmaps libraries. It touches no file and starts no thread until it has to.
///
/// Dropping it removes its private folder. Its thread ends then too, unless a library is still not ready after a
/// moment; in that case it ends once that library is.
pub struct Loader {
    // Dropped first, so that the copies are no longer in use when their folder goes.
    unloader: Unloader,
    copies: Copies,
    vouched: Vec<PathBuf>,
}

impl Loader {
    /// Makes a loader.
    pub fn new(options: Options) -> Self {
        let copies = Copies::new(options.copies_in.unwrap_or_else(std::env::temp_dir));
        Self { unloader: Unloader::default(), copies, vouched: options.vouched }
    }

    /// Maps a fresh private copy of `file`, with all its symbols resolved, and copies of its helpers.
    ///
    /// **This runs the library's initialisers**, with all the power of the process. The caller has decided to trust
    /// the file; the helpers' paths are checked here.
    pub fn map(&self, file: &LibraryFile) -> Result<Mapped, LoadError> {
        file.check_loadable()?;
        self.map_checked(file).map_err(|fault| fault.of(file.path()))
    }

    fn map_checked(&self, file: &LibraryFile) -> Result<Mapped, Fault> {
        let slot = MappingSlot::take()?;
        let copies = Arc::new(BuildCopies::write(file, &self.copies, &self.vouched)?);
        let library = {
            let _addresses = ADDRESSES.read();
            system::open(&copies, file)?
        };
        let entry = system::entry(&library, &file.manifest().entry);
        let (name, footprint) = (file.manifest().name.clone(), Arc::new(Footprint::of(file, &copies)));
        let remains = Remains { copies, pin: file.image.facts.pin };
        let open = Open { library, _slot: slot, name, footprint, remains };
        match entry {
            Some(entry) => Ok(Mapped { entry, open: ManuallyDrop::new(open) }),
            None => {
                self.unloader.queue(ManuallyDrop::new(open), file.manifest().name.clone(), Box::new(|| Readiness::Now));
                Err(file.no_entry())
            }
        }
    }

    /// Has the loader's thread unmap a library once `ready` agrees, and returns at once. It stays mapped all the same
    /// where its file or what it has done shows that something else may point into it.
    ///
    /// `ready` is asked on that thread with growing pauses, from 20 µs to 2 s. It may run the library's code, and is
    /// dropped after the library is closed. It must not say `Now` while anything still points into the library.
    pub fn unload(&self, mapped: Mapped, label: impl Into<String>, ready: impl FnMut() -> Readiness + Send + 'static) {
        self.unloader.queue(mapped.open, label.into(), Box::new(ready));
    }

    /// Has `notify` called, on the loader's thread, each time that a library has been closed. It must not block.
    pub fn on_closed(&self, notify: impl Fn() + Send + Sync + 'static) {
        self.unloader.on_closed(Box::new(notify));
    }

    /// Unloads a library whose entry point was never called.
    pub fn discard(&self, mapped: Mapped, label: impl Into<String>) {
        self.unload(mapped, label, || Readiness::Now);
    }

    /// Removes the private copies now, for a process that is about to end. What is mapped stays so.
    pub fn remove_copies(&self) {
        self.copies.remove_folder();
    }

    /// The libraries that were given to [`unload`](Self::unload) and are still mapped, oldest first.
    pub fn lingering(&self) -> Vec<Lingering> {
        self.unloader.lingering()
    }

    /// Waits until each library given to [`unload`](Self::unload) is unmapped or known to stay. False on a timeout.
    pub fn wait_idle(&self, timeout: Duration) -> bool {
        self.unloader.wait_idle(timeout)
    }
}

/// A library in this process. Dropped without [`Loader::unload`], it stays mapped for good.
#[must_use = "a library stays mapped unless it is given to `Loader::unload`"]
pub struct Mapped {
    entry: Entry,
    open: ManuallyDrop<Open>,
}

impl Mapped {
    /// The entry point. It is valid until the library is unloaded.
    pub fn entry(&self) -> Entry {
        self.entry
    }

    /// The private copy, as debuggers and backtraces name it.
    pub fn private_path(&self) -> &Path {
        self.open.remains.copies.plugin.path()
    }

    /// What it occupies and holds.
    pub fn footprint(&self) -> &Arc<Footprint> {
        &self.open.footprint
    }
}

impl fmt::Debug for Mapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mapped").field(&self.private_path()).finish()
    }
}

/// An open library. Dropping it would close it, so it travels in a [`ManuallyDrop`].
pub(crate) struct Open {
    library: libloading::Library,
    _slot: MappingSlot,
    /// Its plugin's.
    pub name: String,
    pub footprint: Arc<Footprint>,
    remains: Remains,
}

impl Open {
    pub fn close(self) -> Remains {
        let _addresses = ADDRESSES.write();
        drop(self.library);
        self.footprint.settle_closed(self.remains.pin().is_none());
        self.remains
    }
}

/// The files of a library, to be kept for as long as it is mapped.
pub(crate) struct Remains {
    copies: Arc<BuildCopies>,
    pin: Option<&'static str>,
}

impl Remains {
    /// For a library that is known to be unmapped.
    pub fn recycle(&self) {
        self.copies.plugin.recycle();
    }

    /// Why the closed library is still mapped, if it is.
    pub fn pin(&self) -> Option<&'static str> {
        self.copies.own_paths().any(system::is_mapped).then_some(self.pin.unwrap_or(
            "the system's loader has pinned it: a live thread has one of its thread-local destructors, \
             or something else holds it open",
        ))
    }
}
