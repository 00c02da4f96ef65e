//! The requests of streamable HTTP, on the client that the other plugins use too.

use crate::config::{Address, expand};
use crate::connection::Signals;
use futures_util::stream::{self, BoxStream};
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use sse_stream::{Sse, SseStream};
use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use tenon_harness::prelude::*;
use tenon_http::reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use tenon_http::reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use tenon_http::{Clients, Url};

const MAX_MESSAGE_MIB: usize = 16;
const SESSION: &str = "mcp-session-id";
const EVENTS: &str = "text/event-stream";

type Failure = StreamableHttpError<io::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub struct Http {
    client: Client,
    url: Url,
    headers: HeaderMap,
    signals: Arc<Signals>,
}

pub fn transport(
    url: &str,
    address: &Address,
    secrets: Option<&Credentials>,
    signals: Arc<Signals>,
) -> Result<StreamableHttpClientTransport<Http>> {
    let url = tenon_http::parse_url(&expand(url, None)?)?;
    let mut headers = HeaderMap::new();
    for (name, value) in &address.headers {
        let invalid = || format!("the header {name:?} is not valid");
        let mut value = HeaderValue::try_from(expand(value, secrets)?).with_context(invalid)?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(name).with_context(invalid)?, value);
    }
    // The transport logs its address, and the rest of a URL may hold a key.
    let config = StreamableHttpClientTransportConfig::with_uri(url.origin().ascii_serialization());
    let http = Http { client: Clients::default().get(&url)?.clone(), url, headers, signals };
    Ok(StreamableHttpClientTransport::with_client(http, config))
}

fn failure(error: impl Into<Error>) -> Failure {
    Failure::Client(io::Error::other(format!("{:#}", error.into())))
}

fn is_events(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENTS))
}

fn complaint(status: StatusCode, body: &[u8]) -> String {
    let advice = match status.as_u16() {
        300..=308 | 404 | 405 => "; check its `url`",
        401 | 403 => "; check its `headers`",
        _ => "",
    };
    format!("it answered {status} with {}{advice}", tenon_http::excerpt(&String::from_utf8_lossy(body)))
}

fn refusal(status: StatusCode, body: &[u8]) -> Failure {
    failure(anyhow!(complaint(status, body)))
}

/// The answer to the request `id`. Anything else would leave that waiting, such as an error with an id of its own.
fn answer(id: &RequestId, status: StatusCode, body: &[u8]) -> Result<ServerJsonRpcMessage, Failure> {
    match serde_json::from_slice::<ServerJsonRpcMessage>(body) {
        Ok(answer @ JsonRpcMessage::Response(_)) => Ok(answer),
        Ok(JsonRpcMessage::Error(error)) if error.id.as_ref() == Some(id) => Ok(JsonRpcMessage::Error(error)),
        // This is also how a server that has no handshake refuses one.
        _ if status == StatusCode::BAD_REQUEST => {
            Ok(JsonRpcMessage::error(ErrorData::invalid_request(complaint(status, body), None), Some(id.clone())))
        }
        _ => Err(refusal(status, body)),
    }
}

async fn body(mut response: Response) -> Result<Vec<u8>, Failure> {
    let body = tenon_http::read_head(&mut response, (MAX_MESSAGE_MIB << 20) + 1).await;
    let body = body.map_err(|error| failure(error.without_url()))?;
    if body.len() > MAX_MESSAGE_MIB << 20 { Err(failure(too_large())) } else { Ok(body) }
}

fn too_large() -> io::Error {
    io::Error::other(format!("a message may be {MAX_MESSAGE_MIB} MiB at most"))
}

fn events(response: Response) -> Events {
    let unfinished = Arc::new(AtomicUsize::new(0));
    let chunks = stream::try_unfold((response, unfinished.clone()), async |(mut response, unfinished)| {
        let chunk = response.chunk().await.map_err(|error| io::Error::other(error.without_url()))?;
        let size = chunk.as_ref().map_or(0, |chunk| chunk.len());
        if unfinished.fetch_add(size, Ordering::Relaxed) > MAX_MESSAGE_MIB << 20 {
            return Err(too_large());
        }
        Ok(chunk.map(|chunk| (chunk, (response, unfinished))))
    });
    Box::pin(SseStream::from_bytes_stream(Box::pin(chunks)).inspect(move |_| unfinished.store(0, Ordering::Relaxed)))
}

