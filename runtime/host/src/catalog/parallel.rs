//! Reading, hashing and copying many libraries on all cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Fewer are not worth a thread.
const ITEMS_PER_THREAD: usize = 4;
/// Each thread has one whole file in memory.
const MAX_THREADS: usize = 4;

/// The results of `work`, in the order of `items`.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let wanted = (items.len() / ITEMS_PER_THREAD).min(MAX_THREADS);
    if wanted < 2 {
        return items.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let share = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(indices.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    let mut results = thread::scope(|scope| {
        let helpers = 1..thread::available_parallelism().map_or(1, |cores| wanted.min(cores.get()));
        // The share of a thread that cannot be started falls to the others.
        let helpers = Vec::from_iter(helpers.filter_map(|_| thread::Builder::new().spawn_scoped(scope, share).ok()));
        let mut results = share();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
