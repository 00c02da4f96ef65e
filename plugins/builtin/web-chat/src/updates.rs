//! A page's stream: `GET /api/chat/events?session=ID&from=SEQ`.
//!
//! Each update has what differs from the updates before it. Records are read from the log by number, so a page that
//! connects again with the next number that it lacks gets each exactly once.

use crate::Chat;
use crate::live::{Activity, Now, Partial, ends_reply};
use crate::prompts::Open;
use crate::setup::Setup;
use std::sync::Arc;
use std::time::Duration;
use tenon_harness::http::{Request, Response};
use tenon_harness::llm::RequestHeader;
use tenon_harness::prelude::*;
use tenon_harness::record::{Logged, Record, StepEnded, StepStarted};
use tenon_harness::session::{Header, Summary};
use tenon_sdk::futures_lite::{future, stream};
use tenon_sdk::tokio::sync::watch;
use tenon_sdk::tokio::{task::spawn_blocking, time::sleep};

/// Changes that come faster than a screen shows them go out together.
const FRAME: Duration = Duration::from_millis(15);
/// How much of its first prompt stands in for a conversation's title.
const MAX_WORDS_CHARS: usize = 60;
/// Records that are many or large, and that the page has no use for.
const UNSHOWN: [&str; 3] = [RequestHeader::TYPE, StepStarted::TYPE, StepEnded::TYPE];

#[derive(Default, Serialize)]
struct Update {
    /// The plugins may have changed, too.
    #[serde(skip_serializing_if = "Option::is_none")]
    setup: Option<Setup>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conversations: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompts: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    records: Option<Vec<Record>>,
    /// `null` once no reply is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Option<Growth>>,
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
    /// The last record sent that ended a reply.
    last_end: Option<u64>,
    reply: Option<Shown>,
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
            if self.cursor.list_version.is_some() {
                sleep(FRAME).await;
            }
            let plugins = async { self.plugins.try_next().await?.map(|()| true).context("the host has stopped") };
            if future::or(plugins, async { Ok(self.live.changed().await.map(|()| false)?) }).await? {
                self.cursor.setup_version = None;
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
}

impl Update {
    fn is_empty(&self) -> bool {
        matches!(
            self,
            Self { setup: None, conversations: None, prompts: None, records: None, reply: None, error: None }
        )
    }
}

impl Cursor {
    fn advance(&mut self, chat: &Chat) -> Result<Update> {
        let mut update = Update::default();
        let is_first = self.list_version.is_none();
        let now = chat.live.now();
        let has_list = self.list_version.replace(now.list_version) == Some(now.list_version);
        let has_setup = self.setup_version.replace(now.setup_version) == Some(now.setup_version);
        let has_records = !is_first && self.activity(&now).is_none_or(|activity| activity.next <= self.next);
        update.prompts = self.new_prompts(&now);
        // Taken before the log is read: a reply that ends in between is then in both, and never in neither.
        let reply = self.activity(&now).and_then(|activity| activity.reply.as_ref()).map(|reply| self.growth(reply));
        drop(now);

        update.setup = (!has_setup).then(|| chat.setup()).transpose()?;
        update.conversations = (!has_list).then(|| self.conversations(chat)).transpose()?;
        if !has_records {
            match self.new_records(chat) {
                Ok(records) => update.records = records,
                Err(error) => update.error = Some(format!("{error:#}")),
            }
        }
        let (shown, growth) = reply
            .filter(|(began_at, ..)| self.last_end < Some(*began_at))
            .map(|(_, shown, growth)| (shown, growth))
            .unzip();
        if is_first || shown != self.reply {
            (self.reply, update.reply) = (shown, Some(growth));
        }
        Ok(update)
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

    fn new_prompts(&mut self, now: &Now) -> Option<Vec<Value>> {
        let ids = Vec::from_iter(now.prompts.iter().map(|open| open.id.clone()));
        let describe = |open: &Open| json!({"id": open.id, "agent": open.prompt.agent(), "prompt": open.prompt});
        (self.prompts.replace(ids.clone()) != Some(ids)).then(|| now.prompts.iter().map(describe).collect())
    }

    fn new_records(&mut self, chat: &Chat) -> Result<Option<Vec<Record>>> {
        let Some(session) = &self.session else { return Ok(None) };
        let mut records = chat.sessions.read(session, self.next, None)?;
        self.next = records.last().map_or(self.next, |last| last.seq + 1);
        self.last_end = records.iter().rfind(|record| ends_reply(record)).map(|record| record.seq).or(self.last_end);
        records.retain(|record| !UNSHOWN.contains(&record.kind.as_str()));
        Ok(Some(records))
    }

    /// Those that the user began, and the one that is open.
    fn conversations(&self, chat: &Chat) -> Result<Vec<Value>> {
        let running = chat.agents.running()?;
        let is_listed = |header: &Header| header.ancestors.is_empty() || self.session.as_ref() == Some(&header.id);
        let describe = |Summary { header, title, prompt, updated_at, .. }| {
            json!({
                "running": running.contains(&header.id),
                "id": header.id,
                "title": title.or_else(|| prompt.as_deref().map(first_words)),
                "updatedAt": updated_at,
                "cwd": header.cwd,
                "parent": header.ancestors.last(),
                "forked": header.forked_from.is_some(),
                "seedLength": header.seed_length,
            })
        };
        Ok(chat.sessions.list()?.into_iter().filter(|summary| is_listed(&summary.header)).map(describe).collect())
    }
}

fn first_words(prompt: &str) -> String {
    let line = prompt.lines().next().unwrap_or_default();
    line.char_indices().nth(MAX_WORDS_CHARS).map_or_else(|| line.into(), |(end, _)| format!("{}…", &line[..end]))
}
