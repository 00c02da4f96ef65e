//! Provides `sessions`: each conversation is a folder with an append-only log.

mod delegated;
mod file;
mod index;
mod log;
mod search;
mod seen;
mod store;
mod unfinished;

use file::Folder;
use index::{Change, Index};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Poll;
use store::Store;
use tenon_harness::agent::TurnEnd;
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, InboxAdded, Logged, Record, Title};
use tenon_harness::session::{Created, Header, History, Page, SessionSearch, SessionsService, Summary, Visible};
use tenon_harness::unfinished::{CallProgress, ReplyProgress};
use tenon_sdk::futures_lite::stream;

const PAGE_BYTES: u64 = 4 << 20;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Where conversations are kept; by default `sessions` in the home folder.
    dir: Option<PathBuf>,
}

/// It is exclusive because of its locks, so its own swap waits until no turn runs.
#[tenon_sdk::plugin(name = "session", provides(Sessions, SessionSearch), exclusive)]
fn apply(ctx: Context, Config(settings): Config<Settings>) -> Result<()> {
    let root = settings.dir.map_or_else(|| Ok(paths::home()?.join("sessions")), |dir| paths::expand(&dir))?;
    SessionSearch::provide(&ctx, search::Search::new(root.clone()))?;
    let store = Arc::new(Store::new(ctx.clone(), root));
    let (for_replies, for_calls) = (store.clone(), store.clone());
    ctx.on(move |more: ReplyProgress| for_replies.view(&more.session.clone(), |log| log.keep_reply(more)))?;
    ctx.on(move |now: CallProgress| for_calls.view(&now.session.clone(), |log| log.keep_card(now)))?;
    Sessions::provide(&ctx, Service(store)).map(drop)
}

struct Service(Arc<Store>);

impl Service {
    fn new_header(&self, cwd: PathBuf, parent: Option<String>) -> Result<Header> {
        let ancestors = match parent {
            Some(parent) => [self.0.folder(&parent)?.header()?.ancestors, vec![parent]].concat(),
            None => Vec::new(),
        };
        let created_at = file::now();
        let id = format!("{created_at:011x}-{:08x}", fastrand::u32(..));
        Ok(Header { version: file::VERSION, id, created_at, cwd, ancestors, forked_from: None, seed_length: 0 })
    }

    fn start(&self, header: Header, seed: impl Read, noted: &[Record], index: Option<Index>) -> Result<Header> {
        let folder = Folder::new(&self.0.root, &header.id)?;
        delegated::register(&self.0.root, &header)?;
        folder.create(&header, seed).with_context(|| format!("cannot write a session in {}", self.0.root.display()))?;
        delegated::begin(&folder);
        index.map(|index| self.0.adopt(&header.id, index)).transpose()?;
        noted.iter().for_each(|record| folder.note(record));
        self.0.announce(&Created(header.clone()));
        Ok(header)
    }

    fn one(&self, session: &str, find: impl FnOnce(&Index) -> Option<u64>) -> Result<Option<Record>> {
        let found = self.0.view(session, |log| find(&log.index).map(|seq| log.select([seq])).transpose())?;
        found.and_then(|found| found.records().next()).transpose()
    }
}

fn visible(record: Record) -> Result<Visible> {
    let message = Change::of(&record)?.into_message().context("the log was changed while it was in use")?;
    Ok(Visible { seq: record.seq, message })
}

/// How many records a fork copies.
fn seed_length(index: &Index, through: Option<u64>) -> Result<u64> {
    let Some(through) = through else { return Ok(index.open_turn(index.next_seq()).unwrap_or(index.next_seq())) };
    ensure!(through < index.next_seq(), "the session has no record {through}");
    match index.open_turn(through + 1) {
        Some(open) => bail!("a fork cannot end inside the turn that starts at record {open}"),
        None => Ok(through + 1),
    }
}

impl SessionsService for Service {
    fn create(&self, cwd: Option<PathBuf>, parent: Option<String>) -> Result<Header> {
        let cwd = cwd.map_or_else(std::env::current_dir, std::path::absolute).context("no working directory")?;
        self.start(self.new_header(cwd, parent)?, io::empty(), &[], None)
    }

    fn list(&self) -> Result<Vec<Summary>> {
        let folders = Folder::all(&self.0.root)?.into_iter();
        let summary = |folder: Folder| {
            let pass_over = |error: &Error| if folder.log().exists() { warn!("{error:#}") } else { folder.sweep() };
            folder.summary().inspect_err(pass_over).ok()
        };
        let mut summaries = Vec::from_iter(folders.filter_map(summary));
        summaries.sort_by(|a, b| (b.updated_at, &b.header.id).cmp(&(a.updated_at, &a.header.id)));
        Ok(summaries)
    }

