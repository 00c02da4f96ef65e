//! The child's side: it maps the library that it is sent, and stands in for the host.

use super::control::{self, Control};
use super::lane::{Limits, garbled};
use super::message::{Answer, Head, Message, PLUGIN, Progress, STOPS_FIRST, VERSION, clipped, failed};
use super::peer::{Peer, Side};
use parking_lot::Mutex;
use std::any::Any;
use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use tenon_bridge::guest::{self, Job, Upstream};
use tenon_kernel::{Fault, FaultKind, Handle, Request, Step, Value, Work};
use tenon_loader::{Footprint, Helper, LibraryFile, LoadError, Loader};

/// How long the host's word holds on whether it wants a level of log records.
const LOG_FILTER_LIFE: Duration = Duration::from_secs(1);

thread_local! {
    /// The step that this thread has just asked the host to let it run.
    static JOB: Cell<Option<Job>> = const { Cell::new(None) };
}

pub fn serve_if_child() {
    let Some(version) = control::parent_version() else { return };
    let child = Arc::<Child>::default();
    let served = match version {
        VERSION => serve(child.clone()),
        _ => Err(io::Error::other(format!("it speaks protocol {VERSION} and its host {version}; use the host's own"))),
    };
    if let Err(error) = &served {
        eprintln!("error: the child program cannot go on: {error}");
    }
    child.exit(served.is_err().into())
}

fn serve(child: Arc<Child>) -> io::Result<()> {
    // The end of the control socket ends the child too, but not one that has been stopped.
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let name = std::env::args_os().next().unwrap_or_default().to_string_lossy().replace("tenon-child:", "");
    Peer::new(&name, child, Control::new(socket.into()), Limits { wait: None, message_len: usize::MAX }).listen()
}

#[derive(Default)]
struct Child {
    helpers: Mutex<Vec<Helper>>,
    loader: Mutex<Option<Loader>>,
    footprint: OnceLock<Arc<Footprint>>,
}

impl Child {
    fn load(&self, peer: &Arc<Peer>, path: PathBuf, bytes: Vec<u8>, loader: Loader) -> Result<(), String> {
        let describe = |error: LoadError| format!("{}; {}", error.cause, error.fix);
        let file = LibraryFile::from_bytes(path, bytes, std::mem::take(&mut self.helpers.lock())).map_err(describe)?;
        let mapped = loader.map(&file);
        *self.loader.lock() = Some(loader);
        let mapped = mapped.map_err(describe)?;
        self.footprint.get_or_init(|| mapped.footprint().clone());
        let host = Box::new(FarHost { peer: peer.clone(), log_filter: Mutex::default() });
        // SAFETY: the loader has checked the ABI version, and the library is never unloaded.
        let plugin = unsafe { guest::enter(mapped.entry(), host) }?;
        peer.tables(|tables| tables.handles.insert(PLUGIN, plugin));
        Ok(())
    }

    /// Ends the process without running exit handlers, since the plugin's threads are still running.
    fn exit(&self, code: i32) -> ! {
        // SAFETY: none of these takes a pointer but null, which means all streams. The alarm ends a flush that is stuck.
        unsafe {
            libc::alarm(1);
            drop(self.loader.lock().take());
            libc::fflush(std::ptr::null_mut());
            libc::_exit(code)
        }
    }
}

impl Side for Child {
    fn start(&self, target: &Handle, request: &Request<'_>, next: Option<Handle>, waker: &Waker) -> Step {
        if request.method == STOPS_FIRST {
            let reason = self.footprint.get().and_then(|footprint| footprint.stops_first()).unwrap_or_default();
            return Step::Done(Ok(Value { bytes: reason.as_bytes().into(), handles: Vec::new() }));
        }
        guest::start(target, request, next, waker)
    }

    fn serve(&self, peer: &Arc<Peer>, Message { head, body }: Message) -> io::Result<Option<Answer>> {
        match head {
            Head::Step => JOB.take().ok_or_else(|| garbled("there is no step to run"))?.run(),
            Head::File { name, path } => {
                self.helpers.lock().push(Helper::from_bytes(name, path.into(), body));
                return Ok(None);
            }
            Head::Load { path, copies_in, vouched } => {
                let (copies_in, vouched) = (copies_in.map(Into::into), vouched.into_iter().map(Into::into).collect());
                let loader = Loader::new(tenon_loader::Options { copies_in, vouched });
                if let Err(cause) = self.load(peer, path.into(), body, loader) {
                    return Ok(Some(failed(&Fault::new(FaultKind::Failed, cause))));
                }
            }
            _ => return Err(garbled("a message is not for a child")),
        }
        Ok(Some(Progress::Done.answer()))
    }

    fn life(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        None
    }

    fn give_up(&self, _: &io::Error) -> Fault {
        self.exit(1)
    }
}

struct FarHost {
    peer: Arc<Peer>,
    /// For each level, whether the host wants it, and when it said so.
    log_filter: Mutex<[Option<(bool, Instant)>; 5]>,
}

impl Upstream for FarHost {
    fn call(&self, target: &Handle, request: &Request<'_>, next: Option<Handle>, waker: Option<&Waker>) -> Step {
        self.peer.call(|| self.peer.lend(target), request, next, waker)
    }

    fn enter(&self, context: &Handle, work: Work, waker: Option<&Waker>, job: Job) -> Poll<bool> {
        let peer = &self.peer;
        let Some(context) = peer.id_there(context) else { return Poll::Ready(false) };
        let id = peer.next_id();
        waker.inspect(|waker| peer.expect_wake(id, waker));
        let outer = JOB.replace(Some(job));
        let answer = peer.ask(&Head::Enter { context, timer: work == Work::Timer, waker: waker.map(|_| id) }, &[]);
        JOB.set(outer);
        let progress = answer.map(|(reply, _)| reply.progress);
        if let Ok(Progress::Held) = progress {
            return Poll::Pending;
        }
        peer.forget_waker(id);
        Poll::Ready(matches!(progress, Ok(Progress::Done)))
    }

    fn log_enabled(&self, level: u32) -> bool {
        let index = level.clamp(1, 5) as usize - 1;
        let known = self.log_filter.lock()[index].filter(|(_, since)| since.elapsed() < LOG_FILTER_LIFE);
        known.map(|(enabled, _)| enabled).unwrap_or_else(|| {
            let answer = self.peer.ask(&Head::LogEnabled(level), &[]);
            let enabled = answer.is_ok_and(|(reply, _)| matches!(reply.progress, Progress::Number(1)));
            self.log_filter.lock()[index] = Some((enabled, Instant::now()));
            enabled
        })
    }

    fn log(&self, level: u32, module: &str, message: &str) {
        let _ = self.peer.on_lane(|lane| lane.send(&Head::Log { level, module: module.into() }, clipped(message)));
    }
}
