//! Calls into a plugin's objects.

use crate::escape::call_plugin;
use crate::module::Module;
use crate::object::{self, Object};
use crate::waterfall::Waterfall;
use std::ffi::c_void;
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use tenon_abi::{self as abi, Status};
use tenon_kernel::{Fault, FaultKind, Fiber, Handle, Lease, Outcome, Request, Step, Suspended, Value};

/// An object of a plugin's. It keeps that plugin's library mapped.
pub(crate) struct Foreign {
    body: Arc<Body>,
    owner: Option<Arc<Fiber>>,
    /// Declared after `body`, so that a stream's fiber is disposed only after the stream is dropped.
    _running: Option<(Suspended, Lease)>,
}

/// What the object's futures keep alive too.
pub(crate) struct Body {
    raw: abi::Object,
    _module: Arc<Module>,
}

// SAFETY: the ABI lets an object be called and dropped from any thread, and called from several at once.
unsafe impl Send for Body {}
// SAFETY: as above.
unsafe impl Sync for Body {}

impl Drop for Body {
    fn drop(&mut self) {
        if let Some(drop) = self.raw.drop {
            // SAFETY: this is the object's only owner, and `_module` is dropped after this.
            unsafe { call_plugin!(drop, self.raw.data) };
        }
    }
}

impl Foreign {
    /// # Safety
    /// `raw` must follow the ABI, and its code must be in `module`.
    pub unsafe fn new(
        raw: abi::Object,
        module: Arc<Module>,
        owner: Option<Arc<Fiber>>,
        running: Option<Lease>,
    ) -> Self {
        let running = running.map(|lease| (lease.suspend(), lease));
        Self { body: Arc::new(Body { raw, _module: module }), owner, _running: running }
    }

    #[inline]
    pub fn of(handle: &Handle) -> Option<&Self> {
        if let Some(Object::Foreign(foreign)) = Object::of(handle) { Some(foreign) } else { None }
    }

    #[inline]
    pub fn direct(&self) -> Direct {
        Direct { call: self.body.raw.call, data: self.body.raw.data }
    }

    pub fn is_running(&self) -> bool {
        self.body.raw.flags & abi::Object::RUNNING != 0
    }

    pub fn reads_selectors(&self) -> bool {
        self.body.raw.flags & abi::Object::SELECTORS != 0
    }

    #[inline]
    pub fn owner(&self) -> Option<&Arc<Fiber>> {
        self.owner.as_ref()
    }

    #[inline]
    pub fn call(&self, request: &Request<'_>, waker: &Waker) -> Step {
        self.call_before(request.next.map(|next| Arc::new(Object::Next(Waterfall::new(next.clone())))), request, waker)
    }

    /// `next` is the rest of a waterfall.
    #[inline]
    pub fn call_before(&self, next: Option<Arc<Object>>, request: &Request<'_>, waker: &Waker) -> Step {
        let raw = &self.body.raw;
        let method = abi::Method { name: abi::Bytes::new(request.method.as_bytes()), selector: 0 };
        let caller = request.caller.map_or(ptr::null(), Object::as_handle);
        let mut reply = Collector::new();
        let (status, future) = object::lend(request.bytes, request.handles, |args| {
            let mut call = abi::Call {
                size: size_of::<abi::Call>(),
                method: &raw const method,
                plain: ptr::null(),
                args,
                next: next.as_ref().map_or(ptr::null(), |next| Arc::as_ptr(next).cast()),
                future: ptr::null_mut(),
            };
            // SAFETY: `body` keeps the object and its code, and all that is lent outlives the call.
            let status = abi::waker::lend(waker, |waker| unsafe {
                call_plugin!(raw.call, raw.data, &raw mut call, reply.as_ptr(), waker, caller)
            });
            (status, call.future)
        });
        match NonNull::new(future).filter(|_| status == Status::PENDING) {
            Some(future) => Step::Running(Box::pin(ForeignFuture { future, _body: Some(self.body.clone()) })),
            None => Step::Done(reply.outcome(status)),
        }
    }
}

/// The way straight to a plugin's object. Whoever uses it keeps that object alive by other means.
#[derive(Clone, Copy)]
pub(crate) struct Direct {
    pub call: abi::CallFn,
    pub data: *mut c_void,
}

// SAFETY: the ABI lets an object be called from any thread, and from several at once.
unsafe impl Send for Direct {}
// SAFETY: as above.
unsafe impl Sync for Direct {}

