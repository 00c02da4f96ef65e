//! A vector on the C heap. The hooks cannot use the global allocator, since an author's allocator calls them.

use std::ptr;

pub(super) struct List<T> {
    items: *mut T,
    len: usize,
    capacity: usize,
}

// SAFETY: the list owns its items.
unsafe impl<T: Send> Send for List<T> {}

impl<T: Copy> List<T> {
    pub const fn new() -> Self {
        Self { items: ptr::null_mut(), len: 0, capacity: 0 }
    }

    pub fn items(&self) -> &[T] {
        // SAFETY: the first `len` items are initialised.
        if self.len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.items, self.len) } }
    }

    pub fn push(&mut self, item: T) {
        if self.len == self.capacity {
            self.capacity = (self.capacity * 2).max(8);
            // SAFETY: `items` is null or came from `realloc`.
            self.items = unsafe { libc::realloc(self.items.cast(), self.capacity * size_of::<T>()) }.cast();
            if self.items.is_null() {
                std::alloc::handle_alloc_error(std::alloc::Layout::new::<T>());
            }
        }
        // SAFETY: `len` is below the capacity.
        unsafe { self.items.add(self.len).write(item) };
        self.len += 1;
    }

    /// Removes the newest item that `wanted` accepts.
    pub fn take_last(&mut self, wanted: impl FnMut(&T) -> bool) -> Option<T> {
        let index = self.items().iter().rposition(wanted)?;
        let item = self.items()[index];
        self.len -= 1;
        // SAFETY: both ranges lie within the old length.
        unsafe { ptr::copy(self.items.add(index + 1), self.items.add(index), self.len - index) };
        Some(item)
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        // SAFETY: `items` is null or came from `realloc`.
        unsafe { libc::free(self.items.cast()) };
    }
}
