//! The host's table in a process that has one library and no kernel. What needs the kernel goes to an [`Upstream`].

use crate::foreign::{self, Foreign};
use crate::log::Logger;
use crate::module::{Image, Module};
use crate::object::{self, Object};
use std::any::Any;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::task::{self, Poll, Waker};
use tenon_abi::{self as abi, Status};
use tenon_kernel::{BoxFuture, Callable, Fault, FaultKind, Handle, Outcome, Request, Step, Work};

/// The real host. Without a waker, a method blocks until it is done.
pub trait Upstream: Send + Sync {
    /// Starts a call by name. `next` is the default of a waterfall.
    fn call(&self, target: &Handle, request: &Request<'_>, next: Option<Handle>, waker: Option<&Waker>) -> Step;
    /// Runs `job` as work of `context`'s fiber, and says whether it did. It must not keep the job past its return.
    fn enter(&self, context: &Handle, work: Work, waker: Option<&Waker>, job: Job) -> Poll<bool>;
    /// Whether records of this level are wanted.
    fn log_enabled(&self, level: u32) -> bool;
    /// Logs one record.
    fn log(&self, level: u32, module: &str, message: &str);
}

/// One step of a task or timer.
pub struct Job {
    step: unsafe extern "C" fn(*mut c_void),
    data: *mut c_void,
}

impl Job {
    /// Runs it.
    pub fn run(self) {
        // SAFETY: the plugin asked for exactly this call, on this thread, and is waiting in `enter`.
        unsafe { (self.step)(self.data) }
    }
}

static UPSTREAM: OnceLock<Box<dyn Upstream>> = OnceLock::new();

fn upstream() -> &'static dyn Upstream {
    &**UPSTREAM.get().expect("set before the library gets the table")
}

/// Calls a library's entry point, and returns its plugin object. A process can do this once.
///
/// # Safety
/// `entry` must follow the ABI, its library must stay mapped for good, and `upstream` must keep no [`Job`].
pub unsafe fn enter(entry: abi::Entry, upstream: Box<dyn Upstream>) -> Result<Handle, String> {
    UPSTREAM.set(upstream).map_err(|_| "this process already has a library")?;
    let table = Box::leak(Box::new(abi::Host { call, export, enter: enter_fiber, log_enabled, log, ..crate::HOST }));
    let image = Box::leak(Box::new(Image { logger: Logger::named(""), code: Module::linked().code() }));
    let mut library =
        abi::Library { size: size_of::<abi::Library>(), plugin: std::ptr::null(), stop: None, release: None };
    // SAFETY: the caller vouches for `entry`, and so for the object that it gives, which is never dropped.
    unsafe {
        let status = entry(table, std::ptr::from_ref(image).cast(), &raw mut library);
        let plugin = library.plugin.as_ref().filter(|_| status == Status::OK);
        let plugin = plugin.ok_or_else(|| format!("its entry point returned status {} and no plugin", status.0))?;
        let object = Foreign::new(abi::Object { drop: None, ..*plugin }, Module::linked(), None, None);
        Ok(Arc::new(Exported { object, context: None, running: false }))
    }
}

/// An object of the library's.
struct Exported {
    object: Foreign,
    context: Option<Handle>,
    running: bool,
}

impl Exported {
    fn of(handle: &Handle) -> Option<&Self> {
        (&**crate::remote::unwrapped(handle) as &dyn Any).downcast_ref()
    }
}

impl Callable for Exported {
    fn call(&self, request: &Request<'_>, waker: &Waker) -> Step {
        self.object.call(request, waker)
    }
}

/// For an object that the library exported: the context that owns it, and whether it counts as a running call.
pub fn origin(handle: &Handle) -> Option<(&Handle, bool)> {
    let exported = Exported::of(handle)?;
    Some((exported.context.as_ref()?, exported.running))
}

/// Starts the real host's call on one of the library's objects. `next` is the rest of a waterfall.
pub fn start(target: &Handle, request: &Request<'_>, next: Option<Handle>, waker: &Waker) -> Step {
    let Some(Exported { object, .. }) = Exported::of(target) else {
        return Step::Done(Err(Fault::new(FaultKind::Invalid, "that is no object of this library's")));
    };
    let caller = request.caller.map(|caller| Object::wrap(caller) as Handle);
    object.call_before(next.as_ref().map(Object::wrap), &Request { caller: caller.as_ref(), ..*request }, waker)
}

