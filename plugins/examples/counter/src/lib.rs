//! Provides the service `counter`, whose count each build hands to the next.

#[cfg(test)]
mod tests;

use tenon_sdk::prelude::*;

/// Counts.
#[tenon_sdk::service(name = "counter")]
pub trait CounterService {
    /// Adds one, and returns the new count.
    fn increment(&self) -> u64;
    /// The count.
    fn count(&self) -> u64;
}

impl CounterService for State<u64> {
    fn increment(&self) -> u64 {
        let mut count = self.lock();
        *count += 1;
        *count
    }

    fn count(&self) -> u64 {
        *self.lock()
    }
}

#[tenon_sdk::plugin(name = "counter", provides(Counter))]
fn apply(ctx: Context, count: State<u64>) -> Result<()> {
    info!("counting from {}", *count.lock());
    Counter::provide(&ctx, count)?;
    Ok(())
}
