//! One connection to a server, over either transport.

use crate::child::Child;
use crate::config::Address;
use crate::http;
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion, SubscriptionFilter};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, NotificationContext, serve_client_with_lifecycle};
use rmcp::{ClientHandler, Peer, RoleClient};
use std::sync::Arc;
use tenon_harness::prelude::*;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

/// What happens to a connection.
#[derive(Default)]
pub struct Signals {
    pub stale: Notify,
    lost: watch::Sender<Option<String>>,
}

impl Signals {
    /// However often this is called, one more listing follows.
    pub fn list_again(&self) {
        self.stale.notify_one();
    }

    pub fn lose(&self, why: String) {
        self.lost.send_replace(Some(why));
    }

    pub async fn lost(&self) -> String {
        self.lost.subscribe().wait_for(Option::is_some).await.ok().and_then(|why| why.clone()).unwrap_or_default()
    }
}

struct Listener(Arc<Signals>);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(Default::default(), Implementation::new("tenon", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.list_again();
    }
}

/// Dropping it disconnects, and stops the server's process.
#[derive(Default)]
pub struct Connection {
    pub signals: Arc<Signals>,
    pub child: Option<Child>,
    tasks: JoinSet<()>,
}

impl Connection {
    /// The handshake that nearly every server knows comes first, since some end at a method that they do not know. One
    /// that refuses it is asked in the way of the protocol's versions that have none.
    pub async fn open(
        &mut self,
        name: &str,
        address: &Address,
        secrets: Option<&Credentials>,
    ) -> Result<Peer<RoleClient>> {
        let refusal = match self.open_with(ClientLifecycleMode::Initialize, name, address, secrets).await {
            Err(error) if matches!(error.downcast_ref(), Some(ClientInitializeError::JsonRpcError(_))) => error,
            other => return other,
        };
        let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let peer = self.open_with(discover, name, address, secrets).await.map_err(|_| refusal)?;
        let mut wanted = SubscriptionFilter::default();
        wanted.tools_list_changed = Some(true);
        if peer.peer_info().and_then(|server| server.capabilities.tools.as_ref()?.list_changed) == Some(true)
            && let Ok(mut subscription) = peer.listen(wanted).await
            && subscription.acknowledged().tools_list_changed == Some(true)
        {
            let signals = self.signals.clone();
            self.tasks.spawn(async move {
                while let Ok(Some(_)) = subscription.next().await {
                    signals.list_again();
                }
                signals.lose("it stopped telling of changes".into());
            });
        }
        Ok(peer)
    }

    async fn open_with(
        &mut self,
        lifecycle: ClientLifecycleMode,
        name: &str,
        address: &Address,
        secrets: Option<&Credentials>,
    ) -> Result<Peer<RoleClient>> {
        let (listener, signals) = (Listener(self.signals.clone()), self.signals.clone());
        let running = match (&address.command, &address.url) {
            (Some(program), _) => {
                let (child, output, input) = Child::start(name, program, address, secrets)?;
                self.child = Some(child);
                serve_client_with_lifecycle(listener, (output, input), lifecycle).await
            }
            (None, url) => {
                let transport = http::transport(url.as_deref().unwrap_or_default(), address, secrets, signals.clone())?;
                serve_client_with_lifecycle(listener, transport, lifecycle).await
            }
        };
        let running = running.map_err(|error| match error {
            ClientInitializeError::ConnectionClosed(_) => anyhow!("it closed the connection"),
            ClientInitializeError::TransportError { error, .. } => anyhow!("{}", error.error),
            other => other.into(),
        })?;
        let peer = running.peer().clone();
        self.tasks.spawn(async move {
            let _ = running.waiting().await;
            signals.lose("it closed the connection".into());
        });
        Ok(peer)
    }
}
