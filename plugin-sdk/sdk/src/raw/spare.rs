//! The memory of an object's last future, kept for its next.
//!
//! A waterfall has one future alive for each listener, which is more than an allocator's quick lists hold.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};

/// A free block that starts with its own layout, or null.
pub(crate) struct Spare(AtomicPtr<Layout>);

impl Spare {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub fn take<T>(&self) -> Box<MaybeUninit<T>> {
        let block = self.0.swap(ptr::null_mut(), Ordering::Acquire);
        // SAFETY: the swap has made this the block's only owner, and the global allocator made it with that layout.
        unsafe {
            if block.as_ref() == Some(&Layout::new::<T>()) {
                return Box::from_raw(block.cast());
            }
            free(block);
        }
        Box::new_uninit()
    }

    #[inline(always)]
    pub fn keep<T>(&self, block: Box<MaybeUninit<T>>) {
        const { assert!(size_of::<T>() >= size_of::<Layout>() && align_of::<T>() >= align_of::<Layout>()) };
        let block = Box::into_raw(block).cast::<Layout>();
        // SAFETY: the block has room for a layout, and the swap makes this the only owner of the one before.
        unsafe {
            block.write(Layout::new::<T>());
            free(self.0.swap(block, Ordering::AcqRel));
        }
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        // SAFETY: `keep` put it there.
        unsafe { free(*self.0.get_mut()) };
    }
}

/// # Safety
/// The caller owns `block`, which is null or was prepared by [`Spare::keep`].
#[inline(always)]
unsafe fn free(block: *mut Layout) {
    if let Some(block) = NonNull::new(block) {
        // SAFETY: it starts with the layout that it was allocated with.
        unsafe { alloc::dealloc(block.as_ptr().cast(), block.read()) };
    }
}
