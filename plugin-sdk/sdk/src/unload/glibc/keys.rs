//! Keys that cost the process none of its 1,024: the standard library of each plugin makes one, and aborts if it cannot.
//!
//! Their values are thread-locals of the library, so no other library can use them. Later keys are glibc's own.

use super::real;
use libc::{c_int, c_void, pthread_key_t};
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Far past any of glibc's.
const FIRST: pthread_key_t = 1 << 30;
const COUNT: usize = 4;

/// A number is never given out again, so no thread has an old value under a new key.
static TAKEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static VALUES: [Cell<*mut c_void>; COUNT] = const { [const { Cell::new(ptr::null_mut()) }; COUNT] };
}

fn index_of(key: pthread_key_t) -> Option<usize> {
    Some(key.wrapping_sub(FIRST) as usize).filter(|index| *index < COUNT)
}

/// A key with no destructor, or the error's number.
pub(super) fn create() -> Result<pthread_key_t, c_int> {
    if let Ok(index) = TAKEN.fetch_update(Relaxed, Relaxed, |taken| (taken < COUNT).then_some(taken + 1)) {
        return Ok(FIRST + index as pthread_key_t);
    }
    let mut key = 0;
    // SAFETY: `key` is a place for the key.
    match unsafe { real::pthread_key_create()(&mut key, None) } {
        0 => Ok(key),
        error => Err(error),
    }
}

/// # Safety
/// As for `pthread_key_delete`.
pub(super) unsafe fn delete(key: pthread_key_t) -> c_int {
    // SAFETY: the caller's own argument.
    index_of(key).map_or_else(|| unsafe { real::pthread_key_delete()(key) }, |_| 0)
}

/// # Safety
/// As for `pthread_getspecific`.
pub(super) unsafe fn get(key: pthread_key_t) -> *mut c_void {
    match index_of(key) {
        Some(index) => VALUES.with(|values| values[index].get()),
        // SAFETY: the caller's own argument.
        None => unsafe { real::pthread_getspecific()(key) },
    }
}

/// # Safety
/// As for `pthread_setspecific`.
pub(super) unsafe fn set(key: pthread_key_t, value: *const c_void) -> c_int {
    let Some(index) = index_of(key) else {
        // SAFETY: the caller's own arguments.
        return unsafe { real::pthread_setspecific()(key, value) };
    };
    VALUES.with(|values| values[index].set(value.cast_mut()));
    0
}
