//! What a plugin keeps from one step of a conversation to the next, and can make again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tenon_sdk::futures_lite::future;
use tenon_sdk::prelude::*;

/// Beyond this many conversations, those that have rested are forgotten.
const REMEMBERED: usize = 16;
const REST: Duration = Duration::from_secs(120);

/// A `T` for each conversation that is in use. It must hold no entry or callback of another plugin, whose old builds
/// could then not be unloaded.
///
/// ```
/// # use tenon_harness::prelude::*;
/// # use tenon_harness::recent::Recent;
/// let lengths = Recent::default();
/// assert_eq!(*lengths.get("a-session", || Ok(1))?, 1);
/// assert_eq!(*lengths.get("a-session", || Ok(2))?, 1);
/// # Ok::<(), Error>(())
/// ```
pub struct Recent<T>(Mutex<HashMap<String, (Arc<T>, Instant)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recent<T> {
    /// The value of `session`. No lock is held while one is made or dropped.
    pub fn get(&self, session: &str, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let (all, now) = (|| self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        if let Some((value, used)) = all().get_mut(session) {
            *used = now;
            return Ok(value.clone());
        }
        let (value, mut all) = (Arc::new(make()?), all());
        let is_full = all.len() >= REMEMBERED;
        let rested = Vec::from_iter(all.extract_if(|_, (_, used)| is_full && now - *used >= REST));
        let kept = all.entry(session.into()).or_insert((value.clone(), now)).0.clone();
        drop((all, rested));
        Ok(kept)
    }
}

/// Whether `registry` still has the entries that had this [`version`](tenon_sdk::Entries::version).
pub fn is_at<T: Entry>(registry: &Registry<T>, version: u64) -> bool {
    tenon_sdk::block_on(future::poll_once(registry.changed(version))).is_none()
}
