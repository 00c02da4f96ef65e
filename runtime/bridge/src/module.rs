//! A library's life in the host: entered, used, stopped, released.

use crate::escape::call_plugin;
use crate::foreign::Foreign;
use crate::log::Logger;
use crate::object::Object;
use crate::plugin::ForeignPlugin;
use std::cell::RefCell;
use std::sync::{Arc, Weak};
use tenon_abi::manifest::Manifest;
use tenon_abi::{self as abi, Status};
use tenon_kernel::Failure;

/// Keeps a library mapped without keeping it in use. A waker holds one, and so does a thread that is exiting.
pub(crate) struct Code;

/// What a library's `Module` pointer points to. It outlives the mapping.
pub(crate) struct Image {
    pub logger: Logger,
    pub code: Weak<Code>,
}

/// A library, or the host's own binary, while anything refers to its objects.
pub struct Module {
    code: Arc<Code>,
    unload: Option<(Unload, Box<OnUnused>)>,
}

type OnUnused = dyn FnOnce(Unload) + Send + Sync;

/// Tells whether a module is still in use, without keeping it so.
#[derive(Clone)]
pub struct Usage(Weak<Module>);

impl Usage {
    /// Whether a plugin, object or running call still refers to the module.
    pub fn is_in_use(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl Module {
    /// The module of everything that is linked into the host.
    pub fn linked() -> Arc<Self> {
        static LINKED: std::sync::LazyLock<Arc<Module>> =
            std::sync::LazyLock::new(|| Arc::new(Module { code: Arc::new(Code), unload: None }));
        LINKED.clone()
    }

    /// Calls a library's entry point, and returns its module and its plugin object. Once nothing refers to the module,
    /// also if this fails, `on_unused` gets what it needs to unload the library; it may be called on any thread.
    ///
    /// # Safety
    /// `entry` must follow the ABI, and its library must stay mapped until [`Unload::poll`] has agreed.
    pub unsafe fn enter(
        entry: abi::Entry,
        name: &str,
        on_unused: impl FnOnce(Unload) + Send + Sync + 'static,
    ) -> Result<(Arc<Self>, *const abi::Object), String> {
        let code = Arc::new(Code);
        let image = Arc::new(Image { logger: Logger::named(name), code: Arc::downgrade(&code) });
        let mut library =
            abi::Library { size: size_of::<abi::Library>(), plugin: std::ptr::null(), stop: None, release: None };
        // SAFETY: the caller vouches for `entry`; `Unload` keeps the image for as long as the library is mapped.
        let status =
            unsafe { call_plugin!(entry, &raw const crate::HOST, Arc::as_ptr(&image).cast(), &raw mut library) };
        let unload = Unload { image: Some(image), is_done: false, stop: library.stop, release: library.release };
        let module = Arc::new(Self { code, unload: Some((unload, Box::new(on_unused))) });
        if status != Status::OK || library.plugin.is_null() {
            return Err(format!("its entry point returned status {} and no plugin", status.0));
        }
        Ok((module, library.plugin))
    }

    /// The plugin that `object` is, with `build` as the name of this build.
    ///
    /// # Safety
    /// `object` must be a plugin object that follows the ABI, and whose code and data are in this module.
    pub unsafe fn plugin(
        self: &Arc<Self>,
        object: *const abi::Object,
        manifest: &Manifest,
        build: &str,
    ) -> Result<ForeignPlugin, Failure> {
        // SAFETY: the caller vouches for the object, which lives as long as its library and so is never dropped.
        let foreign = unsafe { Foreign::new(abi::Object { drop: None, ..*object }, self.clone(), None, None) };
        ForeignPlugin::describe(Arc::new(Object::Foreign(foreign)), self.clone(), manifest, build)
    }

    /// A way to ask later whether it is still in use.
    pub fn usage(self: &Arc<Self>) -> Usage {
        Usage(Arc::downgrade(self))
    }

    pub(crate) fn code(&self) -> Weak<Code> {
        Arc::downgrade(&self.code)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if let Some((unload, on_unused)) = self.unload.take() {
            // Let go first, so that the loader's first question already finds the code unused.
            self.code = Arc::new(Code);
            on_unused(unload);
        }
    }
}

/// Whether a library can be unmapped.
pub enum Readiness {
    /// Nothing of the host's points into it. It has no `release`, so it has not said what else may.
    Now,
    /// It has also let go of its own threads and handlers.
    Released,
    /// Not yet, for this reason.
    NotYet(String),
    /// Never, for this reason.
    Never(String),
}

/// The last steps of a library that is no longer used.
pub struct Unload {
    image: Option<Arc<Image>>,
    is_done: bool,
    stop: Option<unsafe extern "C" fn()>,
    release: Option<unsafe extern "C" fn(*mut abi::Bytes) -> Status>,
}

impl Unload {
    /// Asks the library to stop and then to let go. This runs its code. Once it has agreed, either unmap it and then
    /// drop this, or forget this.
    pub fn poll(&mut self) -> Readiness {
        let image = self.image.as_ref().expect("it is taken only when this is dropped");
        if let Some(stop) = self.stop.take() {
            // SAFETY: the library is mapped until this says `Now`, and nothing refers to its objects.
            unsafe { call_plugin!(stop) };
        }
        if image.code.strong_count() > 0 {
            return Readiness::NotYet("it is still waiting for a call that it made".into());
        }
        let mut reason = abi::Bytes::new(&[]);
        // SAFETY: as above; the reason is static text of the library's, copied at once.
        let (status, reason) = unsafe {
            let status = self.release.map_or(Status::OK, |release| call_plugin!(release, &raw mut reason));
            (status, String::from_utf8_lossy(reason.as_slice()).into_owned())
        };
        match status {
            Status::OK => {
                self.is_done = true;
                if self.release.is_some() { Readiness::Released } else { Readiness::Now }
            }
            Status::PENDING => Readiness::NotYet(reason),
            _ => Readiness::Never(reason),
        }
    }
}

impl Drop for Unload {
    fn drop(&mut self) {
        // A library that stays mapped may go on logging.
        if !self.is_done {
            std::mem::forget(self.image.take());
        }
    }
}

#[derive(Default)]
struct ExitHooks(RefCell<Vec<(Weak<Code>, unsafe extern "C" fn())>>);

thread_local! {
    static EXIT_HOOKS: ExitHooks = ExitHooks::default();
}

impl Drop for ExitHooks {
    fn drop(&mut self) {
        for (code, clean_up) in self.0.take().into_iter().rev() {
            if let Some(_mapped) = code.upgrade() {
                // SAFETY: the library asked for this call, and `_mapped` keeps it from being released meanwhile.
                unsafe { call_plugin!(clean_up) };
            }
        }
    }
}

impl Image {
    pub fn at_thread_exit(&self, clean_up: unsafe extern "C" fn()) {
        // A thread that is already running its hooks leaks what is registered now.
        let _ = EXIT_HOOKS.try_with(|hooks| {
            let mut hooks = hooks.0.borrow_mut();
            hooks.retain(|(code, _)| code.strong_count() > 0);
            hooks.push((self.code.clone(), clean_up));
        });
    }
}
