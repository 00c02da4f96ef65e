//! Handles as they cross, and calls on those of the other side.

use super::lane::garbled;
use super::message::{Answer, Call, Head, Progress, Ref, check_len};
use super::peer::Peer;
use std::any::Any;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use tenon_bridge::{guest, remote};
use tenon_kernel::{Callable, Fault, FaultKind, Fiber, Handle, Lease, Outcome, Request, Step, Suspended, Value, Work};

type Life = Option<Arc<dyn Any + Send + Sync>>;

/// A handle of the other side's.
pub struct Proxy {
    peer: Arc<Peer>,
    id: u64,
    /// The other side has been told, or is about to be.
    released: bool,
    owner: Option<Arc<Fiber>>,
    running: Option<(Suspended, Lease)>,
    _life: Life,
}

impl Proxy {
    pub fn new(peer: &Arc<Peer>, id: u64, owner: Option<Arc<Fiber>>, running: Option<Lease>) -> Self {
        let running = running.map(|lease| (lease.suspend(), lease));
        Self { peer: peer.clone(), id, released: false, owner, running, _life: peer.side.life() }
    }

    /// The id that the caller now has to release, if nothing else has kept the proxy. One that counts as a running
    /// call is released at once instead, so that its object is gone before its fiber is disposed.
    pub fn give_back(self: Arc<Self>) -> Option<u64> {
        let mut unused = Arc::into_inner(self).filter(|proxy| proxy.running.is_none())?;
        unused.released = true;
        Some(unused.id)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if !self.released {
            let _ = self.peer.ask(&Head::Release(self.id), &[]);
        }
    }
}

impl Callable for Proxy {
    fn call(&self, request: &Request<'_>, waker: &Waker) -> Step {
        self.peer.call(|| Ref::Lent(self.id), request, request.next.map(remote::next_handle), Some(waker))
    }

    fn owner(&self) -> Option<&Arc<Fiber>> {
        self.owner.as_ref()
    }
}

impl Peer {
    /// The other side's id for `handle`, if that is where it comes from.
    pub fn id_there(&self, handle: &Handle) -> Option<u64> {
        let proxy = (&**remote::unwrapped(handle) as &dyn Any).downcast_ref::<Proxy>()?;
        std::ptr::eq(&*proxy.peer, self).then_some(proxy.id)
    }

    pub fn handle(&self, id: u64) -> io::Result<Handle> {
        self.tables(|tables| tables.handles.get(&id).cloned()).ok_or_else(|| garbled("a handle is unknown"))
    }

    pub fn release(&self, id: u64) -> Option<Handle> {
        self.tables(|tables| tables.handles.remove(&id))
    }

    pub fn keep(&self, handle: Handle) -> u64 {
        let id = self.next_id();
        self.tables(|tables| tables.handles.insert(id, handle));
        id
    }

    fn export(&self, handle: Handle) -> Ref {
        let origin = guest::origin(&handle);
        let (context, running) = origin.map_or((None, false), |(context, running)| (self.id_there(context), running));
        Ref::New { id: self.keep(handle), context, running }
    }

    /// `handle` in a request. The caller keeps it until the reply.
    pub fn lend(&self, handle: &Handle) -> Ref {
        self.id_there(handle).map_or_else(|| self.export(handle.clone()), Ref::Lent)
    }

    /// `handle` in a reply.
    pub fn give(self: &Arc<Self>, handle: Handle) -> io::Result<Ref> {
        let Some(id) = self.id_there(&handle) else { return Ok(self.export(handle)) };
        match self.ask(&Head::Duplicate(id), &[]).map_err(io::Error::other)?.0.progress {
            Progress::Number(second) => Ok(Ref::Returned(second)),
            _ => Err(garbled("a handle was not duplicated")),
        }
    }

