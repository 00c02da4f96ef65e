//! Write a Tenon plugin in safe Rust: a `cdylib` crate with one attributed function.
//!
//! ```
//! use tenon_sdk::prelude::*;
//!
//! #[tenon_sdk::service(name = "greeter")]
//! pub trait GreeterService {
//!     fn greet(&self, name: &str) -> String;
//! }
//!
//! #[tenon_sdk::plugin(name = "welcome")]
//! fn apply(ctx: Context, greeter: Greeter) -> Result<()> {
//!     info!("{}", greeter.greet("Ada")?);
//!     ctx.defer(|| {
//!         info!("goodbye");
//!         Ok(())
//!     })?;
//!     Ok(())
//! }
//! ```
//!
//! The parameters of `apply` say what the plugin needs; see [`Param`]. All that it registers through its [`Context`]
//! goes when it does.

extern crate self as tenon_sdk;

mod callback;
mod config;
mod context;
mod effect;
mod error;
mod event;
mod log;
mod manifest;
mod plugin;
#[allow(unsafe_code)]
mod raw;
mod registry;
mod service;
mod state;
mod stream;
mod task;
mod timer;
#[allow(unsafe_code)]
#[doc(hidden)]
pub mod unload;

pub use anyhow::{self, Error};
pub use callback::Callback;
pub use config::Config;
pub use context::{Caller, Context};
pub use effect::{Disposal, Effect};
pub use error::{CallError, ErrorKind, Result};
pub use event::{Event, Listen, Next, mode};
pub use plugin::{Child, ChildState, Param, Plugin};
pub use raw::blocking::block_on;
pub use raw::plain::Plain;
pub use registry::{Entries, Entry, Found, Registry};
pub use service::{Optional, Service};
pub use state::State;
pub use stream::Stream;
pub use tenon_macros::{Entry, Event, Plain, plugin, service};
pub use timer::Ticks;
pub use {futures_lite, schemars, serde, serde_json, tokio, tracing};

/// What nearly every plugin uses.
pub mod prelude {
    pub use crate::{Callback, Caller, Config, Context, Effect, Entry, Error, Event, Next, Optional, Registry, Result};
    pub use crate::{State, Stream};
    pub use anyhow::{Context as _, anyhow, bail, ensure};
    pub use futures_lite::StreamExt as _;
    pub use schemars::{self, JsonSchema};
    pub use serde::{de::Deserialize, ser::Serialize};
    pub use tenon_macros::{Deserialize, Serialize};
    pub use tracing::{debug, error, info, trace, warn};
}

/// For the macros, for a host that links plugins in, and for `tenon-testing`. Nothing here is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::event::gate_name;
    pub use crate::manifest::{Line, PREAMBLE, manifest, manifest_len};
    pub use crate::plugin::{Definition, Description, Inputs, Problem};
    pub use crate::raw::codec::Encoded;
    pub use crate::raw::incoming::{Answer, Handler, Incoming};
    pub use crate::raw::library::{Anchor, enter, link};
    pub use crate::raw::outgoing::{Method, Remote, Sent};
    #[cfg(feature = "abi_stable")]
    pub use crate::raw::plain::stable_layout;
    pub use crate::raw::plain::{Lent, Number, PlainArg, hash, mix};
    pub use crate::raw::runtime::start_for_test;
    pub use crate::service::{Contract, describe_service, provide, rarely};
    pub use crate::unload;
    pub use tenon_abi as abi;
    pub use tenon_macros::discard;
}
