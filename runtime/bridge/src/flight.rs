//! A plugin's call on a handle, from its start to its end.

use crate::api::Route;
use crate::foreign::{self, Direct, ForeignFuture};
use crate::hazard::{self, Hold, Target};
use crate::link::Link;
use crate::module::Code;
use crate::object::{self, Object};
use std::ptr::{self, NonNull};
use std::sync::{Arc, Weak};
use std::task::{self, Poll, Waker};
use tenon_abi::{self as abi, Status};
use tenon_kernel::{BoxFuture, Cache, Callable, Handle, Outcome, Request, Step};

/// The arguments of `Host::call`. Making one vouches that they follow the ABI.
#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub target: *const abi::Handle,
    pub call: *mut abi::Call,
    pub reply: *mut abi::Reply,
    pub context: *const abi::Handle,
}

enum Progress {
    Ended(Status),
    Held,
    Running(Flight),
}

/// A call that did not end at once.
pub(crate) struct Flight {
    // Declared first, so that the call is cancelled before the callee's fiber is let go of.
    rest: Rest,
    hold: Hold,
}

enum Rest {
    /// In a provider that the snapshot in `hold` keeps alive.
    Direct(ForeignFuture),
    Kernel(BoxFuture<'static, Outcome>),
}

impl Launch {
    /// For a caller that cannot wait.
    #[inline(always)]
    pub unsafe fn block(self) -> Status {
        // SAFETY: the caller of `Host::call` vouches for every pointer, and the guard keeps the provider alive.
        unsafe {
            if let Object::Route(route) = Object::borrow(self.target)
                && let Some(target) = route.cached.protect()
                && let Some(direct) = target.direct
            {
                let status = (direct.call)(direct.data, self.call, self.reply, ptr::null(), self.context);
                return if status == Status::PENDING { block_on_provider(self.target, self.call, self.reply, self.context, &target) } else { status };
            }
            block_slowly(self.target, self.call, self.reply, self.context)
        }
    }

    #[cold]
    unsafe fn block_on(self, mut progress: Progress) -> Status {
        futures_lite::future::block_on(std::future::poll_fn(|cx| {
            // SAFETY: as in `block`; the caller is still waiting, so all that it lent is valid.
            let status = unsafe {
                match &mut progress {
                    Progress::Running(flight) => flight.poll(self.reply, cx.waker()),
                    Progress::Ended(status) => *status,
                    Progress::Held => {
                        progress = self.start(cx.waker());
                        if let Progress::Ended(status) = progress { status } else { Status::PENDING }
                    }
                }
            };
            if status == Status::PENDING { Poll::Pending } else { Poll::Ready(status) }
        }))
    }

    /// For a caller with a waker.
    #[inline(always)]
    pub unsafe fn begin(self, waker: *const abi::Waker) -> Status {
        // SAFETY: the caller of `Host::call` vouches for every pointer, and that the context is its library's.
        unsafe {
            let Some(context) = Object::borrow(self.context).as_context() else {
                return abi::Reply::fail(self.reply, Status::INVALID, "a call needs the caller's context");
            };
            let link = Link::default();
            match link.wrap(waker, &context.code, |waker| self.start(waker)) {
                Progress::Ended(status) => status,
                Progress::Held => {
                    link.detach();
                    Status::HELD
                }
                Progress::Running(flight) => {
                    let header = abi::Future { poll: Exported::poll, drop: Exported::drop };
                    let exported = Exported { header, flight: Some(flight), link, code: context.code.clone() };
                    (*self.call).future = Box::into_raw(Box::new(exported)).cast();
                    Status::PENDING
                }
            }
        }
    }

    #[inline]
    unsafe fn start(self, waker: &Waker) -> Progress {
        // SAFETY: the caller of `Host::call` vouches for every pointer.
        unsafe {
            let object = Object::borrow(self.target);
            if let Object::Route(route) = object
                && route.takes_snapshots()
            {
                return match route.cached.protect() {
                    Some(target) => self.start_on(route, &target, waker),
                    None => self.resolve(route, waker),
                };
            }
            match object.admit(waker) {
                Poll::Pending => Progress::Held,
                Poll::Ready(Err(fault)) => Progress::Ended(foreign::deliver(self.reply, &Err(fault))),
                Poll::Ready(Ok(hold)) => {
                    let step = hold.during(|| self.by_name(|request, _| object.call(request, waker)));
                    self.progress_after(step, || hold)
                }
            }
        }
    }

    #[cold]
    unsafe fn resolve(self, route: &Route, waker: &Waker) -> Progress {
        hazard::enrol();
        // SAFETY: as in `start`.
        unsafe {
            let cache: Arc<dyn Cache> = Object::share(self.target);
            match route.binding.resolve(None, hazard::nesting(), waker, Some(&cache)) {
                Poll::Pending => Progress::Held,
                Poll::Ready(Err(fault)) => Progress::Ended(foreign::deliver(self.reply, &Err(fault))),
                Poll::Ready(Ok(snapshot)) => {
                    let target = Target::new(snapshot.clone(), route.is_service());
                    Hold::Snapshot(snapshot).during(|| self.start_on(route, &target, waker))
                }
            }
        }
    }

