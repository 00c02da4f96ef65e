//! Provides `sessions`: each conversation is a folder with an append-only log.

mod file;
mod store;
mod view;
mod writer;

use file::Folder;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Poll;
use store::Store;
use tenon_harness::agent::TurnEnd;
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, Logged, Record, TurnEnded, TurnStarted};
use tenon_harness::session::{Created, Deleted, Header, History, SessionsService, Summary};
use tenon_sdk::futures_lite::stream;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Where conversations are kept; by default `sessions` in the home folder.
    dir: Option<PathBuf>,
}

/// It is exclusive because of its locks, so its own swap waits until no turn runs.
#[tenon_sdk::plugin(name = "session", provides(Sessions), exclusive)]
fn apply(ctx: Context, Config(settings): Config<Settings>) -> Result<()> {
    let root = settings.dir.map_or_else(|| Ok(paths::home()?.join("sessions")), |dir| paths::expand(&dir))?;
    Sessions::provide(&ctx, Service(Arc::new(Store::new(ctx.clone(), root)))).map(drop)
}

struct Service(Arc<Store>);

impl Service {
    fn start(&self, cwd: PathBuf, parent: Option<String>, source: Option<&str>, seed: &[Record]) -> Result<Header> {
        let ancestors = match parent {
            Some(parent) => [self.0.folder(&parent)?.header()?.ancestors, vec![parent]].concat(),
            None => Vec::new(),
        };
        let created_at = file::now();
        let header = Header {
            version: file::VERSION,
            id: format!("{created_at:011x}-{:08x}", fastrand::u32(..)),
            created_at,
            cwd,
            ancestors,
            forked_from: source.map(Into::into),
            seed_length: seed.len() as u64,
        };
        let folder = Folder::new(&self.0.root, &header.id)?;
        folder.create(&header, seed).with_context(|| format!("cannot write a session in {}", self.0.root.display()))?;
        self.0.announce(&Created(header.clone()));
        Ok(header)
    }
}

impl SessionsService for Service {
    fn create(&self, cwd: Option<PathBuf>, parent: Option<String>) -> Result<Header> {
        let cwd = cwd.map_or_else(std::env::current_dir, std::path::absolute).context("no working directory")?;
        self.start(cwd, parent, None, &[])
    }

    fn list(&self) -> Result<Vec<Summary>> {
        let entries = match std::fs::read_dir(&self.0.root) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot list {}", self.0.root.display()))?,
        };
        let folders = entries.flatten().filter_map(|entry| self.0.folder(entry.file_name().to_str()?).ok());
        let summary = |folder: Folder| folder.summary().inspect_err(|error| warn!("{error:#}")).ok();
        let mut summaries = Vec::from_iter(folders.filter_map(summary));
        summaries.sort_by(|a, b| (b.updated_at, &b.header.id).cmp(&(a.updated_at, &a.header.id)));
        Ok(summaries)
    }

    fn describe(&self, session: &str) -> Result<Summary> {
        self.0.folder(session)?.summary()
    }

    fn hold(&self, session: &str) -> Result<Stream<()>> {
        let hold = self.0.hold(session)?;
        Ok(Stream::new(stream::poll_fn(move |_| {
            let _kept = &hold;
            Poll::Pending
        })))
    }

    fn append(&self, session: &str, records: Vec<Draft>) -> Result<u64> {
        self.0.hold(session)?.write(|writer| writer.append(records))
    }

    fn sync(&self, session: &str) -> Result<u64> {
        self.0.hold(session)?.write(|writer| writer.sync())
    }

    fn end_turn(&self, session: &str, end: TurnEnd) -> Result<()> {
        self.0.hold(session)?.write(|writer| writer.end_turn(end))
    }

    fn read(&self, session: &str, from: u64, types: Option<Vec<String>>) -> Result<Vec<Record>> {
        let wanted = |kind: &str| types.as_ref().is_none_or(|types| types.iter().any(|wanted| wanted == kind));
        self.0.read(session, from, wanted)
    }

    fn latest(&self, session: &str, kind: &str) -> Result<Option<Record>> {
        self.0.view(session, |view| view.latest.get(kind).cloned())
    }

    fn history(&self, session: &str, from: u64, until: u64) -> Result<History> {
        self.0.view(session, |view| view.history(from, until))
    }

    fn last_message(&self, session: &str, source: &str) -> Result<Option<Message>> {
        self.0.view(session, |view| view.last_message(source).cloned())
    }

    fn fork(&self, session: &str, through: Option<u64>, parent: Option<String>) -> Result<Header> {
        let mut records = self.0.read(session, 0, |_| true)?;
        if let Some(through) = through {
            ensure!(through < records.len() as u64, "the session {session} has no record {through}");
            records.truncate(through as usize + 1);
        }
        let last_edge = records.iter().rfind(|record| [TurnStarted::TYPE, TurnEnded::TYPE].contains(&&*record.kind));
        if let Some(open) = last_edge.filter(|record| record.kind == TurnStarted::TYPE).map(|record| record.seq) {
            ensure!(through.is_none(), "a fork cannot end inside the turn that starts at record {open}");
            records.truncate(open as usize);
        }
        self.start(self.0.folder(session)?.header()?.cwd, parent, Some(session), &records)
    }

    fn delete(&self, session: &str) -> Result<()> {
        self.0.delete(session)?;
        self.0.announce(&Deleted(session.into()));
        Ok(())
    }
}