/// A call that is still running in a plugin.
pub(crate) struct ForeignFuture {
    future: NonNull<abi::Future>,
    _body: Option<Arc<Body>>,
}

// SAFETY: the ABI lets a future be polled and dropped from any thread.
unsafe impl Send for ForeignFuture {}

impl ForeignFuture {
    /// # Safety
    /// The caller owns `future`, and keeps its object alive for as long as the result exists.
    pub unsafe fn borrowing_object(future: NonNull<abi::Future>) -> Self {
        Self { future, _body: None }
    }

    /// # Safety
    /// `reply` must be valid, and the call must not have ended.
    pub unsafe fn poll_into(&mut self, reply: *mut abi::Reply, waker: &Waker) -> Status {
        let future = self.future.as_ptr();
        // SAFETY: `self` owns the future, whose object and code are alive; the caller vouches for the rest.
        abi::waker::lend(waker, |waker| unsafe { call_plugin!((*future).poll, future, reply, waker) })
    }
}

impl Future for ForeignFuture {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Outcome> {
        let mut reply = Collector::new();
        // SAFETY: the reply is on this stack, and the kernel polls no future after its end.
        match unsafe { self.poll_into(reply.as_ptr(), cx.waker()) } {
            Status::PENDING => Poll::Pending,
            status => Poll::Ready(reply.outcome(status)),
        }
    }
}

impl Drop for ForeignFuture {
    fn drop(&mut self) {
        let future = self.future.as_ptr();
        // SAFETY: `self` owns the future, and its object is dropped after this.
        unsafe { call_plugin!((*future).drop, future) };
    }
}

/// A reply that copies what it is given.
#[repr(C)]
pub(crate) struct Collector {
    header: abi::Reply,
    value: Value,
}

impl Collector {
    #[inline]
    pub fn new() -> Self {
        unsafe extern "C" fn accept(reply: *mut abi::Reply, _: Status, value: *const abi::Value) {
            // SAFETY: only a `Collector` carries this function, and the callee lends a valid value.
            let (kept, (bytes, handles)) = unsafe { (&mut (*reply.cast::<Collector>()).value, object::receive(value)) };
            // A spelt-out nil is no answer either.
            kept.bytes.extend_from_slice(if bytes == crate::codec::NIL { &[] } else { bytes });
            kept.handles = handles;
        }
        Self { header: abi::Reply { accept, number: 0 }, value: Value::default() }
    }

    #[inline]
    pub fn as_ptr(&mut self) -> *mut abi::Reply {
        ptr::from_mut(self).cast()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.value.bytes.is_empty()
    }

    #[inline]
    pub fn outcome(self, status: Status) -> Outcome {
        if status == Status::OK { Ok(self.value) } else { Err(fault(status, &self.value.bytes)) }
    }
}

const KINDS: [(Status, FaultKind); 6] = [
    (Status::FAILED, FaultKind::Failed),
    (Status::PANICKED, FaultKind::Panicked),
    (Status::DISPOSED, FaultKind::Disposed),
    (Status::UNAVAILABLE, FaultKind::Unavailable),
    (Status::UNKNOWN_METHOD, FaultKind::UnknownMethod),
    (Status::INVALID, FaultKind::Invalid),
];

/// A fault's kind as the ABI has it.
pub fn status_of(fault: &Fault) -> Status {
    KINDS.iter().find(|pair| pair.1 == fault.kind).map_or(Status::FAILED, |pair| pair.0)
}

#[cold]
fn fault(status: Status, message: &[u8]) -> Fault {
    let kind = KINDS.iter().find(|pair| pair.0 == status).map_or(FaultKind::Failed, |pair| pair.1);
    match message {
        [] => Fault::new(kind, format!("it returned status {} and no message", status.0)),
        _ => Fault::new(kind, String::from_utf8_lossy(message)),
    }
}

/// Hands an outcome to a plugin.
///
/// # Safety
/// `reply` must be the reply of a running call or poll that has accepted nothing yet.
#[inline]
pub(crate) unsafe fn deliver(reply: *mut abi::Reply, outcome: &Outcome) -> Status {
    match outcome {
        Ok(value) => {
            if !value.bytes.is_empty() {
                // SAFETY: the caller vouches for `reply`.
                object::lend(&value.bytes, &value.handles, |value| unsafe {
                    ((*reply).accept)(reply, Status::OK, value)
                });
            }
            Status::OK
        }
        Err(fault) => {
            // SAFETY: the caller vouches for `reply`.
            unsafe { abi::Reply::fail(reply, status_of(fault), &fault.message) }
        }
    }
}
