//! The front end of `tenon mcp`: it serves the tools, and the skills as prompts, to MCP clients.

mod changes;
mod handler;
mod oversized;
mod route;
mod stdio;
mod tools;

use changes::Changes;
use handler::Offer;
use tenon_harness::launcher::Launcher;
use tenon_harness::prelude::*;
use tenon_harness::stdio::Stdio;

const USAGE: &str = "\
Serves the plugins' tools and skills to an MCP client, over stdin and stdout.

Usage: tenon mcp [--plugins DIR]... [--patch FILE]... [--work-tools] [--http [--port PORT]]

Options:
      --work-tools   Serve the built-in shell and file tools too
      --http         Serve streamable HTTP at /mcp, to whoever has the token
      --port <PORT>  The port on 127.0.0.1; 0 for any that is free [default: 3081]";

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// `stdio`, or `http` for a route on the row `web-server`.
    transport: Transport,
    /// The route's path.
    path: String,
    /// Whether the command line is this plugin's.
    command_line: bool,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Transport {
    Stdio,
    Http,
}

impl Default for Settings {
    fn default() -> Self {
        Self { transport: Transport::Stdio, path: "/mcp".into(), command_line: false }
    }
}

#[tenon_sdk::plugin(name = "mcp-server")]
fn apply(
    ctx: Context,
    launcher: Launcher,
    streams: Stdio,
    tools: Tools,
    skills: Optional<Skills>,
    Config(settings): Config<Settings>,
    connection: State<stdio::Connection>,
) -> Result<()> {
    ensure!(settings.path.starts_with('/'), "`path` must start with `/`");
    let args = if settings.command_line { launcher.args()? } else { Vec::new() };
    if let Some(mistake) = unexpected(&args, &settings.transport).cloned() {
        return ctx.spawn(show_usage(launcher, streams, mistake)).map(drop);
    }
    let offer =
        Offer { tools, entries: ctx.registry()?.into(), skills: skills.into(), changes: Changes::follow(&ctx)? };
    match settings.transport {
        Transport::Http => route::add(&ctx, &settings.path, offer),
        Transport::Stdio => {
            // A timer fires only once this build is live, so one that is rolled back has not touched the streams.
            let (live, is_live) = tenon_sdk::tokio::sync::oneshot::channel();
            ctx.timeout(std::time::Duration::ZERO, move || Ok(_ = live.send(())))?;
            let serve = async move {
                is_live.await?;
                launcher.booted().await?;
                stdio::serve(streams, offer, connection).await?;
                launcher.exit(0)
            };
            ctx.spawn(serve).map(drop)
        }
    }
}

/// The options are read by others: they choose bundles, or are the web server's.
fn unexpected<'a>(args: &'a [String], transport: &Transport) -> Option<&'a String> {
    let is_port = |at: usize| args[at].split('=').next() == Some("--port") || (at > 0 && args[at - 1] == "--port");
    let is_known =
        |at| (*transport == Transport::Http && is_port(at)) || ["--http", "--work-tools"].contains(&&*args[at]);
    (0..args.len()).find(|at| !is_known(*at)).map(|at| &args[at])
}

async fn show_usage(launcher: Launcher, streams: Stdio, word: String) -> Result<()> {
    launcher.booted().await?;
    if word == "--help" || word == "-h" {
        return launcher.exit(streams.write_line(USAGE.into()).await.is_err().into());
    }
    eprintln!("error: unexpected argument `{word}`\n\n{USAGE}");
    launcher.exit(2)
}
