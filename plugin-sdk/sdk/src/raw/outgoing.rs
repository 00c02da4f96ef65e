//! Calls that this plugin makes.

use super::codec::{self, Encoded};
use super::handle::Handle;
use super::plain::{Lent, Number};
use crate::error::{self, guard};
use crate::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::{Poll, Waker};
use tenon_abi::{self as abi, Status};

/// A method's name and selector.
pub struct Method(abi::Method);

// SAFETY: its one pointer is to a `&'static str`.
unsafe impl Send for Method {}
// SAFETY: as above.
unsafe impl Sync for Method {}

impl Method {
    /// The nameless method of a callback, listener or event.
    pub const CALL: Self = Self::named("");

    /// A method that is called by name.
    pub const fn named(name: &'static str) -> Self {
        Self::selected(name, 0)
    }

    /// A method that is called with plain arguments.
    pub const fn selected(name: &'static str, selector: u64) -> Self {
        Self(abi::Method { name: abi::Bytes::new(name.as_bytes()), selector })
    }
}

/// What a call carries.
#[derive(Clone, Copy)]
pub struct Sent<'a> {
    /// Its selector must be 0, or the one of `plain`'s types and of the result's.
    method: &'a Method,
    plain: &'a [Lent<'a>],
    args: Option<&'a Encoded>,
    next: Option<&'a Handle>,
}

impl<'a> Sent<'a> {
    /// # Safety
    /// The selector must have been computed from the layouts of exactly these plain arguments.
    #[inline(always)]
    pub unsafe fn selected(method: &'a Method, plain: &'a [Lent<'a>], args: Option<&'a Encoded>) -> Self {
        Self { method, plain, args, next: None }
    }

    #[inline(always)]
    pub(crate) fn named(method: &'a Method, args: &'a Encoded, next: Option<&'a Handle>) -> Self {
        assert!(method.0.selector == 0);
        Self { method, plain: &[], args: Some(args), next }
    }
}

/// A reply that decodes what it is given.
#[repr(C)]
struct Receiver<'a, T> {
    header: abi::Reply,
    context: &'a Context,
    received: Option<Result<T>>,
}

impl<'a, T: DeserializeOwned> Receiver<'a, T> {
    #[inline(always)]
    fn new(context: &'a Context) -> Self {
        Self { header: abi::Reply { accept: Self::accept, number: 0 }, context, received: None }
    }

    unsafe extern "C" fn accept(reply: *mut abi::Reply, status: Status, value: *const abi::Value) {
        // SAFETY: only this type carries this function, and the callee lends a valid value.
        unsafe {
            let this = &mut *reply.cast::<Self>();
            this.received = Some(match status {
                Status::OK => {
                    guard(this.context.plugin_name(), "decoding a result", || codec::decode(Some(this.context), value))
                        .and_then(|decoded| decoded)
                }
                _ => Err(error::from_status(status, abi::Value::parts(value).0)),
            });
        }
    }

    #[inline(always)]
    fn as_ptr(&mut self) -> *mut abi::Reply {
        ptr::from_mut(self).cast()
    }

    /// `None` if the callee wants to be called by name.
    #[inline(always)]
    fn finish(self, status: Status) -> Option<Result<(T, u64)>> {
        let result = match self.received {
            // Taken apart, since copying it whole would stall on the stores that have just written it.
            Some(Ok(value)) => return Some(Ok((value, 0))),
            Some(Err(error)) => Err(error),
            // SAFETY: null is a valid value.
            None if status == Status::OK => unsafe { codec::decode(None, ptr::null()) },
            None if status == Status::BY_NAME => return None,
            None => Err(error::from_status(status, b"the call failed without a message")),
        };
        Some(result.map(|value| (value, self.header.number)))
    }
}

/// The host's future of a running call.
struct Running(NonNull<abi::Future>);

// SAFETY: the ABI lets a future be polled and dropped from any thread.
unsafe impl Send for Running {}

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: `self` owns the future.
        unsafe { (self.0.as_ref().drop)(self.0.as_ptr()) };
    }
}

