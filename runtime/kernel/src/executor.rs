//! The threads that run swaps, `apply` and disposers.
//!
//! One worker normally does everything, in order. A monitor keeps the timers, and adds a worker whenever the others
//! have been stuck in plugin code for a tick, so a hang delays nothing else. Both sleep for good when there is no work.

use async_task::{Runnable, Task};
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::collections::{BTreeMap, VecDeque};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(10);
/// While there are timers the monitor wakes this often. If it is late by as much again, the process was not running.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// Waking a sleeping thread costs more than most jobs, so a thread that expects more looks out for this long first.
const LINGER: Duration = Duration::from_micros(50);
/// `apply` gets as much stack as a main thread has.
const STACK_SIZE: usize = 8 << 20;

#[derive(Clone, Default)]
pub(crate) struct Executor(Arc<Pool>);

#[derive(Default)]
struct Pool {
    queue: Mutex<Queue>,
    has_jobs: AtomicBool,
    for_worker: Condvar,
    for_monitor: Condvar,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Runnable>,
    timers: BTreeMap<(Instant, u64), Waker>,
    jobs_started: u64,
    busy: usize,
    workers: usize,
    monitor_wakes: Option<Instant>,
    /// For how long the process has been found suspended.
    time_lost: Duration,
    stopped: bool,
    threads: Vec<JoinHandle<()>>,
}

impl Queue {
    fn now(&mut self) -> Instant {
        let now = Instant::now() - self.time_lost;
        match self.monitor_wakes.filter(|wakes| now > *wakes + HEARTBEAT) {
            Some(wakes) => {
                self.time_lost += now - wakes;
                wakes
            }
            None => now,
        }
    }
}

impl Executor {
    pub fn start() -> std::io::Result<Self> {
        let executor = Self::default();
        let pool = executor.0.clone();
        let monitor = thread::Builder::new().name("tenon-monitor".into()).spawn(move || pool.monitor())?;
        let mut queue = executor.0.queue.lock();
        queue.threads.push(monitor);
        let added = executor.0.add_worker(&mut queue);
        drop(queue);
        added.inspect_err(|_| executor.stop())?;
        Ok(executor)
    }

    /// Dropping the task cancels it.
    pub fn spawn<T: Send + 'static>(&self, future: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let pool = self.0.clone();
        let (runnable, task) = async_task::spawn(future, move |runnable| pool.push(runnable));
        runnable.schedule();
        task
    }

    /// The time for deadlines. It stands nearly still while the process is suspended, since plugins cannot run then.
    pub fn now(&self) -> Instant {
        self.0.queue.lock().now()
    }

    /// Gives up on `future` at `deadline`, which counts from [`now`](Self::now). A future that may block has to be a spawned task.
    pub async fn until<T>(&self, deadline: Instant, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        let mut timer = Timer { pool: &self.0, key: (deadline, crate::fiber::next_uid()), set: false };
        std::future::poll_fn(|cx| match future.as_mut().poll(cx) {
            Poll::Ready(value) => Poll::Ready(Some(value)),
            Poll::Pending if self.now() >= deadline => Poll::Ready(None),
            Poll::Pending => {
                timer.set(cx.waker());
                Poll::Pending
            }
        })
        .await
    }

    /// Runs plugin code, which may block, for at most `limit`.
    pub async fn bounded<T: Send + 'static>(
        &self,
        limit: Duration,
        future: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        self.until(self.now() + limit, self.spawn(future)).await
    }

    /// Ends the threads. One that is stuck in plugin code ends when that returns.
    pub fn stop(&self) {
        let mut queue = self.0.queue.lock();
        queue.stopped = true;
        self.0.for_worker.notify_all();
        self.0.for_monitor.notify_all();
        let patience = Instant::now() + 10 * TICK;
        while queue.workers > 0 && !self.0.for_monitor.wait_until(&mut queue, patience).timed_out() {}
        let (threads, all_ended) = (std::mem::take(&mut queue.threads), queue.workers == 0);
        let unfinished = (std::mem::take(&mut queue.jobs), std::mem::take(&mut queue.timers));
        drop(queue);
        drop(unfinished);
        threads.into_iter().filter(|_| all_ended).for_each(|thread| drop(thread.join()));
    }
}

thread_local! {
    static IS_WORKER: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Whether this is a thread that runs swaps. It must not wait for one.
pub fn is_swap_thread() -> bool {
    IS_WORKER.get()
}

/// Blocks a thread that is no worker until `future` is done, or gives up at `deadline`.
pub(crate) fn wait_for<T>(deadline: Option<Instant>, future: impl Future<Output = T>) -> Option<T> {
    struct Sleeper(AtomicBool, thread::Thread);
    impl Wake for Sleeper {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::Release);
            self.1.unpark();
        }
    }
    let sleeper = Arc::new(Sleeper(AtomicBool::new(false), thread::current()));
    let (waker, mut future) = (Waker::from(sleeper.clone()), pin!(future));
    loop {
        if let Poll::Ready(done) = future.as_mut().poll(&mut task::Context::from_waker(&waker)) {
            return Some(done);
        }
        linger(|| sleeper.0.load(Ordering::Relaxed));
        while !sleeper.0.swap(false, Ordering::Acquire) {
            match deadline {
                Some(deadline) => thread::park_timeout(deadline.checked_duration_since(Instant::now())?),
                None => thread::park(),
            }
        }
    }
}

