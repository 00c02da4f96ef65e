//! Calls that this plugin answers. No panic gets past an entry, a poll or a drop.

use super::codec::{self, Encoded};
use super::handle::Handle;
use super::plain::{Number, PlainArg};
use super::runtime;
use crate::error::{self, error, guard};
use crate::{Caller, Context, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::TypeId;
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::Poll;
use tenon_abi::{self as abi, Status};

/// Something that can be called from other plugins.
pub trait Handler: Send + Sync + 'static {
    /// The object's ABI flags.
    const FLAGS: u64 = 0;
    /// Answers one call.
    fn handle<'a>(&'a self, call: Incoming<'a>) -> Answer;
    /// Where a call arrives. Whatever can panic must be inside [`Incoming::guarded`].
    #[inline(always)]
    fn enter<'a>(&'a self, call: Incoming<'a>) -> Answer {
        call.guarded(|call| self.handle(call))
    }
}

/// Whose object it is, and what to call it in an error.
pub(crate) struct Origin {
    pub context: Option<Context>,
    pub plugin: &'static str,
    /// Such as "a listener of".
    pub role: &'static str,
    pub name: &'static str,
}

struct Doing<'a>(&'a Origin, &'a str);

impl fmt::Display for Doing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.role, self.0.name, self.1) {
            ("", "", method) => write!(f, "`{method}`"),
            ("", service, method) => write!(f, "`{service}.{method}`"),
            (role, "", _) => f.write_str(role),
            (role, name, _) => write!(f, "{role} `{name}`"),
        }
    }
}

pub(crate) struct Exported<H> {
    pub origin: Origin,
    pub handler: H,
}

impl<H: Handler> Exported<H> {
    /// The ABI's object for `this`, which the host does not free.
    pub const fn object(this: *const Self) -> abi::Object {
        abi::Object {
            size: size_of::<abi::Object>(),
            flags: H::FLAGS,
            data: this.cast_mut().cast(),
            call: Self::call,
            drop: None,
        }
    }

    unsafe extern "C" fn call(
        data: *mut c_void,
        call: *mut abi::Call,
        reply: *mut abi::Reply,
        waker: *const abi::Waker,
        caller: *const abi::Handle,
    ) -> Status {
        // SAFETY: the host passes back the object's own data, and keeps it until its calls and futures have ended.
        let Self { origin, handler } = unsafe { &*data.cast::<Self>() };
        handler.enter(Incoming { origin, call, reply, waker, caller }).0
    }

    unsafe extern "C" fn drop(data: *mut c_void) {
        // SAFETY: `export` boxed it, and the host drops it once, after its last use.
        let Self { origin, handler } = *unsafe { Box::from_raw(data.cast::<Self>()) };
        if std::mem::needs_drop::<H>() {
            drop_guarded(&origin, handler);
        }
    }
}

fn drop_guarded<T>(origin: &Origin, value: T) {
    if let Err(error) = guard(origin.plugin, "a destructor", || runtime::enter_if_started(|| drop(value))) {
        tracing::error!("{error}");
    }
}

impl Context {
    /// Makes `handler` callable by others. It belongs to this context's fiber.
    pub(crate) fn export<H: Handler>(&self, role: &'static str, name: &'static str, handler: H) -> Result<Handle> {
        let origin = Origin { context: Some(self.clone()), plugin: self.plugin_name(), role, name };
        let data = Box::into_raw(Box::new(Exported { origin, handler }));
        let object = abi::Object { drop: Some(Exported::<H>::drop), ..Exported::object(data) };
        // SAFETY: the handle is a context, the host takes over `data`, and it returns null or an owned handle.
        let handle = unsafe { Handle::adopt((self.handle().host().export)(self.handle().as_ptr(), &raw const object)) };
        handle.ok_or_else(|| {
            error(ErrorKind::Disposed, format_args!("plugin `{}` has been disposed", self.plugin_name()))
        })
    }
}

/// Proof that a call was answered.
pub struct Answer(Status);

/// A call that has to be answered. It cannot leave [`Handler::handle`]; what lives for `'a` may go into its future.
pub struct Incoming<'a> {
    origin: &'a Origin,
    call: *mut abi::Call,
    reply: *mut abi::Reply,
    waker: *const abi::Waker,
    caller: *const abi::Handle,
}