unsafe extern "C" fn call(
    target: *const abi::Handle,
    call: *mut abi::Call,
    reply: *mut abi::Reply,
    waker: *const abi::Waker,
    context: *const abi::Handle,
) -> Status {
    // SAFETY: the plugin vouches for the arguments, and its wakers' code stays mapped.
    unsafe {
        let abi::Call { method, args, next, .. } = *call;
        if (*method).selector != 0 {
            return Status::BY_NAME;
        }
        let (method, (bytes, handles)) = (String::from_utf8_lossy((*method).name.as_slice()), object::receive(args));
        let [caller, next] = [context, next].map(|handle| (!handle.is_null()).then(|| Object::share(handle) as Handle));
        let request = Request { method: &method, bytes, handles: &handles, caller: caller.as_ref(), next: None };
        let waker = (!waker.is_null()).then(|| abi::waker::view(waker));
        let start = || upstream().call(&Object::view(target), &request, next, waker.as_deref());
        // The host may call back, into code that needs this thread's runtime.
        let step = if waker.is_some() { start() } else { crate::blocking::hand_off(start) };
        match step {
            Step::Done(outcome) => foreign::deliver(reply, &outcome),
            Step::Held => Status::HELD,
            Step::Running(rest) => {
                let header = abi::Future { poll: Running::poll, drop: Running::drop };
                (*call).future = Box::into_raw(Box::new(Running { header, rest })).cast();
                Status::PENDING
            }
        }
    }
}

#[repr(C)]
struct Running {
    header: abi::Future,
    rest: BoxFuture<'static, Outcome>,
}

impl Running {
    unsafe extern "C" fn poll(future: *mut abi::Future, reply: *mut abi::Reply, waker: *const abi::Waker) -> Status {
        // SAFETY: only this type carries this function, one thread polls it at a time, and the plugin vouches for the rest.
        unsafe {
            let waker = abi::waker::view(waker);
            match (*future.cast::<Self>()).rest.as_mut().poll(&mut task::Context::from_waker(&waker)) {
                Poll::Pending => Status::PENDING,
                Poll::Ready(outcome) => foreign::deliver(reply, &outcome),
            }
        }
    }

    unsafe extern "C" fn drop(future: *mut abi::Future) {
        // SAFETY: `call` boxed it, and its owner drops it once.
        drop(unsafe { Box::from_raw(future.cast::<Self>()) });
    }
}

unsafe extern "C" fn export(context: *const abi::Handle, raw: *const abi::Object) -> *const abi::Handle {
    // SAFETY: the plugin vouches for both, and its library stays mapped.
    let exported = unsafe {
        Exported {
            object: Foreign::new(*raw, Module::linked(), None, None),
            context: Some(Object::share(context)),
            running: (*raw).flags & abi::Object::RUNNING != 0,
        }
    };
    Arc::into_raw(Arc::new(Object::Other(Arc::new(exported)))).cast()
}

unsafe extern "C" fn enter_fiber(
    context: *const abi::Handle,
    work: abi::Work,
    waker: *const abi::Waker,
    step: unsafe extern "C" fn(*mut c_void),
    data: *mut c_void,
) -> Status {
    // SAFETY: the plugin vouches for its context and its waker.
    let (context, waker) = unsafe { (Object::view(context), (!waker.is_null()).then(|| abi::waker::view(waker))) };
    let work = if work == abi::Work::TIMER { Work::Timer } else { Work::Task };
    match upstream().enter(&context, work, waker.as_deref(), Job { step, data }) {
        Poll::Pending => Status::HELD,
        Poll::Ready(true) => Status::OK,
        Poll::Ready(false) => Status::DISPOSED,
    }
}

unsafe extern "C" fn log_enabled(_: *const abi::Module, level: u32, _: abi::Bytes) -> bool {
    upstream().log_enabled(level)
}

unsafe extern "C" fn log(_: *const abi::Module, level: u32, target: abi::Bytes, message: abi::Bytes) {
    // SAFETY: the plugin vouches for both texts.
    let [target, message] = [target, message].map(|text| String::from_utf8_lossy(unsafe { text.as_slice() }));
    upstream().log(level, &target, &message);
}
