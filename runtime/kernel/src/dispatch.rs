//! The five ways in which an event reaches its listeners.

use crate::{Callable, Effect, Entry, Fault, FaultKind, Handle, Outcome, Request, Snapshot, Step, Value, invoke};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

/// How an event is dispatched. In every mode but the waterfall, a failing listener does not skip the others, and the
/// dispatch fails once they have run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Each listener in turn.
    Emit,
    /// All listeners at once.
    Parallel,
    /// Each listener in turn, until one answers. This is both `serial` and `bail`: they differ in whether the caller
    /// can wait.
    FirstAnswer,
    /// Each listener wraps the later ones and the caller's default.
    Waterfall,
}

impl Snapshot {
    /// Dispatches the event in `request`. A waterfall ends in `default`.
    #[inline]
    pub fn dispatch(
        self: &Arc<Self>,
        mode: Mode,
        request: &Request<'_>,
        default: Option<Handle>,
        waker: &Waker,
    ) -> Step {
        match mode {
            Mode::Emit | Mode::FirstAnswer => self.in_turn(mode, request, waker),
            Mode::Parallel => self.at_once(request, waker),
            Mode::Waterfall => self.waterfall(default).call(request, waker),
        }
    }

    /// The whole of a waterfall that ends in `default`.
    #[inline]
    pub fn waterfall(self: &Arc<Self>, default: Option<Handle>) -> Next {
        Next { chain: Arc::new(Chain { listeners: self.clone(), default }), index: 0 }
    }

    /// Takes over a dispatch in turn from a caller that has called the listeners up to `index` itself. That one gave
    /// `step`; all before it ended at once with nothing to say.
    pub fn dispatch_rest(
        self: &Arc<Self>,
        mode: Mode,
        index: usize,
        step: Step,
        request: &Request<'_>,
        waker: &Waker,
    ) -> Step {
        self.clone().resume(mode, index, step, Tally::default(), request, waker)
    }

    #[inline]
    fn in_turn(self: &Arc<Self>, mode: Mode, request: &Request<'_>, waker: &Waker) -> Step {
        let mut tally = Tally::default();
        for (index, entry) in self.entries().iter().enumerate() {
            let Some(listener) = entry.claim() else { continue };
            match listener.call(request, waker) {
                Step::Done(outcome) => tally.add(entry, outcome),
                step => return self.clone().resume(mode, index, step, tally, request, waker),
            }
            if mode == Mode::FirstAnswer && tally.is_answered() {
                break;
            }
        }
        Step::Done(tally.finish(&self.name))
    }

    /// Goes on from the first listener that did not end at once.
    #[cold]
    fn resume(
        self: Arc<Self>,
        mode: Mode,
        index: usize,
        step: Step,
        mut tally: Tally,
        request: &Request<'_>,
        waker: &Waker,
    ) -> Step {
        let (args, caller) = (request.args(), request.caller.cloned());
        Step::start(waker, async move {
            let request = Request { caller: caller.as_ref(), ..Request::new("", &args) };
            let entry = &self.entries()[index];
            tally.add(entry, finish(step, entry, request).await);
            for entry in &self.entries()[index + 1..] {
                if mode == Mode::FirstAnswer && tally.is_answered() {
                    break;
                }
                if let Some(listener) = entry.claim() {
                    tally.add(entry, invoke(&**listener, request).await);
                }
            }
            tally.finish(&self.name)
        })
    }

    fn at_once(self: &Arc<Self>, request: &Request<'_>, waker: &Waker) -> Step {
        let (listeners, args, caller) = (self.clone(), request.args(), request.caller.cloned());
        Step::start(waker, async move {
            let request = Request { caller: caller.as_ref(), ..Request::new("", &args) };
            let calls = listeners.entries().iter().filter_map(|entry| {
                let listener = entry.claim()?;
                Some(async move { (entry, invoke(&**listener, request).await) })
            });
            let mut tally = Tally::default();
            for (entry, outcome) in futures_util::future::join_all(calls.collect::<Vec<_>>()).await {
                tally.add(entry, outcome);
            }
            tally.finish(&listeners.name)
        })
    }
}

