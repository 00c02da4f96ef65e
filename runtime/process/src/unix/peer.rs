//! The other process, as either side sees it: lanes to it, and what it refers to here.

use super::control::{Control, Signal};
use super::lane::{Lane, Limits, garbled};
use super::message::{Answer, Head, Message};
use parking_lot::Mutex;
use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};
use tenon_kernel::{BoxFuture, Fault, FaultKind, Handle, Outcome, Request, Step};

/// Each costs a socket, and a sleeping thread on the other side.
const MAX_IDLE_LANES: usize = 8;
/// A plugin gets as much stack as a main thread has.
const STACK_SIZE: usize = 8 << 20;

/// What the host and the child do differently.
pub trait Side: Send + Sync {
    /// Starts a call on a handle of this side's.
    fn start(&self, target: &Handle, request: &Request<'_>, next: Option<Handle>, waker: &Waker) -> Step;
    /// Serves a message that only this side gets. `None` if it takes no reply.
    fn serve(&self, peer: &Arc<Peer>, message: Message) -> io::Result<Option<Answer>>;
    /// What keeps the other process running.
    fn life(&self) -> Option<Arc<dyn Any + Send + Sync>>;
    /// Ends the child, and says why it has ended.
    fn give_up(&self, error: &io::Error) -> Fault;
}

pub struct Peer {
    pub plugin: String,
    pub side: Arc<dyn Side>,
    pub control: Arc<Control>,
    limits: Limits,
    next_id: AtomicU64,
    /// `None` once the other process has ended.
    tables: Mutex<Option<Tables>>,
    ended: OnceLock<Fault>,
}

/// Dropping or waking what is in these runs plugins' code, so that is never done under their lock.
#[derive(Default)]
pub struct Tables {
    /// Ours, that the other side holds.
    pub handles: HashMap<u64, Handle>,
    /// The other side's calls that are running here, by its ids.
    pub calls: HashMap<u64, BoxFuture<'static, Outcome>>,
    /// Each is woken once: by the other side, or at its end.
    pub wakers: HashMap<u64, Waker>,
    idle: Vec<Arc<Lane>>,
    lanes: Vec<Weak<Lane>>,
}

thread_local! {
    /// The lanes whose requests this thread is serving, outermost first.
    static SERVING: RefCell<Vec<(*const Peer, Arc<Lane>)>> = const { RefCell::new(Vec::new()) };
}

/// How many requests this thread is inside of.
pub fn depth() -> usize {
    SERVING.try_with(|serving| serving.borrow().len()).unwrap_or(0)
}

struct Turn;

impl Drop for Turn {
    fn drop(&mut self) {
        SERVING.with_borrow_mut(Vec::pop);
    }
}

impl Peer {
    pub fn new(plugin: &str, side: Arc<dyn Side>, control: Arc<Control>, limits: Limits) -> Arc<Self> {
        let (next_id, tables) = (AtomicU64::new(1), Mutex::new(Some(Tables::default())));
        Arc::new(Self { plugin: plugin.into(), side, control, limits, next_id, tables, ended: OnceLock::new() })
    }

