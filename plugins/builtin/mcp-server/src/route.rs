//! Streamable HTTP, as a route on the web server.

use crate::handler::{Handler, Offer};
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use std::sync::Arc;
use tenon_harness::http::{Body, Bytes, Request, Response, Route};
use tenon_harness::prelude::*;

type Service = StreamableHttpService<Handler, LocalSessionManager>;

pub fn add(ctx: &Context, path: &str, offer: Offer) -> Result<()> {
    // The web server has checked the host, the origin, the token and the size.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
    let sessions = config.cancellation_token.clone();
    ctx.defer(move || {
        sessions.cancel();
        Ok(())
    })?;
    let service = Arc::new(Service::new(move || Ok(Handler::new(&offer, || {})), Arc::default(), config));
    ctx.registry()?.add(path, Route::new(async move |request| answer(&service, request).await)).map(drop)
}

async fn answer(service: &Service, request: Request) -> Result<Response> {
    let is_endless = request.method == "GET" || request.header("mcp-method") == Some("subscriptions/listen");
    let head = http::Request::builder().method(request.method.as_str());
    let head = request.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
    let (head, body) = service.handle(head.body(Full::new(bytes::Bytes::from(request.body.0)))?).await.into_parts();
    let headers = head.headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
    let pieces = Stream::new(body.into_data_stream().map(|piece| Ok(Bytes(piece?.into()))));
    let body = if is_endless { Body::Endless(pieces) } else { Body::Stream(pieces) };
    Ok(Response { status: head.status.as_u16(), headers: headers.collect(), body })
}