async fn finish(step: Step, entry: &Entry, request: Request<'_>) -> Outcome {
    match (step, &entry.target) {
        (Step::Done(outcome), _) => outcome,
        (Step::Running(rest), _) => rest.await,
        (Step::Held, listener) => invoke(&**listener.as_ref().expect("it has just been called"), request).await,
    }
}

impl Entry {
    /// Whether it is a listener that runs once, and that therefore only the kernel may call.
    pub fn is_once(&self) -> bool {
        self.spent.is_some()
    }

    /// The listener, unless it was to run once and has.
    #[inline(always)]
    fn claim(&self) -> Option<&Handle> {
        self.target.as_ref().filter(|_| self.spent.as_ref().is_none_or(|spent| self.spend(spent)))
    }

    #[cold]
    fn misplaced(&self) -> Fault {
        let cause = format!("{} is a waterfall, but {} listens to it in another mode", self.collection, self.fiber);
        Fault::new(FaultKind::Invalid, cause)
    }

    #[cold]
    fn spend(&self, spent: &AtomicBool) -> bool {
        let first = !spent.swap(true, Ordering::Relaxed);
        if first {
            drop(Effect { shared: self.fiber.shared.clone(), id: self.effect }.dispose());
        }
        first
    }
}

#[derive(Default)]
struct Tally {
    answer: Option<Value>,
    faults: Vec<Fault>,
}

impl Tally {
    #[inline]
    fn add(&mut self, entry: &Entry, outcome: Outcome) {
        match outcome {
            Ok(value) if value.bytes.is_empty() => {}
            Ok(value) => self.answer = Some(value),
            Err(fault) => self.faults.push(Fault::new(fault.kind, format!("{}: {fault}", entry.fiber))),
        }
    }

    fn is_answered(&self) -> bool {
        self.answer.is_some()
    }

    #[inline]
    fn finish(self, event: &str) -> Outcome {
        let Some(first) = self.faults.first() else { return Ok(self.answer.unwrap_or_default()) };
        let causes: Vec<&str> = self.faults.iter().map(|fault| fault.message.as_str()).collect();
        Err(Fault::new(first.kind, format!("`{event}` failed in {}", causes.join("; and in "))))
    }
}

struct Chain {
    listeners: Arc<Snapshot>,
    default: Option<Handle>,
}

/// The rest of a waterfall.
#[derive(Clone)]
pub struct Next {
    chain: Arc<Chain>,
    index: usize,
}

impl Next {
    /// The listeners of the whole chain.
    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.chain.listeners
    }

    /// How many listeners come before it.
    pub fn position(&self) -> usize {
        self.index
    }

    /// The rest of the same chain from another position.
    pub fn at(&self, index: usize) -> Self {
        Self { chain: self.chain.clone(), index }
    }

    /// What to call at `position`: a listener and the position after it, or the default.
    #[inline(always)]
    pub fn callee_at(&self, position: usize) -> Result<(&Handle, Option<usize>), Fault> {
        let Chain { listeners, default } = &*self.chain;
        let mut rest = listeners.entries().iter().enumerate().skip(position);
        match (rest.find_map(|(index, entry)| Some((entry.claim()?, entry, index + 1))), default) {
            (Some((listener, entry, after)), _) if entry.intercepts => Ok((listener, Some(after))),
            // It would not call the rest, and so would cut off the gates behind it.
            (Some((_, entry, _)), _) => Err(entry.misplaced()),
            (None, Some(default)) => Ok((default, None)),
            (None, None) => Err(Fault::new(FaultKind::Invalid, format!("`{}` was given no default", listeners.name))),
        }
    }
}

impl Callable for Next {
    fn call(&self, request: &Request<'_>, waker: &Waker) -> Step {
        match self.callee_at(self.index) {
            Ok((callee, after)) => {
                callee.call(&Request { next: after.map(|after| self.at(after)).as_ref(), ..*request }, waker)
            }
            Err(fault) => Step::Done(Err(fault)),
        }
    }
}
