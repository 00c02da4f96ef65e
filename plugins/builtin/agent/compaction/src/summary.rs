//! The second stage: the model's own summary takes the place of the oldest messages.

use crate::{Compactor, Job, OVERFLOW, share};
use tenon_harness::llm::{Failure, Finish, HistoryRef, ModelSettings, Preamble, Request, RequestHeader};
use tenon_harness::message::Role;
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, UserMessage};
use tenon_harness::session::Visible;

const INSTRUCTION: &str = "The conversation so far is about to be replaced by your summary of it. Call no tool. Write \
what you need in order to go on: the user's requests and constraints, in their own words where those matter; what was \
decided, done and learnt, with exact paths, names and errors; running jobs; and what is left to do, with the list of \
things to do if there is one.";

fn tokens(messages: &[Visible]) -> u64 {
    messages.iter().map(|visible| visible.message.estimated_tokens()).sum()
}

/// The first place after which at most `keep` tokens remain, or else the last place. None is before a call's result.
fn cut(messages: &[Visible], keep: u64) -> Option<usize> {
    let (mut kept, mut best) = (0, None);
    for (at, Visible { message, .. }) in messages.iter().enumerate().skip(1).rev() {
        kept += message.estimated_tokens();
        if kept > keep && best.is_some() {
            break;
        }
        best = if message.role == Role::Tool { best } else { Some(at) };
    }
    best
}

impl Job<'_> {
    /// Says whether that covered all that it should. If the request itself overflows, it covers only an older part.
    pub async fn summarise(&self) -> Result<bool> {
        let (Compactor { sessions, settings, .. }, session) = (self.parts, &self.agent.session);
        let all = sessions.history(session, 0, u64::MAX)?.messages;
        // In estimates, which may be well below the provider's count.
        let scale = (tokens(&all) as f64 / sessions.context_tokens(session)?.max(1) as f64).min(1.0);
        let wanted =
            cut(&all, share(self.room, settings.retain_ratio * scale)).context("there is nothing to compact")?;
        let mut at = wanted;
        let text = loop {
            match self.ask(all[at].seq).await? {
                Ok(text) => break text,
                Err(failure) => {
                    let shorter = cut(&all[..at], tokens(&all[..at]) / 2).filter(|_| failure.code == OVERFLOW);
                    at = shorter.with_context(|| format!("{}: {}", failure.code, failure.message))?;
                }
            }
        };
        let lead = "This summary stands for the earlier part of the conversation.";
        let message =
            Message::context("compaction", format!("<compacted-summary>\n{lead}\n\n{text}\n</compacted-summary>"));
        ensure!(message.estimated_tokens() < tokens(&all[..at]), "the summary would save nothing");
        let replaces = Some([all[0].seq, all[at - 1].seq]);
        sessions.append(session, vec![Draft { replaces, ..Draft::of(&UserMessage { message })? }])?;
        Ok(at == wanted)
    }

    /// The request repeats the conversation's own prompt, tools and messages, which the provider has in its cache.
    async fn ask(&self, until: u64) -> Result<Result<String, Failure>> {
        let Compactor { sessions, llm, settings, .. } = self.parts;
        let limit =
            settings.max_summary_tokens.get().min(self.parts.window(&self.model)?.map_or(u64::MAX, |all| all / 4));
        let model = ModelSettings { max_tokens: Some(limit.max(1)), stop: Vec::new(), ..self.model.clone() };
        let RequestHeader { system, tools, .. } = sessions.last(&self.agent.session)?.unwrap_or_default();
        let focus = if self.focus.is_empty() { String::new() } else { format!("\n\nThe user adds: {}", self.focus) };
        let mut request = Request {
            settings: model,
            preamble: Preamble::Given { system, tools },
            history: Some(HistoryRef { agent: self.agent.clone(), until }),
            messages: vec![Message::context("compaction", format!("{INSTRUCTION}{focus}"))],
            purpose: Some("compaction".into()),
        };
        // A reply that is no summary is asked for again without what led it astray, if there is such a thing.
        loop {
            match llm.complete(request.clone()).await? {
                Err(failure) => return Ok(Err(failure)),
                Ok((message, Finish::MaxTokens)) => {
                    let may_think = request.settings.reasoning_effort.replace("off".into()).as_deref() != Some("off");
                    // Thinking that is not shown leaves a reply without any text.
                    let has_thought = may_think && (!message.reasoning().is_empty() || message.text().is_empty());
                    ensure!(has_thought, "the summary was cut short at {limit} tokens; see `maxSummaryTokens`");
                }
                Ok((message, Finish::Stop)) if message.calls().next().is_some() => match &mut request.preamble {
                    Preamble::Given { tools, .. } if !tools.is_empty() => tools.clear(),
                    _ => bail!("the model called a tool and wrote no summary"),
                },
                Ok((message, Finish::Stop)) => {
                    let text = message.text().trim().to_owned();
                    ensure!(!text.is_empty(), "the model wrote no summary");
                    return Ok(Ok(text));
                }
            }
        }
    }
}
