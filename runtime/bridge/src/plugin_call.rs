//! A plugin's call on a handle, from its start to its end.

use crate::api::Route;
use crate::blocking;
use crate::escape::call_plugin;
use crate::foreign::{self, Collector, Direct, Foreign, ForeignFuture};
use crate::hazard::{self, Hold, Target};
use crate::link::Link;
use crate::module::Code;
use crate::object::{self, Object};
use crate::waterfall::Waterfall;
use smallvec::SmallVec;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Weak};
use std::task::{self, Poll, Waker};
use tenon_abi::{self as abi, Status};
use tenon_kernel::{BoxFuture, Cache, Callable, Handle, Mode, Outcome, Request, Step, Suspended};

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
    Running(PendingCall),
}

/// A call that did not end at once.
pub(crate) struct PendingCall {
    // Declared first, so that the call is cancelled before the callee's fiber is let go of.
    rest: Rest,
    _suspended: SmallVec<[Suspended; 1]>,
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
                return (direct.call)(direct.data, self.call, self.reply, ptr::null(), self.context);
            }
            crate::unlikely();
            block_slowly(self.target, self.call, self.reply, self.context)
        }
    }

    #[cold]
    unsafe fn block_on(self, mut progress: Progress) -> Status {
        let call = std::future::poll_fn(|cx| {
            // SAFETY: as in `block`; the caller is still waiting, so all that it lent is valid.
            let status = unsafe {
                match &mut progress {
                    Progress::Running(pending) => pending.poll(self.reply, cx.waker()),
                    Progress::Ended(status) => *status,
                    Progress::Held => {
                        progress = self.start(cx.waker());
                        if let Progress::Ended(status) = progress { status } else { Status::PENDING }
                    }
                }
            };
            if status == Status::PENDING { Poll::Pending } else { Poll::Ready(status) }
        });
        blocking::hand_off(|| futures_lite::future::block_on(call))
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
                Progress::Running(pending) => {
                    let header = abi::Future { poll: Exported::poll, drop: Exported::drop };
                    let exported = Exported { header, pending: Some(pending), link, code: context.code.clone() };
                    (*self.call).future = Box::into_raw(Box::new(exported)).cast();
                    Status::PENDING
                }
            }
        }
    }

    #[inline(always)]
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
            if let Object::Next(next) = object {
                return hazard::during(&next.chain, || self.pass_down(next, self.target, waker));
            }
            self.call_object(object, waker)
        }
    }

    #[inline(never)]
    unsafe fn call_object(self, object: &Object, waker: &Waker) -> Progress {
        // SAFETY: as in `start`.
        unsafe {
            match object.admit(waker) {
                Poll::Pending => Progress::Held,
                Poll::Ready(Err(fault)) => Progress::Ended(foreign::deliver(self.reply, &Err(fault))),
                Poll::Ready(Ok(hold)) => {
                    let step = hold.during(|| self.by_name(|request| object.call(request, waker)));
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
                    let target = Target::new(snapshot.clone(), route);
                    Hold::Snapshot(snapshot).during(|| self.start_on(route, &target, waker))
                }
            }
        }
    }

    #[inline(never)]
    unsafe fn start_on(self, route: &Route, target: &Target, waker: &Waker) -> Progress {
        let hold = || Hold::Snapshot(target.snapshot.clone());
        // SAFETY: as in `start`; the target keeps its objects alive, and only the host's waker reaches them.
        unsafe {
            match (target.direct, route.mode().filter(|_| (*(*self.call).method).name.len == 0)) {
                (Some(provider), _) => self.progress_of(self.forward(provider, self.reply, waker), hold),
                (_, Some(Mode::Waterfall)) => {
                    let handle = Arc::new(Object::Next(Waterfall::new(target.snapshot.waterfall(self.default()))));
                    let Object::Next(waterfall) = &*handle else { unreachable!() };
                    self.pass_down(waterfall, Arc::as_ptr(&handle).cast(), waker)
                }
                (_, Some(mode)) if !target.listeners.is_empty() => self.in_turn(mode, target, waker),
                _ => {
                    let step = self.by_name(|request| route.call_on(&target.snapshot, request, None, waker));
                    self.progress_after(step, hold)
                }
            }
        }
    }

    /// Hands the caller's own call to a plugin's object, so that nothing is copied.
    #[inline(always)]
    unsafe fn forward(self, callee: Direct, reply: *mut abi::Reply, waker: &Waker) -> Status {
        // SAFETY: as in `start`; the caller keeps the callee alive.
        abi::waker::lend(waker, |waker| unsafe {
            call_plugin!(callee.call, callee.data, self.call, reply, waker, self.context)
        })
    }

    unsafe fn default(self) -> Option<Handle> {
        // SAFETY: as in `start`.
        unsafe { NonNull::new((*self.call).next.cast_mut()).map(|default| Object::share(default.as_ptr()) as Handle) }
    }

    /// Calls the listeners for as long as each ends at once with nothing to say, and leaves any rest to the kernel.
    #[inline]
    unsafe fn in_turn(self, mode: Mode, target: &Target, waker: &Waker) -> Progress {
        let mut said = Collector::new();
        for (index, listener) in target.listeners.iter().enumerate() {
            // SAFETY: as in `start_on`; the pending call's hold keeps the listener of a future alive.
            unsafe {
                let status = self.forward(*listener, said.as_ptr(), waker);
                if status != Status::OK || !said.is_empty() {
                    let step = match self.take_future(status) {
                        Some(future) => Step::Running(Box::pin(future)),
                        None => Step::Done(said.outcome(status)),
                    };
                    let rest = self.by_name(|request| target.snapshot.dispatch_rest(mode, index, step, request, waker));
                    return self.progress_after(rest, || Hold::Snapshot(target.snapshot.clone()));
                }
            }
        }
        Progress::Ended(Status::OK)
    }

    /// Calls the next listener of a waterfall, or its default. `handle` is the waterfall's own.
    #[inline(always)]
    unsafe fn pass_down(self, waterfall: &Waterfall, handle: *const abi::Handle, waker: &Waker) -> Progress {
        let hold = || Hold::Chain(waterfall.chain.clone());
        // SAFETY: as in `start`; the chain keeps the callee alive.
        unsafe {
            let caller = Object::borrow(self.context).as_context().map(|context| context.inner.fiber());
            let (callee, after) = match waterfall.advance(caller) {
                Ok(advanced) => advanced,
                Err(fault) => return Progress::Ended(foreign::deliver(self.reply, &Err(fault))),
            };
            let Some(callee) = Foreign::of(callee) else {
                return self.progress_after(
                    self.by_name(|request| waterfall.call_callee(callee, after, request, waker)),
                    hold,
                );
            };
            (*self.call).next = if after.is_some() { handle } else { ptr::null() };
            self.progress_of(self.forward(callee.direct(), self.reply, waker), hold)
        }
    }

    /// Makes the call in the kernel's terms, unless it has a selector.
    #[inline]
    unsafe fn by_name(self, call: impl FnOnce(&Request<'_>) -> Step) -> Option<Step> {
        // SAFETY: as in `start`.
        unsafe {
            let abi::Call { method, args, .. } = *self.call;
            if (*method).selector != 0 {
                return None;
            }
            let name = (*method).name.as_slice();
            let method = if name.is_empty() { "" } else { str::from_utf8(name).unwrap_or("\u{fffd}") };
            let (bytes, handles) = object::receive(args);
            let caller = Object::view(self.context);
            Some(call(&Request { method, bytes, handles: &handles, caller: Some(&caller), next: None }))
        }
    }

    #[inline]
    unsafe fn progress_after(self, step: Option<Step>, hold: impl FnOnce() -> Hold) -> Progress {
        match step {
            None => Progress::Ended(Status::BY_NAME),
            Some(Step::Held) => Progress::Held,
            // SAFETY: as in `start`.
            Some(Step::Done(outcome)) => Progress::Ended(unsafe { foreign::deliver(self.reply, &outcome) }),
            Some(Step::Running(rest)) => Progress::Running(PendingCall::new(Rest::Kernel(rest), hold())),
        }
    }

    /// `hold` must keep the callee alive.
    #[inline(always)]
    unsafe fn progress_of(self, status: Status, hold: impl FnOnce() -> Hold) -> Progress {
        // SAFETY: as in `start`.
        match unsafe { self.take_future(status) } {
            Some(future) => Progress::Running(PendingCall::new(Rest::Direct(future), hold())),
            None if status == Status::PENDING => Progress::Ended(Status::INVALID),
            None => Progress::Ended(status),
        }
    }

    /// The future of a callee that was called directly. The caller keeps that callee alive for as long as the future.
    #[inline(always)]
    unsafe fn take_future(self, status: Status) -> Option<ForeignFuture> {
        if status != Status::PENDING {
            return None;
        }
        // SAFETY: as in `start`; a pending callee has handed its future over.
        unsafe {
            Some(ForeignFuture::borrowing_object(NonNull::new(ptr::replace(
                &raw mut (*self.call).future,
                ptr::null_mut(),
            ))?))
        }
    }
}

