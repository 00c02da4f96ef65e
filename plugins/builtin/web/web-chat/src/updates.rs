//! A page's stream: `GET /api/chat/events?session=ID&from=SEQ`.
//!
//! Each update has what differs from the updates before it. Records are read from the log by number, so a page that
//! connects again with the next number that it lacks gets each exactly once.

use crate::live::{Activity, Now, Partial, ends_reply};
use crate::prompts::Open;
use crate::setup::Setup;
use crate::{Chat, diffs};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tenon_harness::http::{Request, Response};
use tenon_harness::jobs::{JobInfo, JobState};
use tenon_harness::llm::RequestHeader;
use tenon_harness::prelude::*;
use tenon_harness::record::{Logged, Record, StepEnded, StepStarted, TurnEnded, TurnStarted};
use tenon_harness::session::Page;
use tenon_sdk::futures_lite::{future, stream};
use tenon_sdk::tokio::sync::watch;
use tenon_sdk::tokio::{task::spawn_blocking, time::sleep};

/// Changes that come faster than a screen shows them go out together.
const FRAME: Duration = Duration::from_millis(15);
/// Records that are many or large, and that the page has no use for.
const UNSHOWN: [&str; 3] = [RequestHeader::TYPE, StepStarted::TYPE, StepEnded::TYPE];

#[derive(Default, Serialize)]
struct Update {
    /// The plugins may have changed, too.
    #[serde(skip_serializing_if = "Option::is_none")]
    setup: Option<Setup>,
    /// The whole list, in the first update.
    #[serde(skip_serializing_if = "Option::is_none")]
    conversations: Option<Vec<Value>>,
    /// Lines of that list, by id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    changed: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompts: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    records: Option<Vec<Record>>,
    /// The log has further records, which follow at once.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    more: bool,
    /// `null` once no reply is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Option<Growth>>,
    /// The new cards of calls that are running.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    progress: Vec<Value>,
    /// The ids of the jobs that are running. The log does not say that one died with its host.
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<Vec<String>>,
    /// Why the conversation cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// More of the reply that is under way.
#[derive(Serialize)]
struct Growth {
    /// It starts over with this.
    fresh: bool,
    reasoning: String,
    text: String,
    calling: Option<String>,
}

/// How much of a reply the page has.
#[derive(Clone, Default, PartialEq)]
struct Shown {
    number: u64,
    reasoning: usize,
    text: usize,
    calling: Option<String>,
}

/// What one page has been sent.
#[derive(Default)]
struct Cursor {
    session: Option<String>,
    next: u64,
    is_behind: bool,
    /// The last record sent that ended a reply.
    last_end: Option<u64>,
    reply: Option<Shown>,
    /// The number of the last report of a call's progress.
    progress: u64,
    prompts: Option<Vec<String>>,
    list_version: Option<u64>,
    setup_version: Option<u64>,
}

pub fn respond(chat: Arc<Chat>, request: &Request) -> Result<Response> {
    let Ok(next) = request.query.get("from").map_or(Ok(0), |from| from.parse()) else {
        return Ok(Response::error(400, "`from` must be the number of a record."));
    };
    let cursor = Cursor { session: request.query.get("session").cloned(), next, ..Cursor::default() };
    let feed = Feed { live: chat.live.watch(), plugins: chat.host.changes()?, chat, cursor };
    Ok(Response::events(Stream::new(stream::try_unfold(feed, Feed::next))))
}

struct Feed {
    chat: Arc<Chat>,
    cursor: Cursor,
    live: watch::Receiver<()>,
    /// It has an item at once, which makes the first update.
    plugins: Stream<()>,
}

impl Feed {
    async fn next(mut self) -> Result<Option<(Update, Self)>> {
        loop {
            if !self.cursor.is_behind {
                self.wait().await?;
            }
            let (chat, mut cursor) = (self.chat.clone(), self.cursor);
            let update;
            (update, self.cursor) =
                spawn_blocking(move || cursor.advance(&chat).map(|update| (update, cursor))).await??;
            if !update.is_empty() {
                return Ok(Some((update, self)));
            }
        }
    }

