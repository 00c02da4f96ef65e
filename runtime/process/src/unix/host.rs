//! The host's side: what it does for a child, and how it starts one.

use super::control::Control;
use super::handles::Proxy;
use super::lane::{Limits, garbled};
use super::message::{Answer, Head, Message, PLUGIN, Progress, Ref, Reply, STOPS_FIRST};
use super::peer::{Peer, Side};
use super::supervisor::Supervisor;
use crate::{MAX_MESSAGE_LEN, Options};
use std::any::Any;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;
use tenon_bridge::{ForeignPlugin, remote};
use tenon_kernel::{Callable, Failure, Fault, Handle, Request, Stage, Step, Value, Work};
use tenon_loader::LibraryFile;

/// Room for the head of a message, beyond its handles.
const HEAD_ALLOWANCE: usize = 1 << 20;

/// A child process. It ends when this is dropped, which its fiber and all its objects and calls prevent.
pub struct Process {
    pub supervisor: Arc<Supervisor>,
    pub peer: Arc<Peer>,
    /// A second id of the plugin's object, which is never released.
    plugin: OnceLock<u64>,
}

struct Host {
    supervisor: Arc<Supervisor>,
    process: Weak<Process>,
    log: remote::Log,
}

impl Process {
    /// Starts a child, and has it map `file`.
    pub fn load(file: &LibraryFile, options: &Options) -> Result<(Arc<Self>, ForeignPlugin), Failure> {
        let process = Self::start(file, options).map_err(|error| Failure::new(Stage::Load, error.to_string()))?;
        let loaded = process.send(file, &options.loader).and_then(|()| {
            if let Ok((Reply { progress: Progress::Number(id), .. }, _)) =
                process.peer.ask(&Head::Duplicate(PLUGIN), &[])
            {
                process.plugin.get_or_init(|| id);
            }
            let object = Arc::new(Proxy::new(&process.peer, PLUGIN, None, None));
            remote::describe(object, file.manifest(), &file.hash().short())
        });
        match loaded {
            Ok(plugin) => Ok((process, plugin)),
            Err(failure) => Err(Failure { hung: process.supervisor.has_hung(), ..failure }),
        }
    }

    /// Asks whether its library holds something that another process could not have.
    pub fn stops_first(&self) -> bool {
        let Some(&plugin) = self.plugin.get() else { return false };
        let question = Request { method: STOPS_FIRST, ..Request::default() };
        let answer = self.peer.call(|| Ref::Lent(plugin), &question, None, None);
        matches!(answer, Step::Done(Ok(reason)) if !reason.bytes.is_empty())
    }

    fn start(file: &LibraryFile, options: &Options) -> io::Result<Arc<Self>> {
        let (name, (near, far)) = (&file.manifest().name, UnixStream::pair()?);
        // The system takes a time-out of zero for none.
        let deadline = options.hang_deadline.max(Duration::from_millis(1));
        near.set_write_timeout(Some(deadline))?;
        let supervisor = Supervisor::new(format!("plugin `{name}` (build {})", file.hash().short()), deadline);
        let process = Arc::new_cyclic(|process| {
            let host = Host { supervisor: supervisor.clone(), process: process.clone(), log: remote::Log::of(name) };
            let limits = Limits { wait: Some(deadline), message_len: MAX_MESSAGE_LEN + HEAD_ALLOWANCE };
            Self {
                supervisor,
                plugin: OnceLock::new(),
                peer: Peer::new(name, Arc::new(host), Control::new(near), limits),
            }
        });
        process.supervisor.start(options.program.as_ref(), far, process.peer.clone())?;
        let peer = process.peer.clone();
        let listen = move || peer.give_up(&peer.listen().err().unwrap_or(io::ErrorKind::UnexpectedEof.into()));
        std::thread::Builder::new().name("tenon-control".into()).spawn(listen)?;
        Ok(process)
    }

    fn send(&self, file: &LibraryFile, loader: &tenon_loader::Options) -> Result<(), Failure> {
        let failure = |cause: String| Failure::new(Stage::Load, cause);
        let mut helpers = Vec::new();
        for helper in file.helpers() {
            let needs = |error: &tenon_loader::LoadError| {
                failure(format!("it needs {}, but {}; {}", helper.path().display(), error.cause, error.fix))
            };
            helpers.push((
                Head::File { name: helper.name().into(), path: helper.path().into() },
                helper.bytes().map_err(needs)?,
            ));
        }
        let load = Head::Load {
            path: file.path().into(),
            copies_in: loader.copies_in.clone().map(PathBuf::into_os_string),
            vouched: loader.vouched.iter().map(Into::into).collect(),
        };
        let answer = self.peer.on_lane(|lane| {
            helpers.iter().try_for_each(|(head, bytes)| lane.send(head, bytes))?;
            lane.send(&load, file.bytes())?;
            self.peer.await_reply(lane)
        });
        match answer.map_err(|fault| failure(fault.message))? {
            (reply, _) if matches!(reply.progress, Progress::Done) => Ok(()),
            (_, cause) => Err(failure(String::from_utf8_lossy(&cause).into())),
        }
    }
}

/// As a fiber's first effect it has nothing to do but be dropped last.
impl Callable for Process {
    fn call(&self, _: &Request<'_>, _: &Waker) -> Step {
        Step::Done(Ok(Value::default()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.supervisor.dismiss(|| self.peer.control.hang_up());
    }
}

impl Side for Host {
    fn start(&self, target: &Handle, request: &Request<'_>, next: Option<Handle>, waker: &Waker) -> Step {
        remote::start(target, request, next, waker)
    }

    fn serve(&self, peer: &Arc<Peer>, Message { head, body }: Message) -> io::Result<Option<Answer>> {
        match head {
            Head::Enter { context, timer, waker } => {
                enter(peer, &peer.handle(context)?, if timer { Work::Timer } else { Work::Task }, waker).map(Some)
            }
            Head::LogEnabled(level) => Ok(Some(Progress::Number(self.log.enabled(level).into()).answer())),
            Head::Log { level, module } => {
                self.log.record(level, &module, &String::from_utf8_lossy(&body));
                Ok(None)
            }
            _ => Err(garbled("a message is not for the host")),
        }
    }

    fn life(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(self.process.upgrade()?)
    }

    fn give_up(&self, error: &io::Error) -> Fault {
        self.supervisor.give_up(error)
    }
}

/// Runs a step of the child's task or timer under a lease, so that a swap waits for it and a hang is noticed.
fn enter(peer: &Arc<Peer>, context: &Handle, work: Work, waker: Option<u64>) -> io::Result<Answer> {
    let fiber = remote::fiber_of(context).ok_or_else(|| garbled("a handle is no context"))?;
    let admitted = match waker {
        Some(id) => fiber.admit(work, &peer.waker(id)),
        None => Poll::Ready(peer.block_on(|waker| fiber.admit(work, waker))?),
    };
    Ok(match admitted {
        Poll::Pending => Progress::Held,
        Poll::Ready(Err(fault)) => Progress::Failed(fault.kind),
        Poll::Ready(Ok(lease)) => {
            remote::during(lease, || peer.ask(&Head::Step, &[])).map_err(io::Error::other)?;
            Progress::Done
        }
    }
    .answer())
}