/// A call as a future. It borrows what was sent for as long as it can poll or drop the callee's own.
struct Calling<'a, T, F> {
    context: &'a Context,
    target: &'a Handle,
    sent: Sent<'a>,
    running: Option<Running>,
    finish: F,
    received: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned, R, F: Fn(Option<Result<(T, u64)>>) -> R + Unpin> Future for Calling<'_, T, F> {
    type Output = R;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut std::task::Context<'_>) -> Poll<R> {
        let Self { context, target, sent, running, finish, .. } = self.get_mut();
        let mut reply = Receiver::new(context);
        let waker = abi::waker::Lent::new(cx.waker());
        let status = match running {
            // SAFETY: `running` owns the future, and is cleared when the call ends.
            Some(Running(future)) => unsafe { (future.as_ref().poll)(future.as_ptr(), reply.as_ptr(), waker.as_ptr()) },
            None => {
                let (status, future) = context.start(target, sent, &mut reply, waker.as_ptr());
                *running = NonNull::new(future).filter(|_| status == Status::PENDING).map(Running);
                status
            }
        };
        if status == Status::PENDING || status == Status::HELD {
            return Poll::Pending;
        }
        *running = None;
        Poll::Ready(finish(reply.finish(status)))
    }
}

impl Context {
    #[inline(always)]
    fn start<T>(
        &self,
        target: &Handle,
        sent: &Sent<'_>,
        reply: &mut Receiver<'_, T>,
        waker: *const abi::Waker,
    ) -> (Status, *mut abi::Future)
    where
        T: DeserializeOwned,
    {
        let args = sent.args.map(Encoded::lend);
        let mut call = abi::Call {
            size: size_of::<abi::Call>(),
            method: &raw const sent.method.0,
            plain: sent.plain.as_ptr().cast(),
            args: args.as_ref().map_or(ptr::null(), ptr::from_ref),
            next: sent.next.map_or(ptr::null(), Handle::as_ptr),
            future: ptr::null_mut(),
        };
        // SAFETY: all of it is alive during the call, and `Sent` vouches for the selector. Whoever gets a future
        // keeps `sent` borrowed for as long as it can poll or drop that.
        let status = unsafe {
            (target.host().call)(target.as_ptr(), &raw mut call, reply.as_ptr(), waker, self.handle().as_ptr())
        };
        (status, call.future)
    }

    #[inline(always)]
    fn wait<T: DeserializeOwned>(&self, target: &Handle, sent: Sent<'_>) -> Option<Result<(T, u64)>> {
        let mut reply = Receiver::new(self);
        let (status, _) = self.start(target, &sent, &mut reply, ptr::null());
        reply.finish(status)
    }

    #[inline(always)]
    fn run<'a, T, R, F: Fn(Option<Result<(T, u64)>>) -> R>(
        &'a self,
        target: &'a Handle,
        sent: Sent<'a>,
        finish: F,
    ) -> Calling<'a, T, F> {
        Calling { context: self, target, sent, running: None, finish, received: PhantomData }
    }

    /// Calls by name and blocks until the call has ended.
    #[inline]
    pub(crate) fn call<T: DeserializeOwned>(
        &self,
        target: &Handle,
        method: &Method,
        args: &(impl Serialize + ?Sized),
    ) -> Result<T> {
        let mut encoded = Encoded::default();
        encoded.write(Some(self), args)?;
        self.call_encoded(target, method, &encoded)
    }

    #[inline]
    pub(crate) fn call_encoded<T: DeserializeOwned>(
        &self,
        target: &Handle,
        method: &Method,
        args: &Encoded,
    ) -> Result<T> {
        by_name(self.wait(target, Sent::named(method, args, None)))
    }

    /// Calls by name.
    #[inline(always)]
    pub(crate) fn call_async<'a, T: DeserializeOwned + 'a>(
        &'a self,
        target: &'a Handle,
        method: &'a Method,
        args: &'a Encoded,
        next: Option<&'a Handle>,
    ) -> impl Future<Output = Result<T>> + Send + 'a {
        self.run(target, Sent::named(method, args, next), by_name)
    }

    /// Runs `step` as this fiber's own work, so that a swap can wait for it. `None` means that the fiber is gone.
    pub(crate) fn enter<T, F: FnOnce() -> T>(
        &self,
        work: abi::Work,
        waker: &Waker,
        doing: &str,
        step: F,
    ) -> Poll<Option<Result<T>>> {
        struct Job<'a, T, F> {
            step: Option<F>,
            outcome: Option<Result<T>>,
            blame: (&'a str, &'a str),
        }
        unsafe extern "C" fn run<T, F: FnOnce() -> T>(job: *mut c_void) {
            // SAFETY: this is the job below, which the host passes back during `enter`.
            let job = unsafe { &mut *job.cast::<Job<'_, T, F>>() };
            job.outcome = job.step.take().map(|step| guard(job.blame.0, job.blame.1, step));
        }
        let mut job = Job { step: Some(step), outcome: None, blame: (self.plugin_name(), doing) };
        let handle = self.handle();
        // SAFETY: the handle is a context, and the job and waker outlive the call.
        let status = abi::waker::lend(waker, |waker| unsafe {
            (handle.host().enter)(handle.as_ptr(), work, waker, run::<T, F>, (&raw mut job).cast())
        });
        if status == Status::HELD { Poll::Pending } else { Poll::Ready(job.outcome) }
    }
}

