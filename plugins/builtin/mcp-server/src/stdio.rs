//! One message a line, on the streams that the binary has set aside.

use crate::handler::{Handler, Offer};
use rmcp::model::{CallToolRequest, ClientJsonRpcMessage, JsonRpcMessage, JsonRpcRequest, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use std::io;
use tenon_harness::prelude::*;
use tenon_harness::stdio::Stdio;
use tenon_sdk::futures_lite::future::Boxed;

/// Serves until the input ends. `has_client` lets the next build go on without a second handshake.
pub async fn serve(streams: Stdio, offer: Offer, has_client: State<bool>) -> Result<()> {
    let is_resumed = *has_client.lock();
    let handler = Handler::new(&offer, move || *has_client.lock() = true);
    let running = rmcp::service::serve_directly(handler, Lines { streams, reading: None }, None);
    if is_resumed {
        running.service().notify(running.peer().clone());
    }
    Ok(running.waiting().await.map(drop)?)
}

struct Lines {
    streams: Stdio,
    /// Kept, since `receive` is dropped whenever there is something to send.
    reading: Option<Boxed<Option<ClientJsonRpcMessage>>>,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        write(self.streams.clone(), message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.reading.get_or_insert_with(|| Box::pin(read(self.streams.clone()))).await;
        self.reading = None;
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn write(streams: Stdio, message: ServerJsonRpcMessage) -> io::Result<()> {
    streams.write_line(serde_json::to_string(&message)?).await.map_err(io::Error::other)
}

async fn read(streams: Stdio) -> Option<ClientJsonRpcMessage> {
    loop {
        let refusal = match streams.read_line().await {
            Ok(line) => match line?.trim_start_matches('\u{feff}').trim() {
                "" => continue,
                line => match parse(line) {
                    Ok(message) => return Some(message),
                    Err(refusal) => *refusal,
                },
            },
            Err(error) => JsonRpcMessage::error(ErrorData::parse_error(format!("{error:#}"), None), None),
        };
        write(streams.clone(), refusal).await.ok()?;
    }
}

fn parse(line: &str) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
    // The general way tries every kind of message in turn, which takes longer than the call itself.
    if let Ok(JsonRpcRequest::<CallToolRequest> { id, request, .. }) = serde_json::from_str(line) {
        return Ok(JsonRpcMessage::request(request.into(), id));
    }
    serde_json::from_str(line).map_err(|_| {
        Box::new(match serde_json::from_str::<Value>(line) {
            Err(error) => {
                JsonRpcMessage::error(ErrorData::parse_error(format!("this is not JSON: {error}"), None), None)
            }
            Ok(value) => {
                let error = ErrorData::invalid_request("this is not a JSON-RPC 2.0 request", None);
                JsonRpcMessage::error(error, Deserialize::deserialize(&value["id"]).ok())
            }
        })
    })
}
