//! The addresses from which some function has ever been called. Noting one takes no lock, so it works after a `fork`.

use super::is_within;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// A few for each library that a process may map.
const CAPACITY: usize = 8192;
const FREE: usize = 0;

pub(super) static LOCKING: CallSites = CallSites::new();
pub(super) static LOADING: CallSites = CallSites::new();

pub(super) struct CallSites {
    sites: [AtomicUsize; CAPACITY],
    /// How many of them have ever been used.
    len: AtomicUsize,
    /// One could not be noted, so any library may have called.
    has_overflowed: AtomicBool,
}

impl CallSites {
    const fn new() -> Self {
        let sites = [const { AtomicUsize::new(FREE) }; CAPACITY];
        Self { sites, len: AtomicUsize::new(0), has_overflowed: AtomicBool::new(false) }
    }

    fn used(&self) -> impl Iterator<Item = &AtomicUsize> {
        self.sites[..self.len.load(SeqCst)].iter()
    }

    pub fn note(&self, caller: usize) {
        if self.used().any(|site| site.load(SeqCst) == caller) {
            return;
        }
        match self.sites.iter().position(|site| site.compare_exchange(FREE, caller, SeqCst, SeqCst).is_ok()) {
            Some(index) => _ = self.len.fetch_max(index + 1, SeqCst),
            None => self.has_overflowed.store(true, SeqCst),
        }
    }

    pub fn any_within(&self, images: &[Range<usize>]) -> bool {
        self.has_overflowed.load(SeqCst) || self.used().any(|site| is_within(images, site.load(SeqCst)))
    }

    pub fn forget(&self, images: &[Range<usize>]) {
        self.used().filter(|site| is_within(images, site.load(SeqCst))).for_each(|site| site.store(FREE, SeqCst));
    }
}
