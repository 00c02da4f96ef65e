//! State that a plugin hands to its next build.

use crate::context::Args;
use crate::manifest::Line;
use crate::plugin::{Inputs, Param, Problem};
use crate::raw::codec::{self, Encoded};
use crate::raw::incoming::{Answer, Handler, Incoming};
use crate::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// State that survives swaps, as a parameter of `apply`. The first build starts with `T::default()`.
///
/// A swap holds new calls, timers and tasks, waits for the running ones, and gives the next build a copy, so no update
/// is lost. A plugin that has [disposers](Context::defer) stops first, and what they change is handed over too.
///
/// A build that cannot read the copy is refused; give new fields `#[serde(default)]`. Threads and raw tokio
/// tasks are not held, so do not update it from those, nor from what is registered through a
/// [`Caller`](crate::Caller)'s context. Removing the plugin discards it.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// #[tenon_sdk::plugin(name = "builds")]
/// fn apply(count: State<u32>) -> Result<()> {
///     *count.lock() += 1;
///     info!("this is build {}", count.lock());
///     Ok(())
/// }
/// ```
pub struct State<T>(Arc<Mutex<T>>);

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> State<T> {
    /// Locks it. A panic while it was locked does not poison it.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn read<T: Default + DeserializeOwned>(inputs: &Inputs) -> Result<T, Problem> {
    let Some(Blob(bytes)) = &inputs.state else { return Ok(T::default()) };
    codec::read(bytes).map_err(|cause| Problem {
        message: format!("it cannot read the last build's state: {cause}; give a new field `#[serde(default)]`, or restart to discard the state"),
        path: Vec::new(),
        unknown: false,
        state: true,
    })
}

#[diagnostic::do_not_recommend]
impl<T: Default + Serialize + DeserializeOwned + Send + 'static> Param for State<T> {
    const DECLARES: Line = &["state=true"];

    fn check(inputs: &Inputs) -> Result<(), Problem> {
        read::<T>(inputs).map(drop)
    }

    fn make(context: &Context, inputs: &Inputs) -> Result<Self> {
        let state = Self(Arc::new(Mutex::new(read(inputs).map_err(|problem| anyhow::anyhow!(problem.message))?)));
        let keeper = context.export("copying its state", "", state.clone())?;
        context.ask::<()>("keep", &Args { object: Some(&keeper), last: true, ..Args::default() })?;
        Ok(state)
    }
}

/// The state is encoded without a context, so that it cannot hold a handle, and goes to the host as opaque bytes.
impl<T: Serialize + Send + 'static> Handler for State<T> {
    fn handle<'a>(&'a self, call: Incoming<'a>) -> Answer {
        let copy = Encoded::new(None, &*self.lock());
        call.answer(copy.map(|copy| Blob(copy.bytes().to_vec())))
    }
}

/// MessagePack's binary type.
pub(crate) struct Blob(Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> serde::Deserialize<'de> for Blob {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.to_vec()))
    }
}
