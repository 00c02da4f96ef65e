//! What one mapped build occupies and holds in this process.

use super::build::BuildCopies;
use super::observe;
use super::segments::Segments;
use crate::file::LibraryFile;
use crate::swapping::Anchors;
use parking_lot::Mutex;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fmt, io};

/// Something that a build holds, and that another could not have at the same time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holding {
    /// A socket that is bound to this fixed address.
    Address(String),
    /// A file that it has locked.
    Lock(PathBuf),
}

impl fmt::Display for Holding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => write!(f, "the address {address}"),
            Self::Lock(file) => write!(f, "a lock on {}", file.display()),
        }
    }
}

/// What a mapped build is known to have done, from its file and from its calls of the C library. It may be kept for
/// any time: once the build is unmapped, it holds nothing.
pub struct Footprint {
    segments: Mutex<Segments>,
    copies: Weak<BuildCopies>,
    stops_first: Option<String>,
    anchors: Anchors,
    has_text_relocations: bool,
    is_settled: AtomicBool,
}

impl Footprint {
    pub(super) fn of(file: &LibraryFile, copies: &std::sync::Arc<BuildCopies>) -> Self {
        Self {
            segments: Mutex::new(Segments::of(&Vec::from_iter(copies.own_paths()))),
            copies: std::sync::Arc::downgrade(copies),
            stops_first: file.stops_first(),
            anchors: file.anchors(),
            has_text_relocations: file.own_images().any(|image| image.facts.linking.has_text_relocations),
            is_settled: AtomicBool::new(false),
        }
    }

    /// The addresses of the plugin and of each of its helpers. Only Linux tells.
    pub fn addresses(&self) -> Vec<Range<usize>> {
        self.segments.lock().images.clone()
    }

    /// Why another build, or another instance of this one, must not start before this one has stopped.
    pub fn stops_first(&self) -> Option<String> {
        let seen = || {
            let images = &self.segments.lock().images;
            let holds = observe::holdings(images).first().map(|holding| format!("it holds {holding}"));
            let locks = || observe::has_locked(images).then(|| "it has taken record locks".into());
            let loads = || observe::has_loaded(images).then(|| "it has opened a library with `dlopen`".into());
            holds.or_else(locks).or_else(loads)
        };
        self.stops_first.clone().or_else(seen)
    }

    /// What it holds now.
    pub fn holdings(&self) -> Vec<Holding> {
        observe::holdings(&self.segments.lock().images)
    }

    /// Frees the addresses that it is bound to. Its descriptors stay valid, and nothing arrives at them any more.
    pub fn take_back_addresses(&self) {
        observe::take_back_addresses(&self.segments.lock().images);
    }

    /// Whether it has been unmapped, or is known to stay mapped for good.
    pub fn is_settled(&self) -> bool {
        self.is_settled.load(SeqCst)
    }

    /// The build as it was read, so that it can be mapped afresh. Fails once it has been unmapped.
    pub fn read_back(&self) -> io::Result<LibraryFile> {
        self.copies.upgrade().ok_or(io::ErrorKind::NotFound)?.read_back()
    }

    /// Why it must not be unmapped. `is_released` says that it has vouched for its own threads and handlers.
    pub(crate) fn anchor(&self, is_released: bool) -> Option<String> {
        let known = if is_released { &self.anchors.released } else { &self.anchors.otherwise };
        let has_loaded = || observe::has_loaded(&self.segments.lock().images);
        let seen = || has_loaded().then(|| "a library that it opened with `dlopen` may keep a pointer into it".into());
        known.clone().or_else(seen)
    }

    /// Drops the pages of its code and constants. They are read from its copy again if they are ever needed.
    pub(crate) fn give_back_memory(&self) {
        if !self.has_text_relocations {
            self.segments.lock().drop_read_only_pages();
        }
    }

    /// Whether it has no way to run once it has no instance.
    pub(crate) fn is_idle(&self) -> bool {
        !self.anchors.may_have_threads && !observe::has_loaded(&self.segments.lock().images)
    }

    /// For a build that stays mapped. If it `is_idle`, nothing is using its locks.
    pub(crate) fn settle_mapped(&self, is_idle: bool) {
        self.give_back_memory();
        if is_idle {
            observe::unlock(&self.segments.lock().images);
        }
        self.is_settled.store(true, SeqCst);
    }

    /// For a build that has just been closed, before anything else can be mapped at its addresses.
    pub(super) fn settle_closed(&self, is_unmapped: bool) {
        let mut segments = self.segments.lock();
        if is_unmapped {
            observe::close_holdings(&segments.images);
        }
        observe::forget(&std::mem::take(&mut *segments).images);
        self.is_settled.store(true, SeqCst);
    }
}
