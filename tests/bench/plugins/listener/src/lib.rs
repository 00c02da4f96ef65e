//! Registers some disposers, or with none listens to both events.

use std::hint::black_box;
use tenon_bench::{Count, Tick};
use tenon_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    #[serde(default)]
    effects: usize,
    /// A waterfall takes fewer listeners than an event.
    #[serde(default)]
    only_ticks: bool,
}

#[tenon_sdk::plugin(name = "listener", intercepts(Count))]
fn apply(ctx: Context, Config(settings): Config<Settings>) -> Result<()> {
    if settings.effects == 0 {
        ctx.on(|tick: Tick| Ok(_ = black_box(tick.0)))?;
    }
    if settings.effects == 0 && !settings.only_ticks {
        ctx.intercept(async |count: Count, next: Next<Count>| Ok(next.run(&count).await? + 1))?;
    }
    (0..settings.effects).try_for_each(|_| ctx.defer(|| Ok(())).map(drop))
}
