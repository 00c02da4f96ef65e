//! Provides the service that `api` defines.

#[cfg(test)]
mod tests;

use my_plugin_api::{Tally, TallyService};
use tenon_sdk::prelude::*;

struct Provider {
    /// `State` is handed to the next build, so the total survives a save.
    total: State<i64>,
}

impl TallyService for Provider {
    fn add(&self, amount: i64) -> i64 {
        let mut total = self.total.lock();
        *total = total.saturating_add(amount);
        *total
    }
}

#[tenon_sdk::plugin(provides(Tally))]
fn apply(ctx: Context, total: State<i64>) -> Result<()> {
    Tally::provide(&ctx, Provider { total })?;
    Ok(())
}