impl<'a> Incoming<'a> {
    /// Answers with `answer`, or with its panic. Each use becomes a function of its own whose arguments fit in
    /// registers, so a small method does not pay for the stack frame of a large one.
    #[inline(always)]
    pub fn guarded<F: FnOnce(Self) -> Answer>(self, answer: F) -> Answer {
        #[inline(never)]
        extern "C" fn apart<'a, F: FnOnce(Incoming<'a>) -> Answer>(
            origin: &'a Origin,
            call: *mut abi::Call,
            reply: *mut abi::Reply,
            waker: *const abi::Waker,
            caller: *const abi::Handle,
            answer: F,
        ) -> Status {
            let incoming = move || Incoming { origin, call, reply, waker, caller };
            match catch_unwind(AssertUnwindSafe(move || answer(incoming()))) {
                Ok(answer) => answer.0,
                Err(payload) => incoming().panicked(payload).0,
            }
        }
        Answer(apart(self.origin, self.call, self.reply, self.waker, self.caller, answer))
    }

    #[inline(always)]
    fn raw_method(&self) -> &abi::Method {
        // SAFETY: the call and its method are valid while it is being answered.
        unsafe { &*(*self.call).method }
    }

    /// The method's selector, or 0 for a call by name.
    #[inline(always)]
    pub fn selector(&self) -> u64 {
        self.raw_method().selector
    }

    /// The method's name.
    #[inline(always)]
    pub fn method(&self) -> &[u8] {
        // SAFETY: as in `raw_method`.
        unsafe { self.raw_method().name.as_slice() }
    }

    /// # Safety
    /// The selector must say that plain argument `index` is a `T`, and the result must not outlive `'a`.
    #[inline(always)]
    pub unsafe fn plain<T: PlainArg>(&self, index: usize) -> T {
        // SAFETY: the caller has matched the selector, which is a hash of these layouts.
        unsafe { T::read(*(*self.call).plain.add(index)) }
    }

    /// Decodes the arguments.
    #[inline(always)]
    pub fn args<T: DeserializeOwned>(&self) -> Result<T> {
        // SAFETY: the arguments are valid while the call is being answered.
        unsafe { codec::decode(self.origin.context.as_ref(), (*self.call).args) }
            .map_err(|cause| self.bad_arguments(&cause))
    }

    /// Decodes arguments by name, of which there may be none.
    #[inline]
    pub fn named_args<T: DeserializeOwned>(&self) -> Result<T> {
        const EMPTY_MAP: &[u8] = &[0x80];
        // SAFETY: the arguments are valid while the call is being answered.
        match unsafe { abi::Value::parts((*self.call).args) } {
            ([], _) => codec::read(EMPTY_MAP).map_err(|cause| self.bad_arguments(&cause)),
            _ => self.args(),
        }
    }

    #[cold]
    fn bad_arguments(&self, cause: &dyn fmt::Display) -> anyhow::Error {
        let method = String::from_utf8_lossy(self.method());
        error(ErrorKind::Invalid, format_args!("bad arguments for {}: {cause}", Doing(self.origin, &method)))
    }

    /// Who is calling.
    pub fn caller(&self) -> Caller {
        // SAFETY: the host lends the caller's context, or null.
        Caller { callee: self.origin.context.clone(), caller: unsafe { Handle::retain(self.caller) } }
    }

    pub(crate) fn context(&self) -> Option<&'a Context> {
        self.origin.context.as_ref()
    }

    #[inline]
    pub(crate) fn next(&self) -> Option<Handle> {
        // SAFETY: the host lends the rest of the chain, or null.
        unsafe { Handle::retain((*self.call).next) }
    }

    /// Answers with a value.
    #[inline]
    pub fn answer<T: Serialize + 'static>(self, result: Result<T>) -> Answer {
        // SAFETY: `self` is consumed, so nothing has been accepted yet.
        Answer(unsafe { AsValue::send(self.origin, self.reply, result) })
    }

    /// Answers a call with a selector with a number.
    #[inline(always)]
    pub fn answer_number<T: Number>(self, result: Result<T>) -> Answer {
        // SAFETY: `self` is consumed, so nothing has been accepted yet.
        Answer(unsafe { AsNumber::send(self.origin, self.reply, result) })
    }

    /// Answers with an error.
    #[cold]
    pub fn fail(self, error: anyhow::Error) -> Answer {
        // SAFETY: `self` is consumed, so nothing has been accepted yet.
        Answer(unsafe { send_error(self.reply, error) })
    }

    #[cold]
    #[inline(never)]
    fn panicked(self, payload: Box<dyn std::any::Any + Send>) -> Answer {
        let error =
            error::panicked(self.origin.plugin, &Doing(self.origin, &String::from_utf8_lossy(self.method())), payload);
        self.fail(error)
    }

    /// Asks to be called again by name.
    pub fn by_name(self) -> Answer {
        Answer(Status::BY_NAME)
    }

    /// Answers that there is no such method.
    #[cold]
    pub fn unknown(self) -> Answer {
        let message = format!("there is no method {}", Doing(self.origin, &String::from_utf8_lossy(self.method())));
        // SAFETY: `self` is consumed, so nothing has been accepted yet.
        Answer(unsafe { abi::Reply::fail(self.reply, Status::UNKNOWN_METHOD, &message) })
    }

    /// Answers with the value of the future that `make` gives. It is polled in the library's tokio runtime.
    #[inline(always)]
    pub fn later<T: Serialize + 'static, F: Future<Output = Result<T>> + Send + 'a>(
        self,
        method: &'static str,
        make: impl FnOnce() -> F,
    ) -> Answer {
        self.start::<AsValue, _, _>(method, make)
    }

    /// The same for a call with a selector and a number.
    #[inline]
    pub fn later_number<T: Number, F: Future<Output = Result<T>> + Send + 'a>(
        self,
        method: &'static str,
        make: impl FnOnce() -> F,
    ) -> Answer {
        self.start::<AsNumber, _, _>(method, make)
    }

    #[cold]
    fn block_on<S: Sender<T>, T>(self, future: impl Future<Output = Result<T>>) -> Answer {
        // SAFETY: `self` is consumed, so nothing has been accepted yet.
        Answer(runtime::enter(|| unsafe { S::send(self.origin, self.reply, crate::block_on(future)) }))
    }

    #[inline(always)]
    fn start<S: Sender<T>, T, F: Future<Output = Result<T>> + Send + 'a>(
        self,
        method: &'static str,
        make: impl FnOnce() -> F,
    ) -> Answer {
        if self.waker.is_null() {
            return self.block_on::<S, T>(make());
        }
        let header = abi::Future { poll: Pending::<S, F>::poll::<T>, drop: Pending::<S, F>::drop };
        // Allocated first, so that the future is built in place.
        let pending = Box::<Pending<S, F>>::new_uninit();
        let pending = Box::into_raw(Box::write(
            pending,
            Pending { header, origin: self.origin, method, future: Some(make()), sender: PhantomData },
        ));
        // SAFETY: it was just boxed; the host owns it only if it is pending, and otherwise its future is already gone.
        unsafe {
            let status = Pending::<S, F>::poll::<T>(pending.cast(), self.reply, self.waker);
            if status == Status::PENDING {
                (*self.call).future = pending.cast();
            } else {
                Pending::<S, F>::drop(pending.cast());
            }
            Answer(status)
        }
    }
}

