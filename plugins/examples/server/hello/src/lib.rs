//! A route.

use server_api::{Response, Route};
use tenon_sdk::prelude::*;

#[tenon_sdk::plugin]
fn apply(routes: Registry<Route>) -> Result<()> {
    routes.add("GET /hello", Route(Callback::new(|_| Ok(Response::text(200, "Hello, world!\n")))))?;
    Ok(())
}
