//! The one way in which a host ends: a signal or a front end asks, and the plugins get a deadline to be disposed.

use crate::output;
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

/// Longer than one disposer's deadline, so that one that is stuck does not cost the others their turn.
const DEADLINE: Duration = Duration::from_secs(10);

/// A request to end the process. Clones share it.
#[derive(Clone, Default)]
pub struct Stop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    code: OnceLock<u8>,
    listeners: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

impl Stop {
    /// One that Ctrl-C and SIGTERM request. A signal that comes after the request ends the process at once.
    pub fn on_signals() -> io::Result<Self> {
        let stop = Self::default();
        let requester = stop.clone();
        listen(move |signal| {
            if !requester.request(128 + signal) {
                force("interrupted again", 128 + signal);
            }
        })?;
        Ok(stop)
    }

    /// Starts the deadline, and says whether this was the first request.
    pub fn request(&self, code: u8) -> bool {
        if self.0.code.set(code).is_err() {
            return false;
        }
        let watchdog = move || {
            thread::sleep(DEADLINE);
            force(&format!("the plugins took more than {DEADLINE:?} to stop"), code.max(1));
        };
        drop(thread::Builder::new().name("tenon-deadline".into()).spawn(watchdog));
        std::mem::take(&mut *self.0.listeners.lock()).into_iter().for_each(|listener| listener());
        true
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
fn listen(on_signal: impl Fn(u8) + Send + 'static) -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let serve = move || signals.forever().for_each(|signal| on_signal(signal as u8));
    thread::Builder::new().name("tenon-signals".into()).spawn(serve).map(drop)
}

#[cfg(not(unix))]
fn listen(on_signal: impl Fn(u8) + Send + 'static) -> io::Result<()> {
    const SIGINT: u8 = 2;
    ctrlc::set_handler(move || on_signal(SIGINT)).map_err(io::Error::other)
}
