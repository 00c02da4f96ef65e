//! Serves the routes that plugins register, on the loopback address, to whoever has the token.

mod access;
mod browser;
mod exchange;

use access::Access;
use clap::Parser;
use exchange::Server;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::io::{ErrorKind, Write, stdout};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;
use tenon_harness::http::Route;
use tenon_harness::launcher::Launcher;
use tenon_harness::prelude::*;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

const MIN_TOKEN: usize = 16;
/// After a failed `accept`, which usually means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The port on 127.0.0.1; 0 for any that is free.
    port: u16,
    /// Whether to open a browser at the start.
    open: bool,
    /// Whether the whole command line is this plugin's. If not, it takes only `--port`.
    command_line: bool,
    /// The name of a secret to use as the token. By default each start makes a random one.
    token_env: Option<String>,
    /// The largest body of a request.
    max_body_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { port: 3080, open: true, command_line: true, token_env: None, max_body_bytes: 16 << 20 }
    }
}

/// Serves the agent and its plugins to a browser.
#[derive(Parser)]
#[command(name = "tenon web", no_binary_name = true)]
struct Args {
    /// The port on 127.0.0.1; 0 for any that is free [default: 3080]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

/// Handed to the next build, so that open pages go on working.
#[derive(Default, Serialize, Deserialize)]
struct Kept {
    random_token: Option<String>,
    free_port: u16,
    printed: Option<String>,
}

#[tenon_sdk::plugin(name = "web-server", exclusive)]
async fn apply(
    ctx: Context,
    launcher: Launcher,
    credentials: Optional<Credentials>,
    routes: Registry<Route>,
    Config(settings): Config<Settings>,
    kept: State<Kept>,
) -> Result<()> {
    let args =
        match Args::try_parse_from(if settings.command_line { launcher.args()? } else { only_port(&launcher.args()?) })
        {
            Ok(args) => args,
            Err(usage) => {
                let exit = async move {
                    launcher.booted().await?;
                    usage.print()?;
                    launcher.exit(usage.exit_code() as u8)
                };
                return ctx.spawn(exit).map(drop);
            }
        };
    let listener = listen(args.port.unwrap_or(settings.port), &kept).await?;
    let port = listener.local_addr()?.port();
    let tasks = ctx.clone();
    ctx.spawn(async move {
        launcher.booted().await?;
        let token = match token(settings.token_env.as_deref(), &credentials, &kept) {
            Ok(token) => token,
            Err(error) => {
                error!("nothing is served: {error:#}");
                return if kept.lock().printed.is_none() { launcher.exit(1) } else { Ok(()) };
            }
        };
        let access = Arc::new(Access::new(&token, port));
        let address = access.address(&token);
        let printed = kept.lock().printed.replace(address.clone());
        if printed.as_ref() != Some(&address) {
            // Not logged, since logs are kept and shown to others. Nobody may be reading, which is no reason to stop.
            let _ = writeln!(stdout(), "{address}");
        }
        if printed.is_none() && settings.open && !args.no_open {
            tasks.spawn(browser::open(access.clone()))?;
        }
        serve(listener, Arc::new(Server { access, routes, max_body_bytes: settings.max_body_bytes })).await
    })?;
    Ok(())
}

fn only_port(args: &[String]) -> Vec<String> {
    let is_port = |at: usize| args[at].split('=').next() == Some("--port") || (at > 0 && args[at - 1] == "--port");
    (0..args.len()).filter(|at| is_port(*at)).map(|at| args[at].clone()).collect()
}

async fn listen(wanted: u16, kept: &State<Kept>) -> Result<TcpListener> {
    let port = if wanted == 0 { kept.lock().free_port } else { wanted };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!("the port {port} is taken; stop what listens there, or pass `--port` another"),
        _ => anyhow!("cannot listen on 127.0.0.1:{port}: {error}"),
    })?;
    if wanted == 0 {
        kept.lock().free_port = listener.local_addr()?.port();
    }
    Ok(listener)
}

fn token(name: Option<&str>, credentials: &Optional<Credentials>, kept: &State<Kept>) -> Result<String> {
    let Some(name) = name else { return Ok(kept.lock().random_token.get_or_insert(access::random()?).clone()) };
    let credentials = credentials.get().context("`tokenEnv` needs the service `credentials`")?;
    let Some(token) = credentials.resolve(name)? else {
        bail!("the secret that `tokenEnv` names is not set. {}", credentials.describe(name)?.advice);
    };
    ensure!(token.expose().len() >= MIN_TOKEN, "the token in {name} needs at least {MIN_TOKEN} characters");
    Ok(token.expose().into())
}

/// Dropping it closes every connection.
async fn serve(listener: TcpListener, server: Arc<Server>) -> Result<()> {
    let mut connections = JoinSet::new();
    loop {
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                warn!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        while connections.try_join_next().is_some() {}
        let _ = socket.set_nodelay(true);
        let server = server.clone();
        connections.spawn(async move {
            let service = service_fn(|request| async { Ok::<_, Infallible>(server.answer(request).await) });
            // The timer gives a request's head a deadline.
            let connection =
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service);
            if let Err(error) = connection.await {
                debug!("a connection ended: {error}");
            }
        });
    }
}
