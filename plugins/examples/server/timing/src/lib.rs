//! Middleware that tells the client how long the rest took.

use server_api::Request;
use std::time::Instant;
use tenon_sdk::prelude::*;

#[tenon_sdk::plugin(intercepts(Request))]
fn apply(ctx: Context) -> Result<()> {
    ctx.intercept(async |request: Request, next| {
        let began = Instant::now();
        let mut response = next.run(&request).await?;
        let milliseconds = began.elapsed().as_secs_f64() * 1e3;
        response.headers.push(("server-timing".into(), format!("route;dur={milliseconds:.3}")));
        Ok(response)
    })?;
    Ok(())
}