    pub fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Relaxed)
    }

    /// `None` if the other process has ended; `change` is then dropped, outside the lock.
    pub fn tables<T>(&self, change: impl FnOnce(&mut Tables) -> Option<T>) -> Option<T> {
        let mut locked = self.tables.lock();
        let tables = locked.as_mut()?;
        change(tables)
    }

    /// Fails if the other process has ended.
    pub fn check(&self) -> Result<(), Fault> {
        self.ended.get().cloned().map_or(Ok(()), Err)
    }

    pub fn give_up(&self, error: &io::Error) -> Fault {
        self.check().err().unwrap_or_else(|| self.side.give_up(error))
    }

    /// From now on every request fails with `fault`.
    pub fn end(&self, fault: Fault) {
        self.ended.get_or_init(|| fault);
    }

    /// After [`end`](Self::end), wakes all who wait and lets go of all that the other process held.
    pub fn clear(&self) {
        let Some(mut tables) = self.tables.lock().take() else { return };
        self.control.close();
        tables.lanes.iter().filter_map(Weak::upgrade).for_each(|lane| lane.close());
        tables.wakers.drain().for_each(|(_, waker)| waker.wake());
        tables.calls.clear();
    }

    /// Sends a request, and serves those that it causes until its reply comes.
    pub fn ask(self: &Arc<Self>, head: &Head, body: &[u8]) -> Result<Answer, Fault> {
        self.on_lane(|lane| lane.send(head, body).and_then(|()| self.await_reply(lane)))
    }

    /// Gives `talk` the lane that this thread is serving, or else one of its own.
    pub fn on_lane<T>(&self, talk: impl FnOnce(&Arc<Lane>) -> io::Result<T>) -> Result<T, Fault> {
        self.check()?;
        let innermost = SERVING.try_with(|serving| {
            serving.borrow().iter().rfind(|(peer, _)| std::ptr::eq(*peer, self)).map(|(_, lane)| lane.clone())
        });
        if let Ok(Some(lane)) = innermost {
            return talk(&lane).map_err(|error| self.give_up(&error));
        }
        let lane = self.tables(|tables| tables.idle.pop()).map_or_else(|| self.open_lane(), Ok)?;
        let result = talk(&lane).map_err(|error| self.give_up(&error))?;
        self.tables(|tables| (tables.idle.len() < MAX_IDLE_LANES).then(|| tables.idle.push(lane)));
        Ok(result)
    }

    fn open_lane(&self) -> Result<Arc<Lane>, Fault> {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, NotConnected, WouldBlock};
        self.control.open_lane().and_then(|socket| self.add_lane(socket)).map_err(|error| match error.kind() {
            BrokenPipe | ConnectionReset | NotConnected | WouldBlock => self.give_up(&error),
            _ => Fault::new(FaultKind::Unavailable, format!("no socket could be made for `{}`: {error}", self.plugin)),
        })
    }

    fn add_lane(&self, socket: UnixStream) -> io::Result<Arc<Lane>> {
        let lane = Arc::new(Lane::new(socket, self.limits)?);
        let added = self.tables(|tables| {
            tables.lanes.retain(|lane| lane.strong_count() > 0);
            tables.lanes.push(Arc::downgrade(&lane));
            Some(())
        });
        added.map(|()| lane).ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }

    pub fn await_reply(self: &Arc<Self>, lane: &Arc<Lane>) -> io::Result<Answer> {
        // The waits add up, so that a loop which logs or calls back is a hang too.
        let mut waited = Duration::ZERO;
        loop {
            let since = Instant::now();
            match lane.receive(true)? {
                Message { head: Head::Reply(reply), body } => return Ok((reply, body)),
                message => {
                    waited += since.elapsed();
                    if self.limits.wait.is_some_and(|limit| waited > limit) {
                        return Err(io::ErrorKind::WouldBlock.into());
                    }
                    self.take_turn(lane, message)?;
                }
            }
        }
    }

    fn take_turn(self: &Arc<Self>, lane: &Arc<Lane>, message: Message) -> io::Result<()> {
        let entered = SERVING.try_with(|serving| serving.borrow_mut().push((Arc::as_ptr(self), lane.clone())));
        let turn = entered.ok().map(|()| Turn);
        let answer = self.serve(message)?;
        drop(turn);
        answer.map_or(Ok(()), |(reply, body)| lane.send(&Head::Reply(reply), &body))
    }

    /// Follows the control socket until the other side is gone.
    pub fn listen(self: &Arc<Self>) -> io::Result<()> {
        while let Some(signal) = self.control.receive() {
            match signal {
                Signal::Wake(id) => self.tables(|tables| tables.wakers.remove(&id)).into_iter().for_each(Waker::wake),
                Signal::Lane(socket) => {
                    let (peer, lane) = (self.clone(), self.add_lane(socket)?);
                    let thread = std::thread::Builder::new().name("tenon-lane".into()).stack_size(STACK_SIZE);
                    thread.spawn(move || peer.attend(&lane).map_err(|error| peer.give_up(&error)))?;
                }
            }
        }
        Ok(())
    }

    /// Serves a lane that the other side opened, until it closes it.
    fn attend(self: &Arc<Self>, lane: &Arc<Lane>) -> io::Result<()> {
        loop {
            match lane.receive(false) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                Ok(Message { head: Head::Reply(_), .. }) => return Err(garbled("a reply came without a request")),
                message => self.take_turn(lane, message?)?,
            }
        }
    }
}
