//! Provides `fs`: this machine's files, under the policy of each call.

#[cfg(unix)]
mod folder;
#[cfg(not(unix))]
#[path = "folder_by_path.rs"]
mod folder;
mod read;
mod search;
mod write;

use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tenon_harness::fs::{FileSearch, Fs, FsService, Lines, MatchedLine, Matches, Text, Version, Window};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Access, Policy};

#[tenon_sdk::plugin(name = "fs-local", provides(Fs))]
fn apply(ctx: Context) -> Result<()> {
    Fs::provide(&ctx, Service::default()).map(drop)
}

#[derive(Default)]
struct Service {
    /// Held from the comparison to the rename, so that of two agents that write over one version, one fails.
    writing: Arc<Mutex<()>>,
}

/// Tells work on another thread that its caller has gone.
#[derive(Default)]
struct Cancel(AtomicBool);

impl Cancel {
    fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

async fn in_background<T: Send + 'static>(work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static) -> Result<T> {
    struct CancelOnDrop(Arc<Cancel>);
    impl Drop for CancelOnDrop {
        fn drop(&mut self) {
            self.0.0.store(true, Ordering::Relaxed);
        }
    }
    let cancel = Arc::new(Cancel::default());
    let _caller = CancelOnDrop(cancel.clone());
    tenon_sdk::tokio::task::spawn_blocking(move || work(&cancel)).await?
}

fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}

impl FsService for Service {
    async fn read_lines(&self, policy: Policy, path: PathBuf, window: Window) -> Result<Lines> {
        let file = policy.locate(&path, Access::Read)?;
        in_background(move |cancel| read::lines(file, window, cancel)).await.with_context(|| cannot("read", &path))
    }

    async fn load(&self, policy: Policy, path: PathBuf) -> Result<Option<Text>> {
        let file = policy.locate(&path, Access::Write)?;
        in_background(move |_| read::whole(file)).await.with_context(|| cannot("change", &path))
    }

    async fn write(&self, policy: Policy, path: PathBuf, text: String, over: Option<String>) -> Result<Version> {
        let (file, writing) = (policy.locate(&path, Access::Write)?, self.writing.clone());
        let write = move |_: &Cancel| write::atomically(file, &text, over.as_deref(), &writing);
        in_background(write).await.with_context(|| cannot("write", &path))
    }

    async fn glob(&self, policy: Policy, search: FileSearch) -> Result<Matches<PathBuf>> {
        in_background(move |cancel| search::glob(&policy, &search, cancel)).await
    }

    async fn grep(&self, policy: Policy, search: FileSearch) -> Result<Matches<MatchedLine>> {
        in_background(move |cancel| search::grep(&policy, &search, cancel)).await
    }
}
