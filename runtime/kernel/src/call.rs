//! The one calling convention: values, handles and faults.

use crate::{Fiber, Next};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::{fmt, future};

/// A boxed future that may move between threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
/// A counted reference to something that can be called.
pub type Handle = Arc<dyn Callable>;
/// How a call ended.
pub type Outcome = Result<Value, Fault>;

/// Encoded data and the handles that it refers to. The kernel never looks inside; no bytes mean "nothing".
#[derive(Clone, Default)]
pub struct Value {
    /// The encoded data.
    pub bytes: SmallVec<[u8; 32]>,
    /// The handles, in the order in which the data numbers them.
    pub handles: Vec<Handle>,
}

/// One call, borrowed until [`Callable::call`] returns.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// The method's name; empty for a callback.
    pub method: &'a str,
    /// The encoded arguments.
    pub bytes: &'a [u8],
    /// The handles among the arguments.
    pub handles: &'a [Handle],
    /// The calling fiber's context, unless the kernel itself calls.
    pub caller: Option<&'a Handle>,
    /// The rest of the chain, for a waterfall's listener.
    pub next: Option<&'a Next>,
}

impl<'a> Request<'a> {
    /// A call of `method` by the host.
    pub fn new(method: &'a str, args: &'a Value) -> Self {
        Self { method, bytes: &args.bytes, handles: &args.handles, ..Self::default() }
    }

    /// A copy of the arguments.
    pub fn args(&self) -> Value {
        Value { bytes: SmallVec::from_slice(self.bytes), handles: self.handles.to_vec() }
    }
}

/// How far a call got at once.
pub enum Step {
    /// It has ended.
    Done(Outcome),
    /// It goes on, and has been polled with the caller's waker. Dropping the future cancels it.
    Running(BoxFuture<'static, Outcome>),
    /// A swap holds it back. Call again when the waker is woken.
    Held,
}

impl Step {
    /// Polls `future` once.
    pub fn start(waker: &Waker, future: impl Future<Output = Outcome> + Send + 'static) -> Self {
        let mut future = Box::pin(future);
        match future.as_mut().poll(&mut task::Context::from_waker(waker)) {
            Poll::Ready(outcome) => Self::Done(outcome),
            Poll::Pending => Self::Running(future),
        }
    }
}

/// A service, listener, callback, stream or disposer.
pub trait Callable: Any + Send + Sync {
    /// Starts a call. It does not ask whether [`owner`](Self::owner) admits calls; the caller has done that.
    fn call(&self, request: &Request<'_>, waker: &Waker) -> Step;

    /// The fiber that this belongs to.
    fn owner(&self) -> Option<&Arc<Fiber>> {
        None
    }

    /// For a handle in a registry's entry: lets go of its fiber's code and data, since calls now go to a
    /// [successor](crate::Callee::Successor).
    fn supersede(&self) {}
}

/// Runs a call to its end.
pub async fn invoke(target: &dyn Callable, request: Request<'_>) -> Outcome {
    let started = future::poll_fn(|cx| match target.call(&request, cx.waker()) {
        Step::Held => Poll::Pending,
        Step::Done(outcome) => Poll::Ready(Ok(outcome)),
        Step::Running(rest) => Poll::Ready(Err(rest)),
    });
    match started.await {
        Ok(outcome) => outcome,
        Err(rest) => rest.await,
    }
}

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultKind {
    /// The callee reported an error.
    Failed,
    /// The callee panicked.
    Panicked,
    /// The caller's or the callee's fiber has been disposed.
    Disposed,
    /// The service has no provider, or the waterfall lacks one of its gates.
    Unavailable,
    /// The callee has no such method.
    UnknownMethod,
    /// An argument or a result did not fit its type.
    Invalid,
}

/// A failed call.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The kind of failure.
    pub kind: FaultKind,
    /// The cause, for people.
    pub message: String,
}

impl Fault {
    /// A fault of this kind.
    #[cold]
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn disposed(fiber: &Fiber) -> Self {
        Self::new(FaultKind::Disposed, format!("{fiber} has been disposed"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}
