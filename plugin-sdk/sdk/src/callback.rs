//! Closures that can be passed to other plugins.

use crate::Result;
use crate::event::{AsyncListener, SyncListener};
use crate::raw::blocking::{block_on, host_hands_off};
use crate::raw::codec::ambient_context;
use crate::raw::handle::Handle;
use crate::raw::outgoing::{Method, Remote};
use crate::raw::runtime;
use futures_lite::future::Boxed;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

/// A closure from `A` to `R` that can be an argument, a result, or a field of an event or entry.
///
/// It belongs to the plugin that first passes it on. Others can call it until that plugin is disposed, and keep its
/// library mapped for as long as they hold it.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// let double = Callback::new(|number: u32| Ok(number * 2));
/// assert_eq!(double.call(21)?, 42);
/// # Ok::<(), Error>(())
/// ```
pub struct Callback<A, R>(Kind<A, R>);

enum Kind<A, R> {
    Sync(Arc<dyn Fn(A) -> Result<R> + Send + Sync>),
    Async(Arc<dyn Fn(A) -> Boxed<Result<R>> + Send + Sync>),
    Remote(Remote),
}

impl<A, R> Clone for Callback<A, R> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Kind::Sync(closure) => Kind::Sync(closure.clone()),
            Kind::Async(closure) => Kind::Async(closure.clone()),
            Kind::Remote(remote) => Kind::Remote(remote.clone()),
        })
    }
}

impl<A, R> Callback<A, R> {
    /// A callback that answers at once.
    pub fn new(closure: impl Fn(A) -> Result<R> + Send + Sync + 'static) -> Self {
        Self(Kind::Sync(Arc::new(closure)))
    }

    /// An async callback. The closure is cloned for each call, so that it can be `async move`.
    pub fn new_async<Fut>(closure: impl FnOnce(A) -> Fut + Clone + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<R>> + Send + 'static,
    {
        Self(Kind::Async(Arc::new(move |args| Box::pin(closure.clone()(args)))))
    }
}

impl<A: Serialize, R: DeserializeOwned> Callback<A, R> {
    /// Calls it, and blocks the thread if it has to wait.
    pub fn call(&self, args: A) -> Result<R> {
        match &self.0 {
            Kind::Sync(closure) => closure(args),
            Kind::Async(closure) => runtime::enter(|| block_on(closure(args))),
            Kind::Remote(remote) if host_hands_off() => remote.call(&Method::CALL, &args),
            Kind::Remote(remote) => block_on(remote.call_async(&Method::CALL, &remote.encode(&args)?)),
        }
    }

    /// Calls it. Dropping the future cancels the call.
    pub async fn call_async(&self, args: A) -> Result<R> {
        match &self.0 {
            Kind::Sync(closure) => closure(args),
            Kind::Async(closure) => closure(args).await,
            Kind::Remote(remote) => {
                let args = remote.encode(&args)?;
                remote.call_async(&Method::CALL, &args).await
            }
        }
    }
}

impl<A: DeserializeOwned + Send + 'static, R: Serialize + 'static> Serialize for Callback<A, R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let context = ambient_context().map_err(ser::Error::custom)?;
        let handle = match self.clone().0 {
            Kind::Sync(closure) => {
                context.export("a callback", "", SyncListener(move |args| closure(args), PhantomData))
            }
            Kind::Async(closure) => {
                context.export("a callback", "", AsyncListener(move |args| Ok(closure(args)), PhantomData))
            }
            Kind::Remote(remote) => Ok(remote.handle),
        };
        handle.map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de, A, R> Deserialize<'de> for Callback<A, R> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let handle = Handle::deserialize(deserializer)?;
        Ok(Self(Kind::Remote(Remote { context: ambient_context().map_err(de::Error::custom)?, handle })))
    }
}

impl<A, R> JsonSchema for Callback<A, R> {
    fn schema_name() -> Cow<'static, str> {
        "Callback".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "properties": {"$handle": {"type": "integer"}}, "required": ["$handle"]})
    }
}
