//! The host's side of the ABI. It turns a library's entry point into a [`tenon_kernel::Plugin`], and the kernel into
//! the table of functions that plugins call. It knows nothing of files.
//!
//! `unsafe` is confined to the modules that touch ABI pointers; what the host's handles can do is safe code in `api`.

mod api;
#[allow(unsafe_code)]
mod blocking;
mod codec;
#[allow(unsafe_code)]
mod escape;
#[allow(unsafe_code)]
mod foreign;
#[allow(unsafe_code)]
pub mod guest;
#[allow(unsafe_code)]
mod hazard;
#[allow(unsafe_code)]
mod link;
mod log;
#[allow(unsafe_code)]
mod module;
#[allow(unsafe_code)]
mod object;
mod plugin;
#[allow(unsafe_code)]
mod plugin_call;
mod schemas;
#[allow(unsafe_code)]
mod table;
mod waterfall;

pub use api::{call_service_json, remote};
pub use blocking::block_on;
pub use escape::escaped_from;
pub use foreign::status_of;
pub use hazard::is_inside_call;
pub use module::{Module, Readiness, Unload, Usage};
pub use object::host_context;
pub use plugin::{Description, ForeignPlugin, kernel_manifest};
pub use schemas::find_linked_schemas_with;
pub use table::HOST;

/// Tells the compiler to keep the calling branch out of the straight line of a sync call.
#[cold]
#[inline(always)]
fn unlikely() {}
