//! The requests that both sides serve alike.

use super::control::Control;
use super::handles::Proxy;
use super::lane::garbled;
use super::message::{Answer, Call, Head, Message, Progress, Reply, check_len, failed};
use super::peer::{self, Peer};
use std::io;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};
use tenon_kernel::{BoxFuture, Fault, FaultKind, Outcome, Request, Step};

/// Endless recursion between the two sides must not overflow the host's stack.
const MAX_DEPTH: usize = 64;

struct FarWaker(Arc<Control>, u64);

impl Wake for FarWaker {
    fn wake(self: Arc<Self>) {
        self.0.wake(self.1);
    }
}

impl Peer {
    /// The other side's waker with this id.
    pub fn waker(&self, id: u64) -> Waker {
        Arc::new(FarWaker(self.control.clone(), id)).into()
    }

    /// Blocks until `poll` is ready or the other side has ended.
    pub fn block_on<T>(&self, mut poll: impl FnMut(&Waker) -> Poll<T>) -> io::Result<T> {
        let mut id = None;
        let result = tenon_bridge::block_on(std::future::poll_fn(|cx| match poll(cx.waker()) {
            Poll::Ready(value) => Poll::Ready(Ok(value)),
            Poll::Pending => {
                self.expect_wake(*id.get_or_insert_with(|| self.next_id()), cx.waker());
                self.check().map_or_else(|fault| Poll::Ready(Err(io::Error::other(fault))), |()| Poll::Pending)
            }
        }));
        id.inspect(|id| self.forget_waker(*id));
        result
    }

    /// `None` if the message takes no reply.
    pub fn serve(self: &Arc<Self>, message: Message) -> io::Result<Option<Answer>> {
        let running = |id| self.tables(|tables| tables.calls.remove(&id));
        Ok(Some(match message.head {
            Head::Call(call) => {
                let mut new = Vec::new();
                let (reply, body) = self.serve_call(call, &message.body, &mut new)?;
                (Reply { released: new.into_iter().filter_map(Proxy::give_back).collect(), ..reply }, body)
            }
            Head::Poll(id) => {
                let mut rest = running(id).ok_or_else(|| garbled("a call is unknown"))?;
                match rest.as_mut().poll(&mut task::Context::from_waker(&self.waker(id))) {
                    Poll::Ready(outcome) => self.answer(outcome)?,
                    Poll::Pending => self.goes_on(id, rest),
                }
            }
            Head::Cancel(id) => {
                drop(running(id));
                Progress::Done.answer()
            }
            Head::Release(id) => {
                drop(self.release(id));
                Progress::Done.answer()
            }
            Head::Duplicate(id) => Progress::Number(self.keep(self.handle(id)?)).answer(),
            _ => return self.side.serve(self, message),
        }))
    }

    fn serve_call(self: &Arc<Self>, call: Call, bytes: &[u8], new: &mut Vec<Arc<Proxy>>) -> io::Result<Answer> {
        let mut import = |reference| self.import(reference, new);
        let target = import(call.target)?;
        let handles = call.handles.into_iter().map(&mut import).collect::<io::Result<Vec<_>>>()?;
        let (caller, next) = (call.caller.map(&mut import).transpose()?, call.next.map(&mut import).transpose()?);
        if peer::depth() > MAX_DEPTH {
            let cause = format!("calls to and from the process of `{}` are nested over {MAX_DEPTH} deep", self.plugin);
            return Ok(failed(&Fault::new(FaultKind::Failed, cause)));
        }
        let request = Request { method: &call.method, bytes, handles: &handles, caller: caller.as_ref(), next: None };
        let start = |waker: &Waker| self.side.start(&target, &request, next.clone(), waker);
        let Some(id) = call.id else { return self.answer(self.run_to_end(start)?) };
        match start(&self.waker(id)) {
            Step::Done(outcome) => self.answer(outcome),
            Step::Running(rest) => Ok(self.goes_on(id, rest)),
            Step::Held => Ok(Progress::Held.answer()),
        }
    }

    fn run_to_end(&self, start: impl Fn(&Waker) -> Step) -> io::Result<Outcome> {
        let mut step = Step::Held;
        self.block_on(|waker| {
            if let Step::Running(rest) = &mut step {
                return rest.as_mut().poll(&mut task::Context::from_waker(waker));
            }
            match start(waker) {
                Step::Done(outcome) => return Poll::Ready(outcome),
                unfinished => step = unfinished,
            }
            Poll::Pending
        })
    }

    fn goes_on(&self, id: u64, rest: BoxFuture<'static, Outcome>) -> Answer {
        self.tables(|tables| tables.calls.insert(id, rest));
        Progress::Running.answer()
    }

    fn answer(self: &Arc<Self>, outcome: Outcome) -> io::Result<Answer> {
        match outcome.and_then(|value| check_len(&self.plugin, &value.bytes, value.handles.len()).map(|()| value)) {
            Err(fault) => Ok(failed(&fault)),
            Ok(value) => {
                let handles = value.handles.into_iter().map(|handle| self.give(handle)).collect::<io::Result<_>>()?;
                Ok((Reply { handles, ..Reply::default() }, value.bytes.into_vec()))
            }
        }
    }
}
