//! The tokio runtime that a rig's plugins run on, with a real or a paused clock.

use parking_lot::Mutex;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tenon_sdk::__private::start_for_test;
use tokio::runtime::{Builder, Handle, Runtime};

/// A time to let pass, and whom to tell when it has.
type Request = (Duration, mpsc::Sender<()>);

pub struct Clock {
    pub tokio: Handle,
    pub is_paused: bool,
    requests: Option<mpsc::Sender<Request>>,
    keeper: Option<JoinHandle<()>>,
}

impl Clock {
    pub fn start(is_paused: bool) -> Self {
        let mut builder = if is_paused { Builder::new_current_thread() } else { Builder::new_multi_thread() };
        let awaits_idle = Arc::new(Mutex::new(None::<mpsc::Sender<()>>));
        let to_tell = awaits_idle.clone();
        builder.worker_threads(1).start_paused(is_paused);
        builder.on_thread_park(move || to_tell.lock().take().into_iter().for_each(|done| _ = done.send(())));
        let runtime = start_for_test(&mut builder).expect("tokio starts");
        let (tokio, (requests, inbox)) = (runtime.handle().clone(), mpsc::channel());
        let keep = move || {
            keep_time(&runtime, inbox, &awaits_idle);
            runtime.shutdown_background();
        };
        let keeper = thread::Builder::new().name("tenon-clock".into()).spawn(keep).expect("a thread starts");
        Self { tokio, is_paused, requests: Some(requests), keeper: Some(keeper) }
    }

    /// Says whether `time` passed, and all that it woke ran, within `patience` of real time.
    pub fn advance(&self, time: Duration, patience: Duration) -> bool {
        let (done, passed) = mpsc::channel();
        self.requests.iter().for_each(|requests| _ = requests.send((time, done.clone())));
        passed.recv_timeout(patience).is_ok()
    }

    /// Ends the runtime's tasks and threads.
    pub fn stop(&mut self) {
        self.requests = None;
        // A task that never yields would keep a failed test from ending.
        if let Some(keeper) = self.keeper.take().filter(|_| !thread::panicking()) {
            let _ = keeper.join();
        }
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Tokio moves a paused clock to the next timer whenever it is idle, unless a blocking task runs. So one waits for the
/// next request, and the clock moves only during the sleep.
fn keep_time(runtime: &Runtime, mut inbox: mpsc::Receiver<Request>, awaits_idle: &Mutex<Option<mpsc::Sender<()>>>) {
    runtime.block_on(async {
        while let Ok((Ok((time, done)), kept)) = tokio::task::spawn_blocking(move || (inbox.recv(), inbox)).await {
            inbox = kept;
            tokio::time::sleep(time).await;
            *awaits_idle.lock() = Some(done);
        }
    });
}
