//! The one way in which a host ends: a signal or a front end asks, and the plugins get a deadline to be disposed.

use crate::output;
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

/// Longer than one disposer's deadline, so that one that is stuck does not cost the others their turn.
const DEADLINE: Duration = Duration::from_secs(10);
/// GNU `timeout` signals a process and then its group, and wrappers pass on a signal that the process has had already.
const ECHO: Duration = Duration::from_millis(500);
/// A closing terminal and its shell both send it, and systemd may send it after SIGTERM. It never means impatience.
const HANG_UP: u8 = 1;

/// A request to end the process. Clones share it.
#[derive(Clone, Default)]
pub struct Stop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    code: OnceLock<u8>,
    listeners: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

impl Stop {
    /// One that Ctrl-C, SIGTERM and SIGHUP request. A second interrupt ends the process at once.
    pub fn on_signals() -> io::Result<Self> {
        let stop = Self::default();
        let requester = stop.clone();
        let mut first: Option<(u8, Instant)> = None;
        listen(move |signal| {
            let Some((earlier, since)) = first else {
                first = Some((signal, Instant::now()));
                requester.request(128 + signal);
                return;
            };
            let is_echo = signal == earlier && since.elapsed() < ECHO;
            if !is_echo && signal != HANG_UP {
                force("interrupted again", 128 + signal);
            }
        })?;
        Ok(stop)
    }

    /// Starts the deadline. Only the first request counts.
    pub fn request(&self, code: u8) {
        if self.0.code.set(code).is_err() {
            return;
        }
        let watchdog = move || {
            thread::sleep(DEADLINE);
            force(&format!("the plugins took more than {DEADLINE:?} to stop"), code.max(1));
        };
        drop(thread::Builder::new().name("tenon-deadline".into()).spawn(watchdog));
        std::mem::take(&mut *self.0.listeners.lock()).into_iter().for_each(|listener| listener());
    }

    /// Calls `listener` when the request comes, or now if it has.
    pub fn on_request(&self, listener: impl FnOnce() + Send + 'static) {
        let mut listeners = self.0.listeners.lock();
        if self.code().is_some() { listener() } else { listeners.push(Box::new(listener)) }
    }

    /// The exit code, once the request has come.
    pub fn code(&self) -> Option<u8> {
        self.0.code.get().copied()
    }

    /// Waits for the request, and gives its exit code.
    pub fn wait(&self) -> u8 {
        *self.0.code.wait()
    }
}

fn force(reason: &str, code: u8) -> ! {
    // Stderr may be what is stuck, so the message gets only a moment.
    let (message, (said, heard)) = (format!("error: {reason}; exiting now"), std::sync::mpsc::channel::<()>());
    drop(thread::Builder::new().spawn(move || (output::note(message), drop(said))));
    let _ = heard.recv_timeout(Duration::from_millis(200));
    // Exit handlers are the plugins' code too.
    #[cfg(unix)]
    signal_hook::low_level::exit(code.into());
    #[cfg(not(unix))]
    std::process::exit(code.into());
}

#[cfg(unix)]
fn listen(mut on_signal: impl FnMut(u8) + Send + 'static) -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    // `nohup` asks for the process to outlive its terminal.
    if !is_ignored(SIGHUP) {
        signals.add_signal(SIGHUP)?;
    }
    let serve = move || signals.forever().for_each(|signal| on_signal(signal as u8));
    thread::Builder::new().name("tenon-signals".into()).spawn(serve).map(drop)
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: the struct holds only integers and optional pointers, for which zero is valid.
    let mut current: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: with no new action, the call only writes the present one to `current`.
    unsafe { libc::sigaction(signal, std::ptr::null(), &mut current) };
    current.sa_sigaction == libc::SIG_IGN
}

#[cfg(not(unix))]
fn listen(mut on_signal: impl FnMut(u8) + Send + 'static) -> io::Result<()> {
    const SIGINT: u8 = 2;
    ctrlc::set_handler(move || on_signal(SIGINT)).map_err(io::Error::other)
}