/// Spins for a moment, or until `ready`.
fn linger(ready: impl Fn() -> bool) {
    let start = Instant::now();
    while !ready() && start.elapsed() < LINGER {
        // Yielding would give a busy machine the rest of the time slice.
        std::hint::spin_loop();
    }
}

impl Pool {
    fn push(&self, job: Runnable) {
        let mut queue = self.queue.lock();
        if queue.stopped {
            drop(queue);
            return drop(job);
        }
        queue.jobs.push_back(job);
        self.has_jobs.store(true, Ordering::Relaxed);
        if queue.busy == 0 {
            self.for_worker.notify_one();
        } else {
            self.wake_monitor_in(&mut queue, TICK);
        }
    }

    fn wake_monitor_in(&self, queue: &mut Queue, delay: Duration) {
        let time = queue.now() + delay;
        if queue.monitor_wakes.is_none_or(|wakes| wakes > time) {
            queue.monitor_wakes = Some(time);
            self.for_monitor.notify_one();
        }
    }

    fn add_worker(self: &Arc<Self>, queue: &mut Queue) -> std::io::Result<()> {
        let pool = self.clone();
        let worker =
            thread::Builder::new().name("tenon-swap".into()).stack_size(STACK_SIZE).spawn(move || pool.work())?;
        queue.threads.retain(|thread| !thread.is_finished());
        queue.threads.push(worker);
        queue.workers += 1;
        Ok(())
    }

    fn work(&self) {
        IS_WORKER.set(true);
        let mut queue = self.queue.lock();
        while !queue.stopped {
            if let Some(job) = queue.jobs.pop_front() {
                self.has_jobs.store(!queue.jobs.is_empty(), Ordering::Relaxed);
                if !queue.jobs.is_empty() {
                    self.wake_monitor_in(&mut queue, TICK);
                }
                queue.jobs_started += 1;
                queue.busy += 1;
                MutexGuard::unlocked(&mut queue, || job.run());
                queue.busy -= 1;
            } else if queue.workers - queue.busy > 1 {
                break;
            } else {
                MutexGuard::unlocked(&mut queue, || linger(|| self.has_jobs.load(Ordering::Relaxed)));
                if queue.jobs.is_empty() && !queue.stopped {
                    self.for_worker.wait(&mut queue);
                }
            }
        }
        queue.workers -= 1;
        self.for_monitor.notify_all();
    }

    fn monitor(self: Arc<Self>) {
        let mut queue = self.queue.lock();
        let mut progress = (queue.jobs_started, queue.now());
        while !queue.stopped {
            let now = queue.now();
            let progressed = queue.jobs_started != progress.0;
            if progressed || queue.jobs.is_empty() {
                progress = (queue.jobs_started, now);
            } else if now >= progress.1 + TICK {
                progress.1 = now;
                if !self.for_worker.notify_one() && queue.busy == queue.workers {
                    // Out of threads, the next tick tries again.
                    let _ = self.add_worker(&mut queue);
                }
            }
            if let Some(due) = queue.timers.first_entry().filter(|timer| timer.key().0 <= now) {
                let waker = due.remove();
                MutexGuard::unlocked(&mut queue, || waker.wake());
                continue;
            }
            // One more tick after the last job, so that a burst of jobs does not have to wake the monitor for each.
            let tick = (!queue.jobs.is_empty() || progressed).then(|| now + TICK);
            let timer = queue.timers.keys().next().map(|key| key.0.min(now + HEARTBEAT));
            queue.monitor_wakes = tick.into_iter().chain(timer).min();
            match queue.monitor_wakes.map(|time| time + queue.time_lost) {
                Some(time) => drop(self.for_monitor.wait_until(&mut queue, time)),
                None => self.for_monitor.wait(&mut queue),
            }
        }
    }
}

struct Timer<'a> {
    pool: &'a Pool,
    key: (Instant, u64),
    set: bool,
}

impl Timer<'_> {
    fn set(&mut self, waker: &Waker) {
        let waker = waker.clone();
        let mut queue = self.pool.queue.lock();
        let previous = queue.timers.insert(self.key, waker);
        let delay = self.key.0.saturating_duration_since(queue.now()).min(HEARTBEAT);
        self.pool.wake_monitor_in(&mut queue, delay);
        self.set = true;
        // Dropping a waker can schedule its task, which takes the lock.
        drop(queue);
        drop(previous);
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        if self.set {
            let waker = self.pool.queue.lock().timers.remove(&self.key);
            drop(waker);
        }
    }
}
