//! One server over time: connecting, connecting again, and the calls that meanwhile come.

use crate::catalogue::Catalogue;
use crate::config::{Address, Timing};
use crate::connection::Connection;
use crate::{child, listing};
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, JsonObject};
use rmcp::{Peer, RoleClient, ServiceError};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tenon_harness::prelude::*;
use tenon_harness::tools::ToolEntry;
use tenon_sdk::futures_lite::future;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

/// The least time between two listings, for a server that announces changes without end.
const LISTING_PAUSE: Duration = Duration::from_millis(100);

pub struct Server {
    pub name: String,
    pub timing: Timing,
    address: Address,
    credentials: Arc<Optional<Credentials>>,
    started: Instant,
    state: watch::Sender<Link>,
    wanted: Notify,
}

#[derive(Clone)]
enum Link {
    /// Its tools are not yet known, or are being replaced.
    Listing,
    Up(Peer<RoleClient>),
    /// With the reason. Another attempt follows.
    Down(String),
    GivenUp(String),
}

impl Server {
    pub fn new(name: String, address: Address, timing: Timing, credentials: Arc<Optional<Credentials>>) -> Self {
        Self {
            name,
            timing,
            address,
            credentials,
            started: Instant::now(),
            state: watch::Sender::new(Link::Listing),
            wanted: Notify::new(),
        }
    }

    /// Has a server that was given up on tried once more.
    pub fn want(&self) {
        self.wanted.notify_waiters();
    }

    /// Waits until its tools are registered, or its first attempt has failed.
    pub async fn settled(&self) {
        let _ = self.state.subscribe().wait_for(|link| !matches!(link, Link::Listing)).await;
    }

    pub async fn settled_or_late(&self) {
        let Some(patience) = self.timing.startup_wait.checked_sub(self.started.elapsed()) else { return };
        if timeout(patience, self.settled()).await.is_err() {
            warn!("going on without the tools of `{}`, which is still starting; see `startupWaitMs`", self.name);
        }
    }

    /// Dropping the future tells the server to cancel. A call is never sent twice, since it may have had its effect.
    pub async fn call(&self, tool: String, arguments: JsonObject) -> Result<CallToolResult> {
        let mut state = self.state.subscribe();
        let is_decided = |link: &Link| match link {
            Link::Up(peer) => !peer.is_transport_closed(),
            link => matches!(link, Link::GivenUp(_)),
        };
        // Half of the call's time, so that what is reported is the reason and not a timeout.
        let _ = timeout(self.timing.call / 2, async { state.wait_for(is_decided).await.map(drop) }).await;
        let link = state.borrow().clone();
        let peer = match link {
            Link::Up(peer) => peer,
            Link::Down(why) | Link::GivenUp(why) => bail!("the MCP server `{}` is not connected: {why}", self.name),
            Link::Listing => bail!("the MCP server `{}` is not connected", self.name),
        };
        let cause = match peer.call_tool_once(CallToolRequestParams::new(tool).with_arguments(arguments)).await {
            Ok(CallToolResponse::Complete(result)) => return Ok(result),
            Ok(_) => bail!("the MCP server `{}` wants more input or a task, which is not supported", self.name),
            Err(ServiceError::McpError(error)) => bail!("{} (MCP error {})", error.message, error.code.0),
            Err(ServiceError::TransportSend(error)) => error.error.to_string(),
            Err(ServiceError::TransportClosed) => "it closed the connection".into(),
            Err(other) => bail!("the MCP server `{}` gave no usable answer: {other}", self.name),
        };
        bail!("the MCP server `{}` may or may not have run the call: {cause}", self.name)
    }

    pub async fn keep_connected(self: Arc<Self>, registry: Registry<ToolEntry>) -> Result<()> {
        if child::is_ancestor(&self.name) {
            warn!("`{}` is not started, since this host runs inside it", self.name);
            self.state.send_replace(Link::GivenUp(String::new()));
            return Ok(());
        }
        let (mut catalogue, reconnect, mut failures) = (Catalogue::new(registry), self.timing.reconnect, 0);
        let longest = Duration::from_millis(reconnect.max_delay_ms);
        loop {
            let (mut connection, mut connected) = (Connection::default(), None);
            let Err(error) = self.follow(&mut connection, &mut catalogue, &mut connected).await;
            let mut why = format!("{error:#}");
            if connected.is_some() {
                self.state.send_replace(Link::Down(why.clone()));
            }
            if let Some(child) = connection.child.take() {
                why += &child.last_words().await;
            }
            drop(connection);
            let why = self.credentials.get().and_then(|credentials| credentials.redact(&why).ok()?).unwrap_or(why);
            // A server that ends soon after each start is given up on too.
            if connected.is_some_and(|since: Instant| since.elapsed() > longest) {
                failures = 0;
            }
            if failures == reconnect.max_attempts {
                catalogue.replace(&self, Vec::new());
                let wanted = self.wanted.notified();
                if !matches!(self.state.send_replace(Link::GivenUp(why.clone())), Link::GivenUp(_)) {
                    error!("gave up on the MCP server `{}` until the next turn: {why}", self.name);
                }
                wanted.await;
                continue;
            }
            if failures == 0 {
                warn!("the MCP server `{}` is not connected, and will be tried again: {why}", self.name);
            }
            self.state.send_replace(Link::Down(why));
            sleep(Duration::from_millis(reconnect.initial_delay_ms.saturating_mul(1 << failures.min(32))).min(longest))
                .await;
            failures += 1;
        }
    }

    /// Connects, and keeps the tools current for as long as the connection lasts.
    async fn follow(
        self: &Arc<Self>,
        connection: &mut Connection,
        catalogue: &mut Catalogue,
        connected: &mut Option<Instant>,
    ) -> Result<Infallible> {
        let (signals, limit) = (connection.signals.clone(), self.timing.connect);
        let late = |_| anyhow!("it did not answer within {} ms", limit.as_millis());
        let peer = timeout(limit, connection.open(&self.name, &self.address, self.credentials.get()))
            .await
            .map_err(late)??;
        let has_tools = peer.peer_info().is_some_and(|server| server.capabilities.tools.is_some());
        let listings = async {
            // What was announced so far is in the first listing.
            future::poll_once(signals.stale.notified()).await;
            loop {
                let listed = listing::all_tools(&self.name, &peer);
                let tools = if has_tools { timeout(limit, listed).await } else { Ok(Ok(Vec::new())) };
                let tools = tools.map_err(late)?.context("it did not list its tools")?;
                self.state.send_replace(Link::Listing);
                catalogue.replace(self, tools);
                self.state.send_replace(Link::Up(peer.clone()));
                connected.get_or_insert_with(Instant::now);
                sleep(LISTING_PAUSE).await;
                signals.stale.notified().await;
            }
        };
        future::or(async { Err(anyhow!(signals.lost().await)) }, listings).await
    }
}
