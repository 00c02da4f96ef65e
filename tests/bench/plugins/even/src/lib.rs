//! Every other link of a dependency chain.

use tenon_bench::Even;
use tenon_sdk::prelude::*;

#[tenon_sdk::plugin(name = "even", provides(Even))]
fn apply(ctx: Context) -> Result<()> {
    Even::provide(&ctx, ()).map(drop)
}
