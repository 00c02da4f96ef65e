//! Every other link of a dependency chain.

use tenon_bench::Odd;
use tenon_sdk::prelude::*;

#[tenon_sdk::plugin(name = "odd", provides(Odd))]
fn apply(ctx: Context) -> Result<()> {
    Odd::provide(&ctx, ()).map(drop)
}