    async fn wait(&mut self) -> Result<()> {
        if self.cursor.list_version.is_some() {
            sleep(FRAME).await;
        }
        let plugins = async { self.plugins.try_next().await?.map(|()| true).context("the host has stopped") };
        if future::or(plugins, async { Ok(self.live.changed().await.map(|()| false)?) }).await? {
            self.cursor.setup_version = None;
        }
        Ok(())
    }
}

impl Update {
    fn is_empty(&self) -> bool {
        matches!(
            self,
            Self { setup: None, conversations: None, prompts: None, records: None, reply: None, error: None, .. }
        ) && self.changed.is_empty()
            && self.progress.is_empty()
    }
}

impl Cursor {
    fn advance(&mut self, chat: &Chat) -> Result<Update> {
        let mut update = Update::default();
        let is_first = self.list_version.is_none();
        if let Some(session) = self.session.as_ref().filter(|_| is_first)
            && let Err(error) = chat.close_abandoned_turn(session)
        {
            debug!("the last turn of {session} stays as it is: {error:#}");
        }
        let now = chat.live.now();
        let relisted = self.relisted(&now);
        let has_setup = self.setup_version.replace(now.setup_version) == Some(now.setup_version);
        let was_behind = std::mem::take(&mut self.is_behind) || is_first;
        let has_records = !was_behind && self.activity(&now).is_none_or(|activity| activity.next <= self.next);
        update.prompts = self.new_prompts(&now);
        // Taken before the log is read: a reply that ends in between is then in both, and never in neither.
        let reply = self.activity(&now).and_then(|activity| activity.reply.as_ref()).map(|reply| self.growth(reply));
        let (reported, progress) = self.new_progress(&now);
        drop(now);

        update.setup = (!has_setup).then(|| chat.setup()).transpose()?;
        update.conversations = is_first.then(|| chat.conversations(self.session.as_deref())).transpose()?;
        update.changed = chat.changed(relisted, self.session.as_deref())?;
        if !has_records {
            match self.new_records(chat) {
                Ok(records) => (update.records, update.more) = (records, self.is_behind),
                Err(error) => update.error = Some(format!("{error:#}")),
            }
        }
        let has_job_news = update.records.iter().flatten().any(|record| record.kind == JobInfo::TYPE);
        if let Some(session) = self.session.as_ref().filter(|_| was_behind || has_job_news) {
            update.jobs = Some(chat.running_jobs(session));
        }
        // Until then the page may not have the calls.
        if !self.is_behind {
            (self.progress, update.progress) = (reported, progress);
        }
        let (shown, growth) = reply
            .filter(|(began_at, ..)| !self.is_behind && self.last_end < Some(*began_at))
            .map(|(_, shown, growth)| (shown, growth))
            .unzip();
        if is_first || shown != self.reply {
            (self.reply, update.reply) = (shown, Some(growth));
        }
        Ok(update)
    }

    /// The conversations whose lines have changed since the last update.
    fn relisted(&mut self, now: &Now) -> Vec<String> {
        let since = self.list_version.replace(now.list_version).filter(|since| *since < now.list_version);
        let later = |since| now.relisted.iter().filter(move |(_, version)| **version > since);
        since.into_iter().flat_map(later).map(|(session, _)| session.clone()).collect()
    }

    fn activity<'a>(&self, now: &'a Now) -> Option<&'a Activity> {
        now.activity.get(self.session.as_ref()?)
    }

    /// Where `reply` began, how much there is of it, and the part that is new.
    fn growth(&self, reply: &Partial) -> (u64, Shown, Growth) {
        let Partial { number, began_at, reasoning, text, calling } = reply;
        let known = self.reply.as_ref().filter(|shown| shown.number == *number);
        let growth = Growth {
            fresh: known.is_none(),
            reasoning: reasoning[known.map_or(0, |shown| shown.reasoning)..].into(),
            text: text[known.map_or(0, |shown| shown.text)..].into(),
            calling: calling.clone(),
        };
        (
            *began_at,
            Shown { number: *number, reasoning: reasoning.len(), text: text.len(), calling: calling.clone() },
            growth,
        )
    }

    /// The number of the last report, and those that the page lacks.
    fn new_progress(&self, now: &Now) -> (u64, Vec<Value>) {
        let (mut last, mut reports) = (self.progress, Vec::new());
        for (call_id, progress) in self.activity(now).iter().flat_map(|activity| &activity.calls) {
            if progress.number > self.progress {
                last = last.max(progress.number);
                reports.push(json!({"callId": call_id, "at": progress.at, "card": progress.card}));
            }
        }
        (last, reports)
    }

    fn new_prompts(&mut self, now: &Now) -> Option<Vec<Value>> {
        let ids = Vec::from_iter(now.prompts.iter().map(|open| open.id.clone()));
        let describe = |open: &Open| json!({"id": open.id, "agent": open.prompt.agent(), "prompt": open.prompt});
        (self.prompts.replace(ids.clone()) != Some(ids)).then(|| now.prompts.iter().map(describe).collect())
    }

    fn new_records(&mut self, chat: &Chat) -> Result<Option<Vec<Record>>> {
        let Some(session) = &self.session else { return Ok(None) };
        let Page { mut records, more } = chat.sessions.page(session, self.next)?;
        self.is_behind = more;
        self.next = records.last().map_or(self.next, |last| last.seq + 1);
        self.last_end = records.iter().rfind(|record| ends_reply(record)).map(|record| record.seq).or(self.last_end);
        records.retain(|record| !UNSHOWN.contains(&record.kind.as_str()));
        records.iter_mut().for_each(diffs::add_hunks);
        Ok(Some(records))
    }
}

impl Chat {
    /// Taking hold of a log closes the turn that a crash left open. It leaves a turn of this host alone, and fails while
    /// another process runs one.
    fn close_abandoned_turn(&self, session: &str) -> Result<()> {
        let last = |kind: &str| self.sessions.latest(session, kind).map(|record| record.map(|record| record.seq));
        if last(TurnStarted::TYPE)? > last(TurnEnded::TYPE)? {
            drop(self.sessions.hold(session)?);
        }
        Ok(())
    }

    fn running_jobs(&self, session: &str) -> Vec<String> {
        let jobs = self.jobs.get().and_then(|jobs| jobs.list(Some(session.into())).ok()).unwrap_or_default();
        jobs.into_iter().filter(|job| job.state == JobState::Running).map(|job| job.id).collect()
    }
}
