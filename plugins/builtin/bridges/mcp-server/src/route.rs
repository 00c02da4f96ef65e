//! Streamable HTTP, as a route on the web server.
//!
//! Nothing is kept for a client between its requests, so none is forgotten, however long it is idle, and none takes
//! memory. A session's id only tells one client's requests from another's, and says when its handshake was.

use crate::changes::{Changed, Changes};
use crate::handler::{Handler, Offer};
use http_body_util::{BodyExt, Full};
use rmcp::transport::common::server_side_http::session_id;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tenon_harness::http::{Body, Bytes, Request, Response, Route};
use tenon_harness::prelude::*;
use tenon_sdk::futures_lite::stream;
use tenon_sdk::tokio::sync::broadcast::{self, error::RecvError};
use tenon_sdk::tokio::time::timeout;

const SESSION: &str = "mcp-session-id";
/// Clients give up on a stream that stays silent.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const COMMENT: &[u8] = b":\n\n";
/// How many cancels a running request may be behind with.
const CANCELS: usize = 256;

/// A session, and the id of one of its requests.
type RequestKey = (String, Value);

struct Endpoint {
    service: StreamableHttpService<Handler, NeverSessionManager>,
    changes: Changes,
    cancels: broadcast::Sender<RequestKey>,
}

/// What the route itself needs of a message.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    id: Value,
    method: String,
    params: Params,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    request_id: Value,
}

pub fn add(ctx: &Context, path: &str, offer: Offer) -> Result<()> {
    // The web server has checked the host, the origin, the token and the size.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
    let config = config.with_legacy_session_mode(false);
    let requests = config.cancellation_token.clone();
    ctx.defer(move || {
        requests.cancel();
        Ok(())
    })?;
    let changes = offer.changes.clone();
    let service = StreamableHttpService::new(move || Ok(Handler::new(&offer, || {})), Arc::default(), config);
    let endpoint = Arc::new(Endpoint { service, changes, cancels: broadcast::Sender::new(CANCELS) });
    ctx.registry()?.add(path, Route::new(async move |request| endpoint.answer(request).await)).map(drop)
}

impl Endpoint {
    async fn answer(&self, request: Request) -> Result<Response> {
        let session = request.header(SESSION).map(String::from);
        if let Some(session) = session.as_ref().filter(|_| request.method == "GET") {
            return Ok(notifications(self.changes.since(start_of(session))));
        }
        if let Some(refusal) = crate::oversized::refusal(&request.body.0) {
            return Ok(Response::json(&refusal)?.status(413));
        }
        // The service says what is wrong with a message.
        let Outline { id, method, params } = request.json().unwrap_or_default();
        if let Some(session) = session.clone().filter(|_| method == "notifications/cancelled") {
            let _ = self.cancels.send((session, params.request_id));
        }
        let cancels = self.cancels.subscribe();

        let is_endless = request.header("mcp-method") == Some("subscriptions/listen");
        let head = http::Request::builder().method(request.method.as_str());
        let head = request.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        let request = head.body(Full::new(bytes::Bytes::from(request.body.0)))?;
        let (head, body) = self.service.handle(request).await.into_parts();

        let headers =
            head.headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
        let mut headers = Vec::from_iter(headers);
        if method == "initialize" && head.status.is_success() {
            headers.push((SESSION.into(), new_session()));
        }
        let mut pieces = Stream::new(body.into_data_stream().map(|piece| Ok(Bytes(piece?.into()))));
        if let Some(session) = session.filter(|_| !id.is_null()) {
            // The end of its stream cancels a request.
            pieces = Stream::new(stream::stop_after_future(pieces, cancelled(cancels, (session, id))));
        }
        let body = if is_endless { Body::Endless(pieces) } else { Body::Stream(pieces) };
        Ok(Response { status: head.status.as_u16(), headers, body })
    }
}

async fn cancelled(mut cancels: broadcast::Receiver<RequestKey>, request: RequestKey) {
    loop {
        match cancels.recv().await {
            Ok(other) if other != request => {}
            Err(RecvError::Lagged(_)) => {}
            Ok(_) | Err(RecvError::Closed) => return,
        }
    }
}

fn new_session() -> String {
    format!("{}-{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_micros(), session_id())
}

fn start_of(session: &str) -> SystemTime {
    let micros = session.split('-').next().and_then(|micros| micros.parse().ok());
    UNIX_EPOCH.checked_add(Duration::from_micros(micros.unwrap_or(0))).unwrap_or(UNIX_EPOCH)
}

/// The stream on which a client that has made a handshake hears of changes.
fn notifications(changes: Changes) -> Response {
    let events = stream::unfold(changes, async |mut changes: Changes| {
        let method = match timeout(KEEP_ALIVE, changes.next()).await {
            Ok(changed) => match changed? {
                Changed::Tools => "notifications/tools/list_changed",
                Changed::Prompts => "notifications/prompts/list_changed",
            },
            Err(_) => return Some((Ok(Bytes(COMMENT.into())), changes)),
        };
        Some((Bytes::event(&json!({"jsonrpc": "2.0", "method": method})), changes))
    });
    let pieces = stream::once(Ok(Bytes(COMMENT.into()))).chain(events);
    let response = Response { status: 200, headers: Vec::new(), body: Body::Endless(Stream::new(pieces)) };
    response.header("content-type", "text/event-stream")
}
