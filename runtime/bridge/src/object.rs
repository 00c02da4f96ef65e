//! What an ABI handle points to: an `Arc<Object>`.

use crate::api::{PluginContext, Route};
use crate::foreign::Foreign;
use crate::hazard::{Hold, Target};
use crate::module::Module;
use crate::waterfall::Waterfall;
use smallvec::SmallVec;
use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{Poll, Waker};
use tenon_abi as abi;
use tenon_kernel::{Cache, Callable, Context, Entry, Fiber, Handle, Mode, Request, Snapshot, Step, Work};

pub(crate) enum Object {
    /// A service, event or registry.
    Route(Route),
    /// A plugin's own object.
    Foreign(Foreign),
    Context(PluginContext),
    Next(Waterfall),
    /// Anything else that the host or the kernel made.
    Other(Handle),
}

impl Object {
    /// # Safety
    /// `handle` must be a live ABI handle, for `'a`.
    #[inline(always)]
    pub unsafe fn borrow<'a>(handle: *const abi::Handle) -> &'a Self {
        // SAFETY: every ABI handle is `Arc::into_raw` of an object.
        unsafe { &*handle.cast() }
    }

    /// Views a handle as the `Arc` that it is, without counting a reference.
    ///
    /// # Safety
    /// `handle` must be a live ABI handle for as long as the result is used.
    #[inline(always)]
    pub unsafe fn view(handle: *const abi::Handle) -> ManuallyDrop<Handle> {
        // SAFETY: every ABI handle is `Arc::into_raw` of an object, and this `Arc` is never dropped.
        ManuallyDrop::new(unsafe { Arc::<Self>::from_raw(handle.cast()) })
    }

    /// # Safety
    /// `handle` must be a live ABI handle.
    pub unsafe fn share(handle: *const abi::Handle) -> Arc<Self> {
        // SAFETY: every ABI handle is `Arc::into_raw` of an object, and the caller's reference keeps it alive.
        unsafe {
            Arc::increment_strong_count(handle.cast::<Self>());
            Arc::from_raw(handle.cast())
        }
    }

    #[inline]
    pub fn of(handle: &Handle) -> Option<&Self> {
        (&**handle as &dyn Any).downcast_ref()
    }

    pub fn wrap(handle: &Handle) -> Arc<Self> {
        (handle.clone() as Arc<dyn Any + Send + Sync>)
            .downcast()
            .unwrap_or_else(|_| Arc::new(Self::Other(handle.clone())))
    }

    /// The ABI handle of an object that is inside an `Arc`.
    #[inline]
    pub fn as_handle(handle: &Handle) -> *const abi::Handle {
        if Self::of(handle).is_some() { Arc::as_ptr(handle).cast() } else { std::ptr::null() }
    }

    pub fn as_context(&self) -> Option<&PluginContext> {
        if let Self::Context(context) = self { Some(context) } else { None }
    }

    /// Lets a call from outside in, and returns what keeps the callee running meanwhile.
    #[inline]
    pub fn admit(&self, waker: &Waker) -> Poll<Result<Hold, tenon_kernel::Fault>> {
        match (self, self.owner()) {
            (Self::Next(next), _) => Poll::Ready(Ok(Hold::Chain(next.chain.clone()))),
            (_, Some(owner)) => owner.admit(Work::Callback, waker).map_ok(Hold::Lease),
            _ => Poll::Ready(Ok(Hold::Nothing)),
        }
    }
}

impl Callable for Object {
    #[inline]
    fn call(&self, request: &Request<'_>, waker: &Waker) -> Step {
        match self {
            Self::Foreign(foreign) => foreign.call(request, waker),
            Self::Next(next) => next.call(request, waker),
            Self::Route(route) => route.start(request, None, waker),
            Self::Context(context) => Step::Done(context.call(request)),
            Self::Other(handle) => handle.call(request, waker),
        }
    }

    #[inline]
    fn owner(&self) -> Option<&Arc<Fiber>> {
        match self {
            Self::Foreign(foreign) => foreign.owner(),
            Self::Other(handle) => handle.owner(),
            _ => None,
        }
    }
}

impl Target {
    pub fn new(snapshot: Arc<Snapshot>, route: &Route) -> Self {
        let foreign =
            |entry: &Arc<Entry>| Foreign::of(entry.target()?).filter(|_| !entry.is_once()).map(Foreign::direct);
        let provider =
            snapshot.entries().first().filter(|_| route.is_service()).and_then(|entry| Foreign::of(entry.target()?));
        let direct = provider.filter(|provider| provider.reads_selectors()).map(Foreign::direct);
        let in_turn = matches!(route.mode(), Some(Mode::Emit | Mode::FirstAnswer));
        let listeners: Option<_> = snapshot.entries().iter().filter(|_| in_turn).map(foreign).collect();
        Self { direct, listeners: listeners.unwrap_or_default(), snapshot }
    }
}

impl Cache for Object {
    fn fill(&self, snapshot: &Arc<Snapshot>) -> bool {
        matches!(self, Self::Route(route) if route.cached.fill(|| Target::new(snapshot.clone(), route)))
    }

    fn clear(&self) -> Option<Box<dyn Send>> {
        let Self::Route(route) = self else { return None };
        Some(Box::new(route.cached.take()?))
    }
}

/// Lends bytes and handles to the other side while `borrower` runs.
#[inline]
pub(crate) fn lend<T>(bytes: &[u8], handles: &[Handle], borrower: impl FnOnce(&abi::Value) -> T) -> T {
    if handles.is_empty() {
        return borrower(&abi::Value::new(bytes));
    }
    let objects: SmallVec<[Arc<Object>; 4]> = handles.iter().map(Object::wrap).collect();
    let pointers: SmallVec<[*const abi::Handle; 4]> = objects.iter().map(|object| Arc::as_ptr(object).cast()).collect();
    borrower(&abi::Value { bytes: abi::Bytes::new(bytes), handles: pointers.as_ptr(), handle_count: pointers.len() })
}

/// The bytes of a value from the other side, and references to its handles.
///
/// # Safety
/// `value` must be null or valid for `'a`.
#[inline]
pub(crate) unsafe fn receive<'a>(value: *const abi::Value) -> (&'a [u8], Vec<Handle>) {
    // SAFETY: the caller vouches for the value, and so for each handle in it.
    unsafe {
        let (bytes, handles) = abi::Value::parts(value);
        (
            bytes,
            if handles.is_empty() {
                Vec::new()
            } else {
                handles.iter().map(|handle| Object::share(*handle) as Handle).collect()
            },
        )
    }
}

/// An owned ABI handle to `context`, for code that is linked into the host.
pub fn host_context(context: &Context) -> *const abi::Handle {
    Arc::into_raw(Arc::new(Object::Context(PluginContext::new(context.clone(), &Module::linked())))).cast()
}
