//! The service through which plugins see and change their own tree.

use crate::boot::Tree;
use crate::commands::plugin;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;
use tenon_harness::host::{HostService, Inspection};
use tenon_loader::LibraryFile;
use tenon_runtime::Runtime;
use tenon_sdk::Stream;
use tokio::sync::{oneshot, watch};

pub struct OwnTree {
    pub tree: Tree,
    pub changed: watch::Sender<()>,
}

impl OwnTree {
    fn runtime(&self) -> Result<Arc<Runtime>> {
        self.tree.runtime().context("the host is not running; wait for `Launcher::booted`")
    }
}

/// A change waits for a swap, which may wait for the caller's thread.
async fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, outcome) = oneshot::channel();
    std::thread::Builder::new().name("tenon-change".into()).spawn(move || sender.send(work()).is_ok())?;
    outcome.await?
}

/// A refusal as one line for each problem. Its excerpts would show a file that was never saved.
fn in_plain_words(error: anyhow::Error) -> anyhow::Error {
    let Some(refused) = error.downcast_ref::<plugin::Refused>() else { return error };
    let mut text = String::from("nothing was changed:");
    for problem in &refused.cause.problems {
        text += &match &problem.plugin {
            Some(id) => format!("\n{id}: {}", problem.cause),
            None => format!("\n{}", problem.cause),
        };
    }
    anyhow::Error::msg(text)
}

impl HostService for OwnTree {
    fn status(&self) -> Result<Value> {
        Ok(serde_json::to_value(self.runtime()?.status())?)
    }

    fn changes(&self) -> Result<Stream<()>> {
        let mut changes = self.changed.subscribe();
        changes.mark_changed();
        Ok(Stream::new(futures_lite::stream::unfold(changes, async |mut changes: watch::Receiver<()>| {
            changes.changed().await.ok().map(|()| (Ok(()), changes))
        })))
    }

    fn asset(&self, plugin: &str, name: &str) -> Result<Option<String>> {
        let text = self.runtime()?.asset(plugin, name).map(String::from_utf8).transpose();
        text.with_context(|| format!("{name} of {plugin} is not UTF-8"))
    }

    fn protected_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.runtime()?.sources();
        paths.extend(self.tree.other_sources());
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    fn check_trusted(&self, path: PathBuf) -> Result<()> {
        self.tree.profile.check_trusted(&path)
    }

    async fn set_enabled(&self, id: String, enabled: bool) -> Result<()> {
        let tree = self.tree.clone();
        on_own_thread(move || plugin::set_enabled(tree, &id, enabled)).await.map_err(in_plain_words)
    }

    fn config_schema(&self, id: &str) -> Result<Option<Value>> {
        Ok(self.runtime()?.config_schema(id).map(|schema| serde_json::from_str(&schema)).transpose()?)
    }

    async fn configure(&self, id: String, merge: Value) -> Result<PathBuf> {
        ensure!(merge.is_object(), "the changes to a config are a mapping of its keys");
        let tree = self.tree.clone();
        on_own_thread(move || plugin::configure(tree, &id, &merge)).await.map_err(in_plain_words)
    }

    async fn inspect(&self, file: PathBuf) -> Result<Inspection> {
        let file = on_own_thread(move || Ok(LibraryFile::read(file)?)).await?;
        file.check_loadable()?;
        let (manifest, status) = (file.manifest(), self.runtime()?.status());
        Ok(Inspection {
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            hash: file.hash().to_string(),
            inject: manifest.inject.clone(),
            provides: manifest.provides.clone(),
            intercepts: manifest.intercepts.clone(),
            patch: file.embedded().patch.map(str::to_owned),
            replaces: status.plugins.iter().any(|plugin| plugin.name == manifest.name),
        })
    }

    async fn install(&self, file: PathBuf, hash: String) -> Result<()> {
        let (profile, runtime) = (self.tree.profile.clone(), self.runtime()?);
        on_own_thread(move || {
            let library = LibraryFile::read(&file)?;
            ensure!(library.hash().to_string() == hash, "{} has changed since it was inspected", file.display());
            plugin::install(profile, &library, &runtime)
        })
        .await
    }
}