    /// The handle that the other side means. A new proxy is also added to `new`.
    pub fn import(self: &Arc<Self>, reference: Ref, new: &mut Vec<Arc<Proxy>>) -> io::Result<Handle> {
        match reference {
            Ref::Lent(id) => self.handle(id),
            Ref::Returned(id) => self.release(id).ok_or_else(|| garbled("a handle is unknown")),
            Ref::New { id, context, running } => {
                let owner = context.map(|id| self.handle(id)).transpose()?.as_ref().and_then(remote::fiber_of);
                let admitted =
                    owner.as_ref().filter(|_| running).map(|owner| owner.admit(Work::Callback, Waker::noop()));
                let lease = if let Some(Poll::Ready(Ok(lease))) = admitted { Some(lease) } else { None };
                let proxy = Arc::new(Proxy::new(self, id, owner, lease));
                new.push(proxy.clone());
                Ok(proxy)
            }
        }
    }

    /// Has `waker` woken when the other side says so, or ends. The id stays the same for one call.
    pub fn expect_wake(&self, id: u64, waker: &Waker) {
        let waker = waker.clone();
        self.tables(|tables| tables.wakers.insert(id, waker));
    }

    pub fn forget_waker(&self, id: u64) {
        self.tables(|tables| tables.wakers.remove(&id));
    }

    /// Starts a call on the other side. Without a waker it ends there before this returns.
    pub fn call(
        self: &Arc<Self>,
        target: impl FnOnce() -> Ref,
        request: &Request<'_>,
        next: Option<Handle>,
        waker: Option<&Waker>,
    ) -> Step {
        if let Err(fault) = check_len(&self.plugin, request.bytes, request.handles.len()) {
            return Step::Done(Err(fault));
        }
        let id = self.next_id();
        waker.inspect(|waker| self.expect_wake(id, waker));
        let call = Call {
            id: waker.map(|_| id),
            target: target(),
            method: request.method.into(),
            handles: request.handles.iter().map(|handle| self.lend(handle)).collect(),
            caller: request.caller.map(|caller| self.lend(caller)),
            next: next.as_ref().map(|next| self.lend(next)),
        };
        let answer = self.ask(&Head::Call(call), request.bytes);
        let progress = answer.as_ref().map(|(reply, _)| &reply.progress);
        let held = matches!(progress, Ok(Progress::Held));
        match self.outcome(id, answer) {
            Poll::Ready(outcome) => Step::Done(outcome),
            Poll::Pending if held => Step::Held,
            Poll::Pending => {
                Step::Running(Box::pin(Running { peer: self.clone(), id: Some(id), _life: self.side.life() }))
            }
        }
    }

    fn outcome(self: &Arc<Self>, call: u64, answer: Result<Answer, Fault>) -> Poll<Outcome> {
        let outcome = answer.and_then(|(reply, body)| {
            reply.released.into_iter().for_each(|id| drop(self.release(id)));
            match reply.progress {
                Progress::Running | Progress::Held => Ok(None),
                Progress::Failed(kind) => Err(Fault::new(kind, String::from_utf8_lossy(&body))),
                Progress::Done | Progress::Number(_) => {
                    let handles = reply.handles.into_iter().map(|handle| self.import(handle, &mut Vec::new()));
                    let handles = handles.collect::<io::Result<_>>().map_err(|error| self.give_up(&error))?;
                    Ok(Some(Value { bytes: body.into(), handles }))
                }
            }
        });
        let Some(outcome) = outcome.transpose() else { return Poll::Pending };
        self.forget_waker(call);
        Poll::Ready(outcome)
    }
}

/// A call that is still running on the other side.
struct Running {
    peer: Arc<Peer>,
    id: Option<u64>,
    _life: Life,
}

impl Future for Running {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Outcome> {
        let Some(id) = self.id else {
            return Poll::Ready(Err(Fault::new(FaultKind::Invalid, "the call has already ended")));
        };
        self.peer.expect_wake(id, cx.waker());
        let poll = self.peer.outcome(id, self.peer.ask(&Head::Poll(id), &[]));
        self.id.take_if(|_| poll.is_ready());
        poll
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.peer.forget_waker(id);
            let _ = self.peer.ask(&Head::Cancel(id), &[]);
        }
    }
}
