//! Serves the page, each plugin's `client.js`, and the API behind the view of the plugins. It needs no agent.

mod page;
mod plugins;

use tenon_harness::host::Host;
use tenon_harness::http::Route;
use tenon_harness::prelude::*;

#[tenon_sdk::plugin(name = "web-ui")]
fn apply(ctx: Context, host: Host, routes: Registry<Route>) -> Result<()> {
    page::serve(&routes)?;
    plugins::serve(&ctx, &routes, host)
}
