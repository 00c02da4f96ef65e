//! Threads that call the plugin all the time, and check each answer.

use anyhow::{Context, Result, anyhow, bail, ensure};
use corpus_api::Subject;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock, RwLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tenon_tests::PATIENCE;

/// The file of the rows that a store has acknowledged: eight bytes each, little-endian.
pub const ACKNOWLEDGED: &str = "acknowledged";
const CALLERS: usize = 4;
/// Leaves the swap some of a small machine's time, and lets each caller have its turn at an unfair lock.
const REST: Duration = Duration::from_micros(200);

pub struct Load {
    shared: Arc<Shared>,
    callers: Vec<JoinHandle<()>>,
}

struct Shared {
    subject: Subject,
    /// Only for a store.
    acknowledged: Option<File>,
    next_number: AtomicU64,
    /// An answer's build must lie between these two.
    swapped: AtomicU32,
    offered: AtomicU32,
    /// The good answers of each caller.
    answers: [AtomicU64; CALLERS],
    first_fault: OnceLock<String>,
    /// Each call holds it for reading.
    calling: RwLock<()>,
    stopping: AtomicBool,
}

impl Load {
    /// A store is asked for each number once, from `first_row` on. Other plugins are asked for small numbers.
    pub fn start(subject: Subject, first_row: Option<u64>) -> Result<Self> {
        let acknowledged = first_row.map(|_| File::options().create(true).append(true).open(ACKNOWLEDGED));
        let shared = Arc::new(Shared {
            subject,
            acknowledged: acknowledged.transpose()?,
            next_number: first_row.unwrap_or(0).into(),
            swapped: 0.into(),
            offered: 0.into(),
            answers: Default::default(),
            first_fault: OnceLock::new(),
            calling: RwLock::new(()),
            stopping: false.into(),
        });
        let spawn = |caller| {
            let shared = shared.clone();
            thread::spawn(move || shared.keep_calling(caller))
        };
        Ok(Self { callers: (0..CALLERS).map(spawn).collect(), shared })
    }

    /// From now on `build` may answer.
    pub fn offered(&self, build: u32) {
        self.shared.offered.store(build, SeqCst);
    }

    /// From now on no earlier build may answer a new call.
    pub fn swapped(&self, build: u32) {
        self.shared.swapped.store(build, SeqCst);
    }

    /// Waits until each caller has begun another call, and has had a good answer.
    pub fn wait_for_answers(&self) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        let wanted = self.shared.answers.each_ref().map(|answers| answers.load(SeqCst) + 2);
        while self.shared.answers.iter().zip(wanted).any(|(answers, wanted)| answers.load(SeqCst) < wanted) {
            self.shared.check()?;
            ensure!(Instant::now() < deadline, "a call hangs");
            thread::sleep(REST);
        }
        Ok(())
    }

    /// Runs `work` while no call does.
    pub fn while_idle<T>(&self, work: impl FnOnce() -> T) -> T {
        let _no_calls = self.shared.calling.write();
        work()
    }

    /// Ends the callers, and gives the number of calls.
    pub fn stop(mut self) -> Result<u64> {
        self.shared.stopping.store(true, SeqCst);
        for caller in self.callers.drain(..) {
            caller.join().map_err(|_| anyhow!("a caller panicked"))?;
        }
        self.shared.check()?;
        Ok(self.shared.answers.iter().map(|answers| answers.load(SeqCst)).sum())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.stopping.store(true, SeqCst);
    }
}

impl Shared {
    fn check(&self) -> Result<()> {
        match self.first_fault.get() {
            Some(fault) => bail!("{fault}"),
            None => Ok(()),
        }
    }

    fn keep_calling(&self, caller: usize) {
        while !self.stopping.load(SeqCst) {
            // The first caller changes threads all the time, so that threads which have been in a build end during swaps.
            let outcome = if caller == 0 { self.call_on_new_thread() } else { self.call() };
            if let Err(fault) = outcome {
                self.first_fault.get_or_init(|| format!("{fault:#}"));
                return;
            }
            self.answers[caller].fetch_add(1, SeqCst);
            thread::sleep(REST);
        }
    }

    fn call_on_new_thread(&self) -> Result<()> {
        thread::scope(|scope| scope.spawn(|| self.call()).join()).map_err(|_| anyhow!("a caller panicked"))?
    }

    fn call(&self) -> Result<()> {
        let _calling = self.calling.read();
        let number = self.next_number.fetch_add(1, SeqCst);
        let n = if self.acknowledged.is_some() { number } else { number % 200 + 1 };
        let oldest = self.swapped.load(SeqCst);
        let answer = self.subject.square(n).with_context(|| format!("a call failed after build {oldest} was in"))?;
        let newest = self.offered.load(SeqCst);
        if let Some(mut acknowledged) = self.acknowledged.as_ref() {
            acknowledged.write_all(&n.to_le_bytes())?;
        }
        ensure!(answer.square == n * n, "a wrong answer for {n}: {answer:?}");
        ensure!((oldest..=newest).contains(&answer.build), "build {} answered in place of {oldest}", answer.build);
        Ok(())
    }
}