/// Takes the launch in pieces, so that the direct call can leave it in registers.
#[inline(never)]
unsafe extern "C" fn block_slowly(
    target: *const abi::Handle,
    call: *mut abi::Call,
    reply: *mut abi::Reply,
    context: *const abi::Handle,
) -> Status {
    let launch = Launch { target, call, reply, context };
    // SAFETY: as in `block`.
    blocking::as_blocking(|| unsafe {
        match launch.start(Waker::noop()) {
            Progress::Ended(status) => status,
            progress => launch.block_on(progress),
        }
    })
}

impl PendingCall {
    fn new(rest: Rest, hold: Hold) -> Self {
        Self { rest, _suspended: hold.suspend(), hold }
    }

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

/// A pending call as the caller's ABI future.
#[repr(C)]
struct Exported {
    header: abi::Future,
    pending: Option<PendingCall>,
    link: Link,
    code: Weak<Code>,
}

impl Exported {
    unsafe extern "C" fn poll(future: *mut abi::Future, reply: *mut abi::Reply, waker: *const abi::Waker) -> Status {
        // SAFETY: only an `Exported` carries this function, one thread polls it at a time, and it is the caller's waker.
        unsafe {
            let Self { pending, link, code, .. } = &mut *future.cast::<Self>();
            let Some(running) = pending else {
                return abi::Reply::fail(reply, Status::INVALID, "the call has already ended");
            };
            let status = link.wrap(waker, code, |waker| running.poll(reply, waker));
            if status != Status::PENDING {
                *pending = None;
            }
            status
        }
    }

    unsafe extern "C" fn drop(future: *mut abi::Future) {
        // SAFETY: `begin` boxed it, and its owner drops it once.
        let exported = unsafe { Box::from_raw(future.cast::<Self>()) };
        if let Some(PendingCall { rest, hold, _suspended }) = exported.pending {
            hold.during(|| drop(rest));
        }
    }
}
