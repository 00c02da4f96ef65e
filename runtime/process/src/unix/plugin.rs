//! A library as the kernel's [`Plugin`], with a process for each fiber.

use super::host::Process;
use crate::Options;
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tenon_bridge::ForeignPlugin;
use tenon_kernel::{BoxFuture, Context, Disposer, Failure, Fault, FaultKind, Manifest, Plugin, Stage};
use tenon_loader::LibraryFile;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A process that has run for this long starts the pauses afresh.
const STABLE: Duration = Duration::from_secs(60);

type Loaded = (Arc<Process>, ForeignPlugin);

pub struct ProcessPlugin {
    /// Kept, so that a restart runs the bytes that were verified, whatever has become of the file.
    file: Arc<LibraryFile>,
    options: Options,
    manifest: Arc<Manifest>,
    /// The process that has described the plugin or checked a config, and that the next `apply` gets.
    spare: Mutex<Option<Loaded>>,
    running: Mutex<Vec<Weak<Process>>>,
    restarts: Arc<AtomicU32>,
}

impl ProcessPlugin {
    pub fn load(file: Arc<LibraryFile>, options: &Options) -> Result<Self, Failure> {
        let loaded = Process::load(&file, options)?;
        let (manifest, spare) = (loaded.1.manifest().clone(), Mutex::new(Some(loaded)));
        Ok(Self {
            file,
            options: options.clone(),
            manifest,
            spare,
            running: Mutex::default(),
            restarts: Arc::default(),
        })
    }

    fn note_running(&self, process: &Arc<Process>) {
        let mut running = self.running.lock();
        running.retain(|known| known.strong_count() > 0);
        running.push(Arc::downgrade(process));
    }

    fn take_spare(&self) -> Result<Loaded, Failure> {
        let spare = self.spare.lock().take();
        let alive = spare.filter(|spare| spare.0.peer.check().is_ok());
        alive.map_or_else(|| Process::load(&self.file, &self.options), Ok)
    }
}

impl Plugin for ProcessPlugin {
    fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    fn check<'a>(&'a self, config: &'a str, state: Option<&'a [u8]>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let loaded = self.take_spare()?;
            let checked = loaded.1.check(config, state).await;
            checked.map_err(|failure| Failure { hung: loaded.0.supervisor.has_hung(), ..failure })?;
            let _previous = self.spare.lock().replace(loaded);
            Ok(())
        })
    }

    fn apply<'a>(
        &'a self,
        context: Context,
        config: &'a str,
        state: Option<&'a [u8]>,
    ) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(async move {
            let loaded = self.take_spare().map_err(|failure| Fault::new(FaultKind::Failed, failure.message))?;
            let (process, plugin) = &loaded;
            let pid = process.supervisor.pid().unwrap_or_default();
            context.defer(&format!("child process {pid}"), process.clone(), Disposer::Hosts)?;
            self.note_running(process);
            let fiber = context.fiber().clone();
            plugin.apply(context, config, state).await?;

            let (restarts, started) = (self.restarts.clone(), Instant::now());
            process.supervisor.watch(move |fault| {
                if started.elapsed() >= STABLE {
                    restarts.store(0, Relaxed);
                }
                let failure = Failure::new(Stage::Run, format!("{fault}; it will be started again"));
                fiber.crash(failure, move || pause(restarts.fetch_add(1, Relaxed)));
            })
        })
    }

    fn stops_first(&self) -> bool {
        let running = Vec::from_iter(self.running.lock().iter().filter_map(Weak::upgrade));
        self.file.stops_first().is_some() || running.iter().any(|process| process.stops_first())
    }

    fn folder(&self) -> Option<PathBuf> {
        Some(self.file.folder())
    }
}

fn pause(restarts: u32) -> Duration {
    FIRST_PAUSE.saturating_mul(2u32.saturating_pow(restarts)).min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    #[test]
    fn pauses_double_up_to_the_longest() {
        let pauses = [0, 1, 2, 8, 9, u32::MAX].map(|restarts| super::pause(restarts).as_millis());
        assert_eq!(pauses, [100, 200, 400, 25_600, 30_000, 30_000]);
    }
}