    fn describe(&self, session: &str) -> Result<Summary> {
        self.0.folder(session)?.summary()
    }

    fn hold(&self, session: &str) -> Result<Stream<()>> {
        let hold = self.0.hold(session)?;
        // Announces a repair.
        hold.write(|_| ());
        Ok(Stream::new(stream::poll_fn(move |_| {
            let _kept = &hold;
            Poll::Pending
        })))
    }

    fn append(&self, session: &str, records: Vec<Draft>) -> Result<u64> {
        self.0.hold(session)?.write(|log| log.append(records))
    }

    fn sync(&self, session: &str) -> Result<u64> {
        self.0.hold(session)?.write(|log| log.sync())
    }

    fn end_turn(&self, session: &str, end: TurnEnd) -> Result<()> {
        self.0.hold(session)?.write(|log| log.end_turn(end))
    }

    fn read(&self, session: &str, from: u64, types: Option<Vec<String>>) -> Result<Vec<Record>> {
        let selection = self.0.view(session, |log| {
            let all = from..log.index.next_seq();
            let Some(types) = types else { return log.select(all) };
            let mut seqs = Vec::from_iter(types.iter().flat_map(|kind| log.index.of_kind(kind, all.clone())).copied());
            seqs.sort();
            seqs.dedup();
            log.select(seqs)
        })?;
        selection.records().collect()
    }

    fn page(&self, session: &str, from: u64) -> Result<Page> {
        let (more, selection) = self.0.view(session, |log| {
            let seqs = log.index.stretch(from, PAGE_BYTES);
            Ok((seqs.end < log.index.next_seq(), log.select(seqs)?))
        })?;
        Ok(Page { records: selection.records().collect::<Result<_>>()?, more })
    }

    fn latest(&self, session: &str, kind: &str) -> Result<Option<Record>> {
        self.one(session, |index| index.of_kind(kind, 0..u64::MAX).last().copied())
    }

    fn history(&self, session: &str, from: u64, until: u64) -> Result<History> {
        let (from_start, selection, next) = self.0.view(session, |log| {
            let (from_start, seqs) = log.index.seen.between(from, until);
            Ok((from_start, log.select(seqs)?, until.min(log.index.next_seq())))
        })?;
        let messages = selection.records().map(|record| visible(record?)).collect::<Result<_>>()?;
        Ok(History { from_start, messages, next })
    }

    fn last_message(&self, session: &str, source: &str) -> Result<Option<Message>> {
        let record =
            self.one(session, |index| index.seen.sources().find(|(name, _)| *name == source).map(|(_, seq)| seq))?;
        Ok(record.map(visible).transpose()?.map(|visible| visible.message))
    }

    fn sources(&self, session: &str) -> Result<BTreeMap<String, u64>> {
        self.0.view(session, |log| Ok(log.index.seen.sources().map(|(name, seq)| (name.into(), seq)).collect()))
    }

    fn context_tokens(&self, session: &str) -> Result<u64> {
        self.0.view(session, |log| Ok(log.index.seen.tokens()))
    }

    fn fork(&self, session: &str, through: Option<u64>, parent: Option<String>) -> Result<Header> {
        let (seed_length, bytes, noted, index) = self.0.view(session, |log| {
            let (index, length) = (&log.index, seed_length(&log.index, through)?);
            let (prompts, titles) = (index.of_kind(InboxAdded::TYPE, 0..length), index.of_kind(Title::TYPE, 0..length));
            let noted = log.select(prompts.iter().take(8).chain(titles.last()).copied())?;
            Ok((
                length,
                index.offset(0)..index.offset(length),
                noted,
                (length == index.next_seq()).then(|| index.clone()),
            ))
        })?;
        let source = self.0.folder(session)?;
        let header = self.new_header(source.header()?.cwd, parent)?;
        let mut file = File::open(source.log())?;
        file.seek(SeekFrom::Start(bytes.start))?;
        let (seed, noted) = (file.take(bytes.end - bytes.start), noted.records().collect::<Result<Vec<_>>>()?);
        self.start(Header { forked_from: Some(session.into()), seed_length, ..header }, seed, &noted, index)
    }

    fn delete(&self, session: &str) -> Result<()> {
        let all = || Ok(self.list()?.into_iter().map(|summary| summary.header).collect());
        let delegated = delegated::of(&self.0.root, &self.0.folder(session)?, all)?;
        self.0.delete(session, false)?;
        for id in delegated {
            self.0.delete(&id, true).unwrap_or_else(|error| warn!("{error:#}"));
        }
        Ok(())
    }
}
