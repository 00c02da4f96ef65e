//! Encodes requests and sends them, once more in another form if that avoids a refusal.

use crate::aliases::{Aliases, Restoring};
use crate::exchange::Endpoint;
use crate::seal::Digest;
use crate::{Decoder, Protocol, Settings, failure};
use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tenon_harness::llm::{Chunk, Failure, Request, RequestHeader};
use tenon_harness::message::Block;
use tenon_harness::prelude::*;
use tenon_harness::transcript::Transcripts;
use tenon_http::reqwest::Body;
use tenon_sdk::futures_lite::stream;

/// How many other forms of one request are tried.
const MAX_CONCESSIONS: u32 = 2;
const MAX_ANSWER: usize = 8 << 20;

/// Speaks `P` to one server.
pub struct Client<P: Protocol> {
    endpoint: Arc<Endpoint>,
    sessions: Sessions,
    encoder: Mutex<Arc<Encoder<P>>>,
}

/// One form of request, and the conversations that are encoded in it.
struct Encoder<P: Protocol> {
    dialect: P::Dialect,
    /// The signatures that are left out, since the server has refused a request that had them.
    refused: HashSet<Digest>,
    transcripts: Transcripts<Draft<P>>,
}

#[derive(Clone)]
struct Draft<P> {
    body: P,
    aliases: Arc<Aliases>,
}

/// A reply that `start` begins once it is first read.
pub fn deferred(start: impl Future<Output = Result<Stream<Chunk>, Failure>> + Send + 'static) -> Stream<Chunk> {
    let reply = async { start.await.unwrap_or_else(|failure| Stream::iter([Chunk::Failed(failure)])) };
    Stream::new(stream::once_future(reply).flatten())
}

fn own_fault(error: impl std::fmt::Display) -> Failure {
    Failure::new("ADAPTER", error)
}

impl<P: Protocol> Client<P> {
    pub(crate) fn new(sessions: Sessions, credentials: Credentials, settings: &Settings<P>) -> Result<Self> {
        let key_name = settings.api_key_env.clone();
        let is_name = !key_name.is_empty() && key_name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        ensure!(is_name, "`apiKeyEnv` names a secret, such as {}; it is not the key", P::VENDOR.key_name);
        let endpoint = Endpoint {
            url: settings.url()?,
            clients: tenon_http::Clients::default(),
            credentials,
            key_name,
            require_key: settings.require_key,
            idle: Duration::from_millis(settings.idle_timeout_ms.get()),
            authorize: P::authorize,
        };
        let transcripts = Transcripts::new(sessions.clone());
        let encoder = Encoder { dialect: settings.dialect, refused: HashSet::new(), transcripts };
        Ok(Self { endpoint: Arc::new(endpoint), sessions, encoder: Mutex::new(Arc::new(encoder)) })
    }

    /// What answers an adapter's requests.
    pub fn into_stream(self) -> Callback<Request, Stream<Chunk>> {
        let client = Arc::new(self);
        Callback::new(move |request: Request| {
            let client = client.clone();
            Ok(deferred(async move { client.start(&request, |_| {}).await }))
        })
    }

    /// Sends `request`. `complete` may change its body once that has all its messages.
    pub async fn start(&self, request: &Request, complete: impl Fn(&mut P)) -> Result<Stream<Chunk>, Failure> {
        let mut encoder = self.encoder().clone();
        let mut concessions = 0;
        loop {
            let Draft { mut body, aliases } = encoder.encode(request).map_err(own_fault)?;
            complete(&mut body);
            let (body, events) = body.finish();
            let refusal = match self.endpoint.send(self.endpoint.url.clone(), Some(Body::wrap(body))).await {
                Ok(response) => {
                    if concessions > 0 {
                        *self.encoder() = encoder;
                    }
                    return Ok(self.endpoint.clone().chunks(response, Decoder::new(Restoring::new(events, aliases))));
                }
                Err(refusal) => refusal,
            };
            match self.concede(&encoder, request, &refusal).map_err(own_fault)? {
                Some(other) if concessions < MAX_CONCESSIONS => encoder = Arc::new(other),
                _ => return Err(refusal),
            }
            info!("the request is made again in another form, since {}", refusal.message);
            concessions += 1;
        }
    }

    /// Asks for the JSON at `path`, which is relative to the protocol's own URL. With a `body`, that is a POST.
    pub async fn ask(&self, path: &str, body: Option<Value>) -> Result<Value, Failure> {
        let url = self.endpoint.url.join(path).map_err(own_fault)?;
        let mut response = self.endpoint.send(url, body.map(|body| body.to_string().into())).await?;
        let answer = self.endpoint.patiently(tenon_http::read_head(&mut response, MAX_ANSWER)).await?;
        let unreadable = |_| Failure::new("BAD_RESPONSE", format!("`{path}` gave no JSON; check the base URL"));
        serde_json::from_slice(&answer).map_err(unreadable)
    }

    fn encoder(&self) -> MutexGuard<'_, Arc<Encoder<P>>> {
        self.encoder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An encoder whose request avoids `refusal`, if there is one.
    fn concede(&self, encoder: &Encoder<P>, request: &Request, refusal: &Failure) -> Result<Option<Encoder<P>>> {
        let transcripts = Transcripts::new(self.sessions.clone());
        if let Some(dialect) = P::dialect_after(refusal, encoder.dialect) {
            return Ok(Some(Encoder { dialect, refused: encoder.refused.clone(), transcripts }));
        }
        if !failure::is_about_a_seal(refusal) {
            return Ok(None);
        }
        let collect = |all: &mut Vec<Digest>, message: &Message| all.extend(message.content.iter().filter_map(seal_of));
        let mut refused = encoder.refused.clone();
        refused.extend(Transcripts::new(self.sessions.clone()).fold(request, collect)?);
        let has_more = refused.len() > encoder.refused.len();
        Ok(has_more.then_some(Encoder { dialect: encoder.dialect, refused, transcripts }))
    }
}

fn seal_of(block: &Block) -> Option<Digest> {
    match block {
        Block::Reasoning { signature: Some(signature), .. } => Some(Digest::default().with(signature)),
        _ => None,
    }
}

impl<P: Protocol> Encoder<P> {
    fn encode(&self, request: &Request) -> Result<Draft<P>> {
        let begin = |mut header: RequestHeader| {
            let aliases = Arc::new(Aliases::mend(&mut header.tools));
            Draft { body: P::begin(&header, self.dialect), aliases }
        };
        let add = |draft: &mut Draft<P>, message: &Message| draft.body.add(&self.to_send(message, &draft.aliases));
        self.transcripts.fold_from(request, begin, add)
    }

    fn to_send<'a>(&self, message: &'a Message, aliases: &Aliases) -> Cow<'a, Message> {
        if self.refused.is_empty() && aliases.is_empty() {
            return Cow::Borrowed(message);
        }
        let mut message = message.clone();
        for block in &mut message.content {
            let is_refused = seal_of(block).is_some_and(|seal| self.refused.contains(&seal));
            match block {
                Block::Reasoning { signature, .. } if is_refused => *signature = None,
                Block::ToolCall(call) => aliases.apply(call),
                _ => {}
            }
        }
        Cow::Owned(message)
    }
}
