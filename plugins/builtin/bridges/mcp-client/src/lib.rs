//! Offers the tools of MCP servers, each as `mcp__SERVER__TOOL`.

mod catalogue;
mod child;
mod config;
mod connection;
mod content;
mod file;
mod http;
mod listing;
mod server;

use config::Settings;
use server::Server;
use std::sync::Arc;
use tenon_harness::agent::TurnStarting;
use tenon_harness::host::Host;
use tenon_harness::prelude::*;
use tenon_harness::tools::Discover;

/// Reserves a server's name, which its tools do not do while it is down.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "mcp-client/servers")]
struct Name {}

#[tenon_sdk::plugin(name = "mcp-client")]
fn apply(
    ctx: Context,
    names: Registry<Name>,
    host: Optional<Host>,
    credentials: Optional<Credentials>,
    Config(settings): Config<Settings>,
) -> Result<()> {
    let credentials = Arc::new(credentials);
    for (name, address) in settings.servers(&ctx, host.get())? {
        names.add(&name, Name {}).with_context(|| format!("two rows have an MCP server named `{name}`"))?;
        address.protect_scripts(&ctx)?;
        let server = Arc::new(Server::new(name, address, settings.timing(), credentials.clone()));
        let (asked, awaited) = (server.clone(), server.clone());
        ctx.on_async(async move |Discover { name }| {
            match name {
                Some(tool) if catalogue::is_of(&asked.name, &tool) => asked.settled().await,
                Some(_) => {}
                None => asked.settled_or_late().await,
            }
            Ok(())
        })?;
        ctx.on_async(async move |_: TurnStarting| {
            awaited.want();
            awaited.settled_or_late().await;
            Ok(())
        })?;
        ctx.spawn(server.keep_connected(ctx.registry()?))?;
    }
    Ok(())
}
