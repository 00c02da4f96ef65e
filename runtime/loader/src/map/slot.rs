//! The limit on how many libraries a process has open.

use crate::error::{ErrorKind, Fault};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The most libraries that a process maps at once. Where the SDK has no hooks, a Rust plugin takes some of the process's
/// 512 or 1,024 keys for thread-local storage, and its standard library aborts when there is none left.
pub const MAX_LIBRARIES: usize =
    if cfg!(all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64"))) {
        1500
    } else {
        200
    };

static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// Counts one library against the limit, until this is dropped.
pub(crate) struct MappingSlot(());

impl MappingSlot {
    pub fn take() -> Result<Self, Fault> {
        let taken = TAKEN.fetch_update(Relaxed, Relaxed, |taken| (taken < MAX_LIBRARIES).then_some(taken + 1));
        taken.map(|_| Self(())).map_err(|_| {
            let cause = format!("this process has {MAX_LIBRARIES} libraries mapped, old builds included, which is the limit");
            let fix = "a restart frees the old builds that have to stay mapped; or remove some, or run some in child processes";
            Fault::new(ErrorKind::TooMany, cause, fix)
        })
    }
}

impl Drop for MappingSlot {
    fn drop(&mut self) {
        TAKEN.fetch_sub(1, Relaxed);
    }
}
