//! The host's table, and counted references to its handles.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};
use tenon_abi as abi;

static HOST: AtomicPtr<abi::Host> = AtomicPtr::new(ptr::null_mut());

/// Says whether `host` is the table now. It can be set only once, since handles do not say whose they are.
pub fn set_host(host: &'static abi::Host) -> bool {
    let host = ptr::from_ref(host).cast_mut();
    HOST.compare_exchange(ptr::null_mut(), host, Ordering::AcqRel, Ordering::Acquire)
        .err()
        .is_none_or(|set| set == host)
}

/// The table, once it is set.
pub fn host() -> Option<&'static abi::Host> {
    // SAFETY: it is null, or what `set_host` was given.
    unsafe { HOST.load(Ordering::Acquire).as_ref() }
}

/// A counted reference to one of the host's handles. Having one proves that the host's table is set.
#[repr(transparent)]
pub struct Handle(NonNull<abi::Handle>);

// SAFETY: the ABI lets a handle be used from any thread, and from several at once.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    /// # Safety
    /// The table must be set, and `handle` must be null or an owned reference from its host.
    pub unsafe fn adopt(handle: *const abi::Handle) -> Option<Self> {
        NonNull::new(handle.cast_mut()).map(Self)
    }

    /// # Safety
    /// The table must be set, and `handle` must be null or a live handle of its host's.
    #[inline]
    pub unsafe fn retain(handle: *const abi::Handle) -> Option<Self> {
        let borrowed = std::mem::ManuallyDrop::new(Self(NonNull::new(handle.cast_mut())?));
        Some((*borrowed).clone())
    }

    #[inline(always)]
    pub fn host(&self) -> &'static abi::Host {
        // SAFETY: the table was set before any handle was made, and is valid for the life of the process.
        unsafe { &*HOST.load(Ordering::Relaxed) }
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *const abi::Handle {
        self.0.as_ptr()
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: `self` keeps the handle alive.
        unsafe { (self.host().retain)(self.as_ptr()) };
        Self(self.0)
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self` owns one reference.
        unsafe { (self.host().release)(self.as_ptr()) };
    }
}
