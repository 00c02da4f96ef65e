//! One message a line, on the streams that the binary has set aside.

use crate::handler::{Handler, Offer};
use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ClientNotification, JsonRpcError, JsonRpcMessage, JsonRpcNotification,
    JsonRpcRequest, JsonRpcResponse, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use std::collections::HashSet;
use std::io;
use tenon_harness::prelude::*;
use tenon_harness::stdio::Stdio;
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::sync::mpsc;

/// What the next build needs in order to go on with the same client.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Connection {
    has_client: bool,
    unanswered: HashSet<RequestId>,
}

/// Serves until the input ends.
pub async fn serve(streams: Stdio, offer: Offer, connection: State<Connection>) -> Result<()> {
    let Connection { has_client: is_resumed, unanswered: cut_off } = connection.lock().clone();
    let lines = Lines { streams, connection: connection.clone() };
    for id in cut_off {
        let error = ErrorData::internal_error("the server was reloaded before it had answered", None);
        lines.write(JsonRpcMessage::error(error, Some(id))).await?;
    }
    let ((sender, incoming), (outgoing, mut answers)) = (mpsc::channel(1), mpsc::channel(1));
    let handler = Handler::new(&offer, move || connection.lock().has_client = true);
    let running = rmcp::service::serve_directly(handler, Channel { incoming, outgoing }, None);
    if is_resumed {
        running.service().notify(running.peer().clone());
    }
    // Both in this task, which a swap holds, so that each request is unread, answered or in the state.
    let lines = &lines;
    let reading = async move {
        while let Some(message) = lines.read().await
            && sender.send(message).await.is_ok()
        {}
    };
    let writing = async move {
        while let Some(message) = answers.recv().await
            && lines.write(message).await.is_ok()
        {}
    };
    Ok(future::zip(future::zip(reading, writing), running.waiting()).await.1.map(drop)?)
}

struct Channel {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<ServerJsonRpcMessage>,
}

impl Transport<RoleServer> for Channel {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move { outgoing.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Lines {
    streams: Stdio,
    connection: State<Connection>,
}

impl Lines {
    async fn write(&self, message: ServerJsonRpcMessage) -> Result<()> {
        if let JsonRpcMessage::Response(JsonRpcResponse { id, .. })
        | JsonRpcMessage::Error(JsonRpcError { id: Some(id), .. }) = &message
        {
            self.connection.lock().unanswered.remove(id);
        }
        self.streams.write_line(serde_json::to_string(&message)?).await
    }

    async fn read(&self) -> Option<ClientJsonRpcMessage> {
        loop {
            let refusal = match self.streams.read_line().await {
                Ok(line) => match line?.trim_start_matches('\u{feff}').trim() {
                    "" => continue,
                    line => match parse(line) {
                        Ok(message) => return Some(message).inspect(|message| self.note(message)),
                        Err(refusal) => *refusal,
                    },
                },
                Err(error) => JsonRpcMessage::error(ErrorData::parse_error(format!("{error:#}"), None), None),
            };
            self.write(refusal).await.ok()?;
        }
    }

    fn note(&self, message: &ClientJsonRpcMessage) {
        let unanswered = &mut self.connection.lock().unanswered;
        match message {
            JsonRpcMessage::Request(request) => _ = unanswered.insert(request.id.clone()),
            JsonRpcMessage::Notification(JsonRpcNotification {
                notification: ClientNotification::CancelledNotification(cancelled),
                ..
            }) => _ = cancelled.params.request_id.as_ref().map(|id| unanswered.remove(id)),
            _ => {}
        }
    }
}

fn parse(line: &str) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
    if let Some(refusal) = crate::oversized::refusal(line.as_bytes()) {
        return Err(Box::new(refusal));
    }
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
