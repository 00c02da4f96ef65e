//! Embed Tenon: load native plugins, follow their files and swap them live.
//!
//! ```
//! use tenon_runtime::Runtime;
//!
//! #[tenon_sdk::service(name = "greeter")]
//! pub trait GreeterService {
//!     fn greet(&self, name: &str) -> String;
//! }
//!
//! # fn main() -> tenon_sdk::Result<()> {
//! let runtime = Runtime::builder().folder("plugins").start()?;
//! let greeter = runtime.get::<Greeter>()?; // Stays valid across swaps.
//! match greeter.greet("Ada") {
//!     Ok(greeting) => println!("{greeting}"),
//!     Err(error) => println!("{error}"), // Nothing provides it yet.
//! }
//! # Ok(()) }
//! ```
//!
//! A runtime is a guest. It reads only the paths that it is given, opens no socket, and installs no signal handler,
//! panic hook or `tracing` subscriber. It needs no async runtime.

mod builder;
mod catalog;
mod check;
mod configuration;
mod crash;
mod event;
#[allow(unsafe_code)]
mod mapper;
mod mount;
mod preview;
mod reconcile;
mod runtime;
mod status;
mod wanted;

pub use builder::Builder;
pub use crash::forget_crashes;
pub use event::{BootError, Event, Problem, Summary};
pub use mount::{Edit, Library, Mount};
pub use preview::{DisabledRow, RowInfo};
pub use runtime::Runtime;
pub use status::{MappedLibrary, PluginStatus, Recent, Status};
pub use tenon_kernel::{Deadlines, EffectStatus, Failure, FiberState, FiberStatus, Stage, Wait};
pub use tenon_loader::PublicKey;
pub use tenon_process::{ChildProgram, serve_if_child};
pub use tenon_sdk::{self as sdk, block_on};