impl Http {
    fn request(&self, method: Method, session: Option<&str>, more: Headers) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone()).headers(self.headers.clone());
        let request = request.headers(HeaderMap::from_iter(more)).header(ACCEPT, "application/json, text/event-stream");
        session.into_iter().fold(request, |request, session| request.header(SESSION, session))
    }

    /// Follows one redirect within the server, such as from `/mcp` to `/mcp/`. Its headers go to no other.
    async fn execute(&self, request: RequestBuilder) -> tenon_http::reqwest::Result<Response> {
        let request = request.build()?;
        let (again, response) = (request.try_clone(), self.client.execute(request).await?);
        let target = response.headers().get(LOCATION).filter(|_| matches!(response.status().as_u16(), 307 | 308));
        let target = target.and_then(|target| self.url.join(target.to_str().ok()?).ok());
        let Some((mut again, target)) = again.zip(target.filter(|target| target.origin() == self.url.origin())) else {
            return Ok(response);
        };
        *again.url_mut() = target;
        self.client.execute(again).await
    }

    async fn send(&self, request: RequestBuilder, has_session: bool) -> Result<Response, Failure> {
        let response = self.execute(request).await.map_err(|error| {
            if error.is_connect() {
                self.signals.lose(format!("{} cannot be reached", self.url.origin().ascii_serialization()));
            }
            failure(error.without_url())
        })?;
        if response.status() == StatusCode::UNAUTHORIZED {
            // The next connection looks its secrets up again.
            self.signals.lose("it answered 401 Unauthorized; check its `headers`".into());
        }
        if has_session && response.status() == StatusCode::NOT_FOUND {
            Err(Failure::SessionExpired)
        } else {
            Ok(response)
        }
    }
}

impl StreamableHttpClient for Http {
    type Error = io::Error;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let request = self.request(Method::POST, session.as_deref(), headers).header(CONTENT_TYPE, "application/json");
        let response = self.send(request.body(serde_json::to_vec(&message)?), session.is_some()).await?;
        let status = response.status();
        let new_session = response.headers().get(SESSION).and_then(|id| id.to_str().ok()).map(String::from);
        match &message {
            JsonRpcMessage::Request(_) if status.is_success() && is_events(&response) => {
                Ok(StreamableHttpPostResponse::Sse(events(response), new_session))
            }
            JsonRpcMessage::Request(_) if status == StatusCode::ACCEPTED => Ok(StreamableHttpPostResponse::Accepted),
            JsonRpcMessage::Request(sent) => {
                Ok(StreamableHttpPostResponse::Json(answer(&sent.id, status, &body(response).await?)?, new_session))
            }
            _ if !status.is_success() => Err(refusal(status, &body(response).await?)),
            JsonRpcMessage::Notification(sent)
                if matches!(sent.notification, ClientNotification::InitializedNotification(_)) =>
            {
                // The transport renews an expired session by itself, and the server may have other tools by then.
                self.signals.list_again();
                Ok(StreamableHttpPostResponse::Accepted)
            }
            _ => Ok(StreamableHttpPostResponse::Accepted),
        }
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        // A session that cannot be ended expires.
        let _ = self.execute(self.request(Method::DELETE, Some(&session), headers)).await;
        Ok(())
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Failure> {
        let request = self.request(Method::GET, session.as_deref(), headers);
        let request = last_event.into_iter().fold(request, |request, id| request.header("last-event-id", id));
        match self.send(request, session.is_some()).await? {
            response if response.status().is_success() && is_events(&response) => Ok(events(response)),
            response if response.status() == StatusCode::METHOD_NOT_ALLOWED => Err(Failure::ServerDoesNotSupportSse),
            response => Err(refusal(response.status(), &body(response).await?)),
        }
    }
}
