//! One request over HTTP.

use crate::{Decoder, failure};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tenon_harness::credentials::Secret;
use tenon_harness::llm::{Chunk, Failure};
use tenon_harness::prelude::*;
use tenon_http::reqwest::{self, Body, RequestBuilder, Response, header};
use tenon_http::{Clients, Url};
use tenon_sdk::futures_lite::stream;
use tenon_sdk::tokio::{self, time::timeout};

const MAX_ERROR_BODY: usize = 64 << 10;
/// How long the end of a body is waited for after its last event, so that its connection can be used again.
const LINGER: Duration = Duration::from_secs(1);
/// How many times longer than silence a stream of keep-alives is borne. DeepSeek queues a request for ten minutes.
const KEEP_ALIVE_FACTOR: u32 = 3;

pub struct Endpoint {
    pub url: Url,
    pub clients: Clients,
    pub credentials: Credentials,
    pub key_name: String,
    pub require_key: bool,
    pub idle: Duration,
    pub authorize: fn(RequestBuilder, Option<&str>) -> RequestBuilder,
}

struct Exchange {
    endpoint: Arc<Endpoint>,
    response: Option<Response>,
    decoder: Decoder,
    /// How long more of the reply has been waited for.
    stalled: Duration,
}

impl Endpoint {
    pub fn chunks(self: Arc<Self>, response: Response, decoder: Decoder) -> Stream<Chunk> {
        let exchange = Exchange { endpoint: self, response: Some(response), decoder, stalled: Duration::ZERO };
        Stream::new(stream::unfold(exchange, async |mut exchange: Exchange| Some((exchange.next().await?, exchange))))
    }

    fn key(&self) -> Result<Option<Secret>> {
        let (name, key) = (&self.key_name, self.credentials.resolve(&self.key_name)?);
        if key.is_none() && self.require_key {
            bail!("there is no API key. {}", self.credentials.describe(name)?.advice);
        }
        let is_sendable = |key: &Secret| key.expose().bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(key.as_ref().is_none_or(is_sendable), "{name} has a space or a character that no key has");
        Ok(key)
    }

    /// Posts the JSON in `body`, or gets `url` if there is none. A status other than success is a failure.
    pub async fn send(&self, url: Url, body: Option<Body>) -> Result<Response, Failure> {
        let key = self.key().map_err(|error| Failure::new("MISSING_CREDENTIAL", error))?;
        let client = self.clients.get(&self.url).map_err(|error| Failure::new("ADAPTER", error))?;
        let request = match body {
            Some(body) => client.post(url).body(body).header(header::CONTENT_TYPE, "application/json"),
            None => client.get(url),
        };
        let request = (self.authorize)(request, key.as_ref().map(Secret::expose));
        let mut response = self.patiently(request.header(header::ACCEPT, "text/event-stream").send()).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.patiently(tenon_http::read_head(&mut response, MAX_ERROR_BODY)).await.unwrap_or_default();
        // Before it is shortened, which could leave half a key.
        let body = self.redact(String::from_utf8_lossy(&body).into());
        let mut failure = failure::classify(Some(status.as_u16()), &body);
        if failure.code == "AUTH" {
            failure.message += &format!(" (check {})", self.key_name);
        }
        Err(failure::with_headers(failure, response.headers()))
    }

    pub async fn patiently<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
        let server = || self.url.origin().ascii_serialization();
        match timeout(self.idle, step).await {
            Ok(Ok(done)) => Ok(done),
            Ok(Err(error)) => {
                let cause = tenon_http::connection_failure(&server(), error);
                // Another attempt would meet the same certificate.
                Err(Failure::new(
                    if cause.contains("invalid peer certificate") { "CERTIFICATE" } else { "TRANSPORT" },
                    cause,
                ))
            }
            Err(_) => Err(Failure::new("TIMEOUT", format!("{} sent nothing for {:?}", server(), self.idle))),
        }
    }

    /// Servers repeat keys in their errors.
    fn redact(&self, text: String) -> String {
        match self.credentials.redact(&text) {
            Ok(clean) => clean.unwrap_or(text),
            Err(_) => "the cause is withheld, since it could not be checked for keys".into(),
        }
    }
}

impl Exchange {
    async fn next(&mut self) -> Option<Result<Chunk>> {
        while self.decoder.ready.is_empty() && !self.decoder.has_ended {
            if let Err(failure) = self.read().await {
                self.decoder.fail(failure);
            }
        }
        Some(Ok(match self.decoder.ready.pop_front()? {
            Chunk::Failed(failure) => {
                Chunk::Failed(Failure { message: self.endpoint.redact(failure.message), ..failure })
            }
            Chunk::Finish(finish) => {
                if let Some(mut response) = self.response.take().filter(|rest| rest.content_length() != Some(0)) {
                    tokio::spawn(timeout(LINGER, async move { while let Ok(Some(_)) = response.chunk().await {} }));
                }
                Chunk::Finish(finish)
            }
            chunk => chunk,
        }))
    }

    async fn read(&mut self) -> Result<(), Failure> {
        let Some(response) = &mut self.response else { return Ok(()) };
        let began = Instant::now();
        match self.endpoint.patiently(response.chunk()).await? {
            Some(bytes) => self.decoder.push(&bytes),
            None => self.decoder.close(),
        }
        let has_advanced = self.decoder.ready.iter().any(|chunk| !matches!(chunk, Chunk::Usage(_)));
        self.stalled = if has_advanced { Duration::ZERO } else { self.stalled + began.elapsed() };
        let limit = self.endpoint.idle.saturating_mul(KEEP_ALIVE_FACTOR);
        if self.stalled > limit {
            let server = self.endpoint.url.origin().ascii_serialization();
            return Err(Failure::new("TIMEOUT", format!("{server} sent nothing but keep-alives for {limit:?}")));
        }
        Ok(())
    }
}
