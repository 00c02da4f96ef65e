//! Tenon's kernel: fibers, effects, registrations, dispatch and swaps. It knows no files, libraries or encodings.
//!
//! Three ideas carry it:
//! - A [`Fiber`] is one attempt to run a plugin. It is never restarted; a successor replaces it.
//! - Services, listeners and registry entries are all entries in keyed collections. A caller reaches them through a
//!   [`Snapshot`], which holds a lease on each fiber in it, so a call finishes on the code that it began on.
//! - A swap stages successors that only each other can see, and one commit publishes them or none.
#![forbid(unsafe_code)]

mod admission;
mod binding;
mod call;
mod collection;
mod context;
mod contract;
mod dispatch;
mod effect;
mod executor;
mod fiber;
mod kernel;
mod plugin;
mod report;
mod retire;
mod state;
mod status;
mod successor;
mod swap;

pub use admission::Work;
pub use binding::{Binding, Cache, Nesting, Snapshot};
pub use call::{BoxFuture, Callable, Fault, FaultKind, Handle, Outcome, Request, Step, Value, invoke};
pub use collection::{Entry, Kind};
pub use context::{Child, Context, Filter, Registration};
pub use contract::Contract;
pub use dispatch::{Mode, Next};
pub use effect::{Disposer, Effect};
pub use executor::is_swap_thread;
pub use fiber::{Fiber, FiberState, Lease, Suspended};
pub use kernel::{Deadlines, Kernel, Notice};
pub use plugin::{Config, Failure, Manifest, Plugin, Realms, Row, Service, Stage, shared_realm};
pub use report::{Batch, Change, Report, RowReport, Verdict};
pub use status::{EffectStatus, FiberStatus, Wait};
pub use successor::Callee;
pub use swap::Circumstances;
pub use tenon_suggest::did_you_mean;
