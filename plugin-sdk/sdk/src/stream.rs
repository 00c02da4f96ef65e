//! Streams that can be passed to other plugins.

use crate::Result;
use crate::raw::codec::{Encoded, ambient_context};
use crate::raw::handle::Handle;
use crate::raw::incoming::{Answer, Handler, Incoming};
use crate::raw::outgoing::{Method, Remote};
use futures_lite::stream::{self, Boxed};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use std::borrow::Cow;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{self, Poll, ready};

/// Items that come over time. Return one from a method to make that a streaming method.
///
/// It has one reader. Items are made as the reader asks for them, and dropping the stream cancels it. An error is its last item. It is a
/// running call: the build that made it is retired only after it has ended or been dropped.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// let countdown = Stream::iter([3, 2, 1]);
/// let items: Vec<u32> = tenon_sdk::block_on(countdown.try_collect())?;
/// assert_eq!(items, [3, 2, 1]);
/// # Ok::<(), Error>(())
/// ```
pub struct Stream<T>(Mutex<Option<Boxed<Result<T>>>>);

impl<T: Send + 'static> Stream<T> {
    /// Wraps any stream of results.
    pub fn new(items: impl stream::Stream<Item = Result<T>> + Send + 'static) -> Self {
        Self(Mutex::new(Some(Box::pin(items))))
    }

    /// A stream of an iterator's items.
    pub fn iter(items: impl IntoIterator<Item = T, IntoIter: Send + 'static>) -> Self {
        Self::new(stream::iter(items.into_iter().map(Ok)))
    }
}

fn poll_item<T>(items: &mut Option<Boxed<Result<T>>>, cx: &mut task::Context<'_>) -> Poll<Option<Result<T>>> {
    let item = ready!(items.as_mut().map_or(Poll::Ready(None), |items| items.as_mut().poll_next(cx)));
    if !matches!(item, Some(Ok(_))) {
        *items = None;
    }
    Poll::Ready(item)
}

impl<T> stream::Stream for Stream<T> {
    type Item = Result<T>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Result<T>>> {
        poll_item(self.get_mut().0.get_mut().unwrap_or_else(PoisonError::into_inner), cx)
    }
}

/// `next` answers with an array of one item, or with nil at the end.
impl<T: Serialize + 'static> Handler for Stream<T> {
    const FLAGS: u64 = tenon_abi::Object::RUNNING;

    fn handle<'a>(&'a self, call: Incoming<'a>) -> Answer {
        if call.method() != b"next" {
            return call.unknown();
        }
        call.later("next", move || {
            std::future::poll_fn(move |cx| {
                let item = ready!(poll_item(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), cx));
                Poll::Ready(item.transpose().map(|item| item.map(|item| (item,))))
            })
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Passed {
    #[serde(rename = "$stream")]
    handle: Handle,
}

impl<T: Serialize + 'static> Serialize for Stream<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let context = ambient_context().map_err(ser::Error::custom)?;
        let items = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        let items = items.ok_or_else(|| ser::Error::custom("the stream has ended, or has already been passed on"))?;
        let handle = context.export("a stream", "", Self(Mutex::new(Some(items)))).map_err(ser::Error::custom)?;
        Passed { handle }.serialize(serializer)
    }
}

impl<'de, T: DeserializeOwned + Send + 'static> Deserialize<'de> for Stream<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const NEXT: Method = Method::named("next");
        let Passed { handle } = Passed::deserialize(deserializer)?;
        let remote = Remote { context: ambient_context().map_err(de::Error::custom)?, handle };
        Ok(Self::new(stream::try_unfold(remote, async |remote: Remote| {
            let item: Option<(T,)> = remote.call_async(&NEXT, &Encoded::default()).await?;
            Ok(item.map(|(item,)| (item, remote)))
        })))
    }
}

impl<T: JsonSchema> JsonSchema for Stream<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Stream_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "properties": {"$stream": {}}, "required": ["$stream"], "stream": generator.subschema_for::<T>()})
    }
}
