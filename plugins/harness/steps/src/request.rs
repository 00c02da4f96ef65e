//! One step's request, with its retries.

use crate::progress::Reporter;
use crate::{Run, Steps};
use std::time::Instant;
use tenon_harness::agent::{ChooseModel, Recovery, RequestFailed, Streamed};
use tenon_harness::llm::{Failure, Finish, HistoryRef, Preamble, Reply, Request, RequestHeader};
use tenon_harness::prelude::*;
use tenon_harness::prompt::Audience;
use tenon_harness::record::AssistantMessage;

impl Run<'_> {
    /// The logged reply, or the failure that nobody recovered from.
    pub(crate) async fn request(&mut self) -> Result<Result<(Message, Finish), Failure>> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let request = self.prepare(attempt).await?;
            let failure = match self.attempt(request).await? {
                Ok(reply) => return Ok(Ok(reply)),
                Err(failure) => failure,
            };
            let failed = RequestFailed { agent: self.turn.agent.clone(), attempt, failure };
            if self.events.serial(&failed).await? != Some(Recovery::Retry) {
                return Ok(Err(failed.failure));
            }
        }
    }

    /// All that the request consists of is on the disk when this returns.
    async fn prepare(&mut self, attempt: u32) -> Result<Request> {
        let (Steps { sessions, llm, prompt, .. }, agent) = (self.parts, self.turn.agent.clone());
        let settings = llm.resolve(sessions.last(&agent.session)?.unwrap_or_default())?;
        let choice = ChooseModel { agent: agent.clone(), attempt, settings };
        let chosen = self.events.waterfall(&choice, async |choice| Ok(choice.settings)).await?;
        let settings = if chosen == choice.settings { chosen } else { llm.resolve(chosen)? };
        self.update_offer()?;
        let audience = Audience { agent: agent.clone(), settings: settings.clone(), tools: self.offer.names.clone() };
        let system = prompt.assemble(audience).await?;
        let preamble = Preamble::Logged(match &self.logged_header {
            Some((seq, logged)) if logged.settings == settings && logged.system == system => *seq,
            _ => {
                let header = RequestHeader { settings: settings.clone(), system, tools: self.offer.specs.clone() };
                self.logged_header.insert((sessions.log(&agent.session, &header)?, header)).0
            }
        });
        let history = HistoryRef { until: sessions.sync(&agent.session)?, agent };
        Ok(Request { settings, preamble, history: Some(history), ..Request::default() })
    }

    async fn attempt(&mut self, request: Request) -> Result<Result<(Message, Finish), Failure>> {
        let session = &self.turn.agent.session;
        let (sessions, began) = (&self.parts.sessions, Instant::now());
        let mut arriving = Arriving { sessions, session, began, first_token_ms: None, reply: Reply::default() };
        let mut chunks = self.parts.llm.stream(request).await?;
        let mut reporter = Reporter::new(&self.events, session);
        let end = loop {
            let chunk = reporter.next(&mut chunks).await?.context("the reply ended without saying why")?;
            if self.events.has_listeners::<Streamed>()?
                && let Err(error) = self.events.emit(&Streamed { session: session.clone(), chunk: chunk.clone() })
            {
                warn!("{error:#}");
            }
            arriving.first_token_ms.get_or_insert_with(|| began.elapsed().as_millis() as u64);
            arriving.reply.push(chunk);
            if let Some(end) = arriving.reply.end.clone() {
                break end;
            }
        };
        let logged = arriving.take(false);
        self.tokens = self.tokens.saturating_add(logged.usage.map_or(0, |usage| usage.total()));
        if end.is_ok() {
            sessions.log(session, &logged)?;
        }
        Ok(end.map(|finish| (logged.message, finish)))
    }
}

/// A reply on its way. If the turn is cancelled meanwhile, its text and reasoning are kept.
struct Arriving<'a> {
    sessions: &'a Sessions,
    session: &'a str,
    began: Instant,
    first_token_ms: Option<u64>,
    reply: Reply,
}

impl Arriving<'_> {
    fn take(&mut self, interrupted: bool) -> AssistantMessage {
        let reply = std::mem::take(&mut self.reply);
        AssistantMessage {
            usage: reply.usage,
            message: reply.into_message(),
            first_token_ms: self.first_token_ms.unwrap_or_default(),
            duration_ms: self.began.elapsed().as_millis() as u64,
            interrupted,
        }
    }
}

impl Drop for Arriving<'_> {
    fn drop(&mut self) {
        let partial = self.take(true);
        if !partial.message.content.is_empty()
            && let Err(error) = self.sessions.log(self.session, &partial)
        {
            warn!("the unfinished reply was not kept: {error:#}");
        }
    }
}
