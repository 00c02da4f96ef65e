//! HTTP routes, which the `web-server` plugin serves behind its access rules.
//!
//! ```
//! use tenon_harness::http::{Response, Route};
//! use tenon_harness::prelude::*;
//!
//! #[tenon_sdk::plugin(name = "hello-route")]
//! fn apply(routes: Registry<Route>) -> Result<()> {
//!     routes.add("/hello/*", Route::new(async |request| Ok(Response::text(format!("You asked for {}", request.path)))))?;
//!     Ok(())
//! }
//! ```

use serde::de::{self, DeserializeOwned};
use serde::{Deserializer, Serializer};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use tenon_sdk::prelude::*;

/// Answers the requests for its key: a path such as `/mcp`, or a prefix such as `/files/*`. The exact path wins, then
/// the longest prefix.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "http/routes")]
pub struct Route {
    /// Gets every method. An error becomes a 500 with its text.
    pub handle: Callback<Request, Response>,
    /// Differs from that of the route that it replaces.
    #[serde(default)]
    pub identity: u64,
    /// See [`Route::public`].
    #[serde(default)]
    pub public: bool,
}

impl Route {
    /// A route with this handler. The closure is cloned for each request, so that it can be `async move`. Its future is
    /// dropped if the client leaves.
    pub fn new<Fut>(handle: impl FnOnce(Request) -> Fut + Clone + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<Response>> + Send + 'static,
    {
        Self { handle: Callback::new_async(handle), identity: RandomState::new().hash_one(()), public: false }
    }

    /// Lets a `GET` in with the browser's cookie alone, as a link, a script or an image needs. Other servers on this
    /// machine can learn that cookie, so the route must show nothing private. It has no effect under `/api`.
    pub fn public(self) -> Self {
        Self { public: true, ..self }
    }
}

/// A request that has passed the access rules.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Such as `GET`. `HEAD` arrives as `GET`.
    pub method: String,
    /// Percent-decoded. It has no `.` or `..` segment.
    pub path: String,
    /// The query's decoded parameters.
    pub query: BTreeMap<String, String>,
    /// By lower-case name, without those that carry credentials.
    pub headers: BTreeMap<String, String>,
    /// The whole body.
    pub body: Bytes,
}

impl Request {
    /// The header with this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The body, read as JSON within the [limits](crate::json).
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let text = self.body.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body.0);
        crate::json::parse(text).context("the body is not the JSON that was expected")
    }
}

/// An answer. Unless it has a `content-security-policy` of its own, it gets one that lets nothing load or run.
#[derive(Serialize, Deserialize)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// The content.
    pub body: Body,
}

/// The content of a response.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Body {
    /// All at once.
    Whole(Bytes),
    /// Piece by piece, to its end, on the build that began it.
    Stream(Stream<Bytes>),
    /// Piece by piece, until its route is replaced or removed. The client then connects again, and the old build can retire.
    Endless(Stream<Bytes>),
}

impl Response {
    fn of(media_type: &str, body: Body) -> Self {
        Self { status: 200, headers: Vec::new(), body }.header("content-type", media_type)
    }

    /// Content of any type.
    pub fn bytes(media_type: &str, content: impl Into<Vec<u8>>) -> Self {
        Self::of(media_type, Body::Whole(Bytes(content.into())))
    }

    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::bytes("text/plain; charset=utf-8", text.into())
    }

    /// A value as JSON.
    pub fn json(value: &impl Serialize) -> Result<Self> {
        Ok(Self::bytes("application/json", serde_json::to_vec(value)?))
    }

    /// Content that is sent as it is made.
    pub fn stream(media_type: &str, pieces: Stream<Bytes>) -> Self {
        Self::of(media_type, Body::Stream(pieces))
    }

    /// Server-sent events, each a value as JSON, in an [endless](Body::Endless) body.
    pub fn events<T: Serialize + 'static>(events: Stream<T>) -> Self {
        let pieces = events.map(|event| Bytes::event(&event?));
        Self::of("text/event-stream", Body::Endless(Stream::new(pieces)))
    }

    /// A status and no content.
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Body::Whole(Bytes::default()) }
    }

    /// A status, and its cause as plain text.
    pub fn error(status: u16, cause: impl std::fmt::Display) -> Self {
        Self::text(format!("{cause:#}\n")).status(status)
    }

    /// Replaces the status.
    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// Bytes that cross the boundary in one piece. A plugin that speaks JSON gives a string or an array of numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    /// One server-sent event whose data is `value` as JSON.
    pub fn event(value: &impl Serialize) -> Result<Self> {
        let mut bytes = b"data: ".to_vec();
        serde_json::to_writer(&mut bytes, value)?;
        bytes.extend(b"\n\n");
        Ok(Self(bytes))
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.serialize_bytes(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Bytes;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("text or bytes")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Bytes, E> {
                Ok(Bytes(text.into()))
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Bytes, E> {
                Ok(Bytes(bytes.into()))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, numbers: A) -> Result<Bytes, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(numbers)).map(Bytes)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