    #[inline]
    unsafe fn start_on(self, route: &Route, target: &Target, waker: &Waker) -> Progress {
        // SAFETY: as in `start`; the target keeps the provider alive, and only the host's waker reaches it.
        unsafe {
            if let Some(Direct { call, data }) = target.direct {
                let status = abi::waker::lend(waker, |waker| call(data, self.call, self.reply, waker, self.context));
                return self.progress_of(status, target);
            }
            let step = self.by_name(|request, default| route.call_on(&target.snapshot, request, default, waker));
            self.progress_after(step, || Hold::Snapshot(target.snapshot.clone()))
        }
    }

    /// Makes the call in the kernel's terms, unless it has a selector.
    #[inline]
    unsafe fn by_name(self, call: impl FnOnce(&Request<'_>, Option<Handle>) -> Step) -> Option<Step> {
        // SAFETY: as in `start`.
        unsafe {
            let abi::Call { method, args, next, .. } = *self.call;
            if (*method).selector != 0 {
                return None;
            }
            let name = (*method).name.as_slice();
            let method = if name.is_empty() { "" } else { str::from_utf8(name).unwrap_or("\u{fffd}") };
            let (bytes, handles) = object::receive(args);
            let caller = Object::view(self.context);
            let default = (!next.is_null()).then(|| Object::share(next) as Handle);
            Some(call(&Request { method, bytes, handles: &handles, caller: Some(&caller), next: None }, default))
        }
    }

    #[inline]
    unsafe fn progress_after(self, step: Option<Step>, hold: impl FnOnce() -> Hold) -> Progress {
        match step {
            None => Progress::Ended(Status::BY_NAME),
            Some(Step::Held) => Progress::Held,
            // SAFETY: as in `start`.
            Some(Step::Done(outcome)) => Progress::Ended(unsafe { foreign::deliver(self.reply, &outcome) }),
            Some(Step::Running(rest)) => Progress::Running(Flight { rest: Rest::Kernel(rest), hold: hold() }),
        }
    }

    #[inline]
    unsafe fn progress_of(self, status: Status, target: &Target) -> Progress {
        if status != Status::PENDING {
            return Progress::Ended(status);
        }
        // SAFETY: as in `start`; the provider has handed over its future, and the snapshot keeps its object.
        unsafe {
            let Some(future) = NonNull::new(ptr::replace(&raw mut (*self.call).future, ptr::null_mut())) else {
                return Progress::Ended(abi::Reply::fail(
                    self.reply,
                    Status::INVALID,
                    "the provider is pending without a future",
                ));
            };
            let rest = Rest::Direct(ForeignFuture::borrowing_object(future));
            Progress::Running(Flight { rest, hold: Hold::Snapshot(target.snapshot.clone()) })
        }
    }
}

// These two take a launch in pieces, so that the direct call can leave it in registers.

#[cold]
#[inline(never)]
unsafe fn block_on_provider(target: *const abi::Handle, call: *mut abi::Call, reply: *mut abi::Reply, context: *const abi::Handle, provider: &Target) -> Status {
    let launch = Launch { target, call, reply, context };
    // SAFETY: as in `block`.
    unsafe { launch.block_on(launch.progress_of(Status::PENDING, provider)) }
}

#[inline(never)]
unsafe extern "C" fn block_slowly(target: *const abi::Handle, call: *mut abi::Call, reply: *mut abi::Reply, context: *const abi::Handle) -> Status {
    let launch = Launch { target, call, reply, context };
    // SAFETY: as in `block`.
    unsafe {
        match launch.start(Waker::noop()) {
            Progress::Ended(status) => status,
            progress => launch.block_on(progress),
        }
    }
}

impl Flight {
    unsafe fn poll(&mut self, reply: *mut abi::Reply, waker: &Waker) -> Status {
        // SAFETY: the poller vouches for `reply`, and that the call has not ended.
        self.hold.during(|| unsafe {
            match &mut self.rest {
                Rest::Direct(future) => future.poll_into(reply, waker),
                Rest::Kernel(future) => match future.as_mut().poll(&mut task::Context::from_waker(waker)) {
                    Poll::Pending => Status::PENDING,
                    Poll::Ready(outcome) => foreign::deliver(reply, &outcome),
                },
            }
        })
    }
}

/// A flight as the caller's ABI future.
#[repr(C)]
struct Exported {
    header: abi::Future,
    flight: Option<Flight>,
    link: Link,
    code: Weak<Code>,
}

impl Exported {
    unsafe extern "C" fn poll(future: *mut abi::Future, reply: *mut abi::Reply, waker: *const abi::Waker) -> Status {
        // SAFETY: only an `Exported` carries this function, one thread polls it at a time, and it is the caller's waker.
        unsafe {
            let Self { flight, link, code, .. } = &mut *future.cast::<Self>();
            let Some(running) = flight else {
                return abi::Reply::fail(reply, Status::INVALID, "the call has already ended");
            };
            let status = link.wrap(waker, code, |waker| running.poll(reply, waker));
            if status != Status::PENDING {
                *flight = None;
            }
            status
        }
    }

    unsafe extern "C" fn drop(future: *mut abi::Future) {
        // SAFETY: `begin` boxed it, and its owner drops it once.
        let exported = unsafe { Box::from_raw(future.cast::<Self>()) };
        if let Some(Flight { rest, hold }) = exported.flight {
            hold.during(|| drop(rest));
        }
    }
}