#[inline(always)]
fn by_name<T>(outcome: Option<Result<(T, u64)>>) -> Result<T> {
    match outcome {
        Some(Ok((value, _))) => Ok(value),
        Some(Err(error)) => Err(error),
        None => Err(error::from_status(Status::INVALID, b"the callee refused a call by name")),
    }
}

/// A handle, and the context on whose behalf it is called.
#[derive(Clone)]
pub struct Remote {
    pub(crate) context: Context,
    pub(crate) handle: Handle,
}

/// The `select` methods give `None` if the provider wants to be called by name.
impl Remote {
    /// Encodes arguments.
    #[inline]
    pub fn encode(&self, args: &impl Serialize) -> Result<Encoded> {
        Encoded::new(Some(&self.context), args)
    }

    /// Calls by name, and blocks.
    #[inline]
    pub fn call<T: DeserializeOwned>(&self, method: &Method, args: &impl Serialize) -> Result<T> {
        self.context.call(&self.handle, method, args)
    }

    /// The same with arguments that are encoded.
    pub fn call_encoded<T: DeserializeOwned>(&self, method: &Method, args: &Encoded) -> Result<T> {
        self.context.call_encoded(&self.handle, method, args)
    }

    /// Calls by name.
    #[inline]
    pub fn call_async<'a, T: DeserializeOwned + 'a>(
        &'a self,
        method: &'a Method,
        args: &'a Encoded,
    ) -> impl Future<Output = Result<T>> + Send + 'a {
        self.context.call_async(&self.handle, method, args, None)
    }

    /// Calls with a selector for a value, and blocks.
    #[inline(always)]
    pub fn select<T: DeserializeOwned>(&self, sent: Sent<'_>) -> Option<Result<T>> {
        Some(self.context.wait(&self.handle, sent)?.map(|(value, _)| value))
    }

    /// Calls with a selector for a number, and blocks.
    #[inline(always)]
    pub fn select_number<T: Number>(&self, sent: Sent<'_>) -> Option<Result<T>> {
        let mut reply = Receiver::<()>::new(&self.context);
        match self.context.start(&self.handle, &sent, &mut reply, ptr::null()).0 {
            Status::OK => {
                let number = reply.header.number;
                // A number comes without `accept`, so there is nothing to drop.
                std::mem::forget(reply);
                Some(Ok(T::from_bits(number)))
            }
            status => Some(reply.finish(status)?.map(|((), bits)| T::from_bits(bits))),
        }
    }

    /// Calls with a selector for a value.
    pub async fn select_async<T: DeserializeOwned>(&self, sent: Sent<'_>) -> Option<Result<T>> {
        Some(self.context.run(&self.handle, sent, std::convert::identity).await?.map(|(value, _)| value))
    }

    /// Calls with a selector for a number.
    pub async fn select_number_async<T: Number>(&self, sent: Sent<'_>) -> Option<Result<T>> {
        Some(self.context.run(&self.handle, sent, std::convert::identity).await?.map(|((), bits)| T::from_bits(bits)))
    }
}