/// One of the two ways to send a result. `reply` must be of a running call or poll that has accepted nothing yet.
trait Sender<T> {
    unsafe fn send(origin: &Origin, reply: *mut abi::Reply, result: Result<T>) -> Status;
}

struct AsValue;
struct AsNumber;

impl<T: Serialize + 'static> Sender<T> for AsValue {
    #[inline(always)]
    unsafe fn send(origin: &Origin, reply: *mut abi::Reply, result: Result<T>) -> Status {
        if TypeId::of::<T>() == TypeId::of::<()>() && result.is_ok() {
            return Status::OK;
        }
        let mut encoded = Encoded::default();
        // The result is dropped before anything is accepted, in case that panics.
        let written = result.and_then(|value| encoded.write_owned(origin.context.as_ref(), &value));
        // SAFETY: the caller vouches for `reply`, and `encoded` outlives `accept`.
        unsafe {
            match written {
                Err(error) => return send_error(reply, error),
                Ok(()) if encoded.bytes().is_empty() => {}
                Ok(()) => ((*reply).accept)(reply, Status::OK, &encoded.lend()),
            }
        }
        Status::OK
    }
}

impl<T: Number> Sender<T> for AsNumber {
    #[inline(always)]
    unsafe fn send(_: &Origin, reply: *mut abi::Reply, result: Result<T>) -> Status {
        // SAFETY: the caller vouches for `reply`.
        unsafe {
            match result {
                Ok(number) => (*reply).number = number.to_bits(),
                Err(error) => return send_error(reply, error),
            }
        }
        Status::OK
    }
}

#[cold]
unsafe fn send_error(reply: *mut abi::Reply, error: anyhow::Error) -> Status {
    let (status, message) = (error::status_of(&error), format!("{error:#}"));
    drop(error);
    // SAFETY: the caller vouches for `reply`.
    unsafe { abi::Reply::fail(reply, status, &message) }
}

#[repr(C)]
struct Pending<'a, S, F> {
    header: abi::Future,
    origin: &'a Origin,
    method: &'static str,
    future: Option<F>,
    sender: PhantomData<S>,
}

impl<S, F> Pending<'_, S, F> {
    #[inline(always)]
    unsafe extern "C" fn poll<T>(this: *mut abi::Future, reply: *mut abi::Reply, waker: *const abi::Waker) -> Status
    where
        S: Sender<T>,
        F: Future<Output = Result<T>>,
    {
        // SAFETY: only this type carries this function, one thread polls it at a time, and it never leaves its box.
        // The waker is the host's, whose code is always there.
        unsafe {
            let Self { origin, method, future, .. } = &mut *this.cast::<Self>();
            let (mut future, waker) = (Pin::new_unchecked(future), abi::waker::view(waker));
            let step = || {
                let Some(running) = future.as_mut().as_pin_mut() else { return Status::INVALID };
                let Poll::Ready(result) = running.poll(&mut std::task::Context::from_waker(&waker)) else {
                    return Status::PENDING;
                };
                future.set(None);
                S::send(origin, reply, result)
            };
            guard(origin.plugin, Doing(origin, method), || runtime::enter(step))
                .unwrap_or_else(|error| send_error(reply, error))
        }
    }

    #[inline(always)]
    unsafe extern "C" fn drop(this: *mut abi::Future) {
        // SAFETY: `start` boxed it, and its owner drops it once. The future is dropped in place, inside the box.
        let this = unsafe { Box::from_raw(this.cast::<Self>()) };
        if this.future.is_some() {
            drop_guarded(this.origin, this);
        }
    }
}
