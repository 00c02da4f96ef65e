//! A library's entry point and its last steps, and the same for a host that links plugins in.

use super::handle::{Handle, set_host};
use super::incoming::{Exported, Origin};
use super::{runtime, schemas};
use crate::unload::{self, Release};
use crate::{Context, Plugin};
use std::panic::catch_unwind;
use std::sync::OnceLock;
use tenon_abi::{self as abi, Status};

/// The library as the host knows it, for logging.
#[derive(Clone, Copy)]
pub struct Module {
    host: &'static abi::Host,
    module: *const abi::Module,
}

// SAFETY: the ABI lets the module pointer be used from any thread.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    pub fn log_enabled(self, level: u32, target: &str) -> bool {
        // SAFETY: the module is valid while this code is mapped, and the text outlives the call.
        unsafe { (self.host.log_enabled)(self.module, level, abi::Bytes::new(target.as_bytes())) }
    }

    pub fn log(self, level: u32, target: &str, message: &str) {
        // SAFETY: the module is valid while this code is mapped, and the texts outlive the call.
        unsafe {
            (self.host.log)(self.module, level, abi::Bytes::new(target.as_bytes()), abi::Bytes::new(message.as_bytes()))
        }
    }
}

struct PluginObject(abi::Object);

// SAFETY: it points to a static `Exported<Plugin>`, which is `Send` and `Sync`.
unsafe impl Send for PluginObject {}
// SAFETY: as above.
unsafe impl Sync for PluginObject {}

/// What a plugin's object points to. It is a static, so that a library leaves no heap behind.
pub struct Anchor(Exported<Plugin>);

impl Anchor {
    /// The anchor of `plugin`, whose name is `name`.
    pub const fn new(plugin: Plugin, name: &'static str) -> Self {
        Self(Exported { origin: Origin { context: None, plugin: name, role: "", name: "" }, handler: plugin })
    }

    pub(crate) fn object(&'static self) -> abi::Object {
        Exported::object(&raw const self.0)
    }
}

/// The body of a library's entry point. `workers` is the size of its tokio runtime.
///
/// # Safety
/// The arguments must be the host's, as the ABI describes them.
pub unsafe fn enter(
    host: *const abi::Host,
    module: *const abi::Module,
    library: *mut abi::Library,
    plugin: Plugin,
    crate_name: &'static str,
    workers: usize,
) -> Status {
    static OBJECT: OnceLock<PluginObject> = OnceLock::new();
    // SAFETY: the caller vouches for the pointers; nothing is read past a size that has not been checked.
    unsafe {
        if (*host).size < std::mem::offset_of!(abi::Host, block) || (*library).size < size_of::<abi::Library>() {
            return Status::INVALID;
        }
        let host = whole_table(host);
        if !set_host(host) {
            return Status::INVALID;
        }
        unload::attach(host, module);
        runtime::set_workers(workers);
        crate::log::forward_to(Module { host, module }, crate_name);
        (*library).plugin = &raw const OBJECT.get_or_init(|| PluginObject(plugin.object())).0;
        (*library).stop = Some(stop);
        (*library).release = Some(release);
    }
    Status::OK
}

/// The host's table, with none for each function that it is too old to have.
///
/// # Safety
/// `host` must be the host's table, and have all the functions that are not optional.
unsafe fn whole_table(host: *const abi::Host) -> &'static abi::Host {
    static COPY: OnceLock<abi::Host> = OnceLock::new();
    // SAFETY: the table lasts as long as the process, no more than its size is read, and zeros are `None`.
    unsafe {
        if (*host).size >= size_of::<abi::Host>() {
            return &*host;
        }
        let mut copy = std::mem::MaybeUninit::<abi::Host>::zeroed();
        copy.as_mut_ptr().cast::<u8>().copy_from(host.cast(), (*host).size);
        COPY.get_or_init(|| copy.assume_init())
    }
}

unsafe extern "C" fn stop() {
    let _ = catch_unwind(runtime::stop);
}

unsafe extern "C" fn release(reason: *mut abi::Bytes) -> Status {
    let let_go = || {
        let verdict = unload::release();
        if matches!(verdict, Release::Done | Release::Idle(_)) {
            schemas::forget();
            // SAFETY: the library's threads have ended, and the host calls nothing else any more.
            unsafe { runtime::release() };
        }
        verdict
    };
    let (status, text) = match catch_unwind(let_go) {
        Ok(Release::Done) => (Status::OK, ""),
        Ok(Release::NotYet(text)) => (Status::PENDING, text),
        Ok(Release::Idle(text) | Release::Never(text)) => (Status::FAILED, text),
        Err(_) => (Status::FAILED, "it panicked while it was being unloaded"),
    };
    // SAFETY: the host lends `reason`, and the text is static.
    unsafe { *reason = abi::Bytes::new(text.as_bytes()) };
    status
}

/// Connects the plugins that are linked into a host to it, and gives the host's own context. There is none inside a
/// plugin's library, whose SDK already has a host.
///
/// # Safety
/// `context` must give an owned context handle of `host`'s.
pub unsafe fn link(host: &'static abi::Host, context: impl FnOnce() -> *const abi::Handle) -> Option<Context> {
    set_host(host).then(schemas::give_names_only)?;
    // SAFETY: the table is `host`, and the caller vouches for the handle.
    Some(Context::new(unsafe { Handle::adopt(context()) }?, ""))
}
