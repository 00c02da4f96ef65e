//! Starts a child process, reaps it, and says why it ended.

use super::control;
use super::message::VERSION;
use super::peer::Peer;
use crate::ChildProgram;
use parking_lot::{Condvar, Mutex};
use rustix::process::{Pid, WaitId, WaitIdOptions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tenon_kernel::{Fault, FaultKind};

/// How long a child gets to end by itself, and to be gone once it is killed.
const GRACE: Duration = Duration::from_secs(2);

type OnCrash = Box<dyn FnOnce(&Fault) + Send>;

pub struct Supervisor {
    /// The plugin and its build.
    subject: String,
    hang_deadline: Duration,
    state: Mutex<State>,
    reaped: Condvar,
}

#[derive(Default)]
struct State {
    /// Until it is reaped, so that its id is never signalled once another process may have it.
    child: Option<Child>,
    /// Why the host killed it.
    verdict: Option<String>,
    hung: bool,
    ended: Option<Fault>,
    on_crash: Option<OnCrash>,
}

impl Supervisor {
    pub fn new(subject: String, hang_deadline: Duration) -> Arc<Self> {
        Arc::new(Self { subject, hang_deadline, state: Mutex::default(), reaped: Condvar::new() })
    }

    /// One thread both starts and reaps the child: the signal that it asks for at its parent's death follows the thread.
    pub fn start(
        self: &Arc<Self>,
        program: Option<&ChildProgram>,
        socket: UnixStream,
        peer: Arc<Peer>,
    ) -> io::Result<()> {
        let mut command = command(program, socket, &peer.plugin)?;
        let (this, (report, started)) = (self.clone(), mpsc::channel());
        std::thread::Builder::new().name("tenon-reaper".into()).spawn(move || {
            let spawned = command.spawn().map_err(|error| {
                io::Error::other(format!(
                    "the child program {} did not start: {error}",
                    command.get_program().display()
                ))
            });
            drop(command);
            let child = match spawned {
                Ok(child) => child,
                Err(error) => return drop(report.send(Err(error))),
            };
            let pid = Pid::from_child(&child);
            this.state.lock().child = Some(child);
            drop(report.send(Ok(())));
            this.reap(pid, &peer);
        })?;
        started.recv().map_err(io::Error::other)?
    }

    fn reap(&self, pid: Pid, peer: &Peer) {
        let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        // This fails if the application has the system reap its children; the child has ended then too.
        let _ = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), exited));
        let mut state = self.state.lock();
        let status = state.child.take().and_then(|mut child| child.wait().ok());
        let fault = self.fault(state.verdict.take().unwrap_or_else(|| describe(status)));
        peer.end(fault.clone());
        state.ended = Some(fault.clone());
        let on_crash = state.on_crash.take();
        drop(state);
        on_crash.into_iter().for_each(|on_crash| on_crash(&fault));
        self.reaped.notify_all();
        peer.clear();
    }

    fn fault(&self, cause: String) -> Fault {
        Fault::new(FaultKind::Unavailable, format!("{} {cause}", self.subject))
    }

    pub fn pid(&self) -> Option<u32> {
        self.state.lock().child.as_ref().map(Child::id)
    }

    pub fn has_hung(&self) -> bool {
        self.state.lock().hung
    }

    /// Has `on_crash` called if the child ends before it is dismissed. Fails if it already has.
    pub fn watch(&self, on_crash: impl FnOnce(&Fault) + Send + 'static) -> Result<(), Fault> {
        let mut state = self.state.lock();
        state.ended.clone().map_or(Ok(()), Err)?;
        state.on_crash = Some(Box::new(on_crash));
        Ok(())
    }

    /// Kills a child with which `error` leaves no way to go on, and waits until it is gone.
    pub fn give_up(&self, error: &io::Error) -> Fault {
        let mut state = self.state.lock();
        if state.child.is_some() {
            match error.kind() {
                io::ErrorKind::WouldBlock => {
                    state.hung = true;
                    let verdict = format!("hung: its process did not answer within {:?}", self.hang_deadline);
                    state.verdict.get_or_insert(verdict + ", and was killed");
                }
                io::ErrorKind::InvalidData => {
                    state.verdict.get_or_insert(format!("broke the protocol ({error}), and its process was killed"));
                }
                // It is most likely ending, and its own status says best why.
                _ => drop(self.reaped.wait_for(&mut state, GRACE)),
            }
        }
        if let Some(child) = &mut state.child {
            drop(child.kill());
            state.verdict.get_or_insert(format!("lost its connection ({error}), and its process was killed"));
            self.reaped.wait_for(&mut state, GRACE);
        }
        state.ended.clone().unwrap_or_else(|| self.fault(state.verdict.clone().unwrap_or_default()))
    }

    /// Asks the child to end, kills it if it does not, and waits until it is gone.
    pub fn dismiss(&self, ask: impl FnOnce()) {
        let mut state = self.state.lock();
        let on_crash = state.on_crash.take();
        state.verdict.get_or_insert_with(|| "has been stopped".into());
        ask();
        if state.child.is_some() && self.reaped.wait_for(&mut state, GRACE).timed_out() {
            state.child.iter_mut().for_each(|child| drop(child.kill()));
            self.reaped.wait_for(&mut state, GRACE);
        }
        drop((state, on_crash));
    }
}

fn command(program: Option<&ChildProgram>, socket: UnixStream, plugin: &str) -> io::Result<Command> {
    let Some(ChildProgram { path, args }) = program else {
        return Err(io::Error::other(
            "this host has no program for child processes; give its builder a `child_program`",
        ));
    };
    if control::parent_version().is_some() {
        return Err(io::Error::other("this program was started as a child, and has not called `serve_if_child`"));
    }
    let mut command = Command::new(match path {
        Some(path) => path.clone(),
        None if cfg!(target_os = "linux") => "/proc/self/exe".into(),
        None => std::env::current_exe()?,
    });
    command.arg0(format!("tenon-child:{plugin}")).args(args);
    command.env(control::VARIABLE, format!("{VERSION}:{}", control::inode(&socket)?));
    // The host's standard output is for results. A group of its own keeps Ctrl-C from ending it before its disposers.
    command.stdin(OwnedFd::from(socket)).stdout(io::stderr()).process_group(0);
    Ok(command)
}

fn describe(status: Option<ExitStatus>) -> String {
    match status.map(|status| (status, status.signal())) {
        Some((status, Some(_))) => format!("crashed: its process was ended by {}", status.to_string().replace(':', "")),
        Some((status, None)) => format!("crashed: its process exited with code {}", status.code().unwrap_or_default()),
        None => "crashed: its process has ended".into(),
    }
}
