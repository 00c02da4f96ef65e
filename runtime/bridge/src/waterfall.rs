//! A waterfall on its way down.
//!
//! One handle serves each listener in turn as its `next`, which saves an allocation for each. It works once for the
//! listener whose turn it is, so that an outer one cannot call it again and so step over a gate.

use crate::object::Object;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use tenon_kernel::{Fault, Fiber, Handle, Next, Request, Step};

const ENDED: usize = usize::MAX;

pub(crate) struct Waterfall {
    pub chain: Next,
    position: AtomicUsize,
}

impl Waterfall {
    #[inline]
    pub fn new(chain: Next) -> Self {
        Self { position: AtomicUsize::new(chain.position()), chain }
    }

    /// Moves on for `caller`. Returns what to call, and for a listener the position after it.
    #[inline(always)]
    pub fn advance(&self, caller: Option<&Arc<Fiber>>) -> Result<(&Handle, Option<usize>), Fault> {
        let position = self.position.load(Relaxed);
        let in_turn = self.chain.snapshot().entries().get(position.wrapping_sub(1)).map(|listener| listener.owner());
        if position != self.chain.position() && !in_turn.zip(caller).is_some_and(|(one, other)| Arc::ptr_eq(one, other))
        {
            return Err(crate::codec::invalid("`next` has already been called"));
        }
        let (callee, after) = self.chain.callee_at(position)?;
        self.position.store(after.unwrap_or(ENDED), Relaxed);
        Ok((callee, after))
    }

    /// Calls a callee that `advance` gave, in the kernel's terms.
    pub fn call_callee(&self, callee: &Handle, after: Option<usize>, request: &Request<'_>, waker: &Waker) -> Step {
        callee.call(&Request { next: after.map(|after| self.chain.at(after)).as_ref(), ..*request }, waker)
    }

    pub fn call(&self, request: &Request<'_>, waker: &Waker) -> Step {
        let caller =
            request.caller.and_then(Object::of).and_then(Object::as_context).map(|context| context.inner.fiber());
        match self.advance(caller) {
            Ok((callee, after)) => self.call_callee(callee, after, request, waker),
            Err(fault) => Step::Done(Err(fault)),
        }
    }
}
