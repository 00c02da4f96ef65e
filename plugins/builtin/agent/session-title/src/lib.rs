//! Has the model title a conversation once a turn is complete, so that the turn never waits for it.

use std::time::Duration;
use tenon_harness::agent::TurnEnd;
use tenon_harness::llm::{ModelSettings, Preamble, Request, RequestHeader};
use tenon_harness::prelude::*;
use tenon_harness::record::{Title, TurnEnded};
use tenon_harness::session::Appended;
use tenon_sdk::tokio::time::timeout;

const INSTRUCTION: &str = "Write a title for a conversation that begins with the user's message. Use that message's \
    language, and at most six words. Do not answer the message. Reply with the title alone.";
/// What models put around a title.
const DECORATION: &str = "\"“”「」《》#*。";
const MAX_PROMPT_CHARS: usize = 1000;
const MAX_TITLE_CHARS: usize = 60;
/// It leaves room for a model whose thinking cannot be turned off.
const MAX_TOKENS: u64 = 1024;
/// A model that gives no title is not asked for ever.
const LAST_TURN: u64 = 3;
const PATIENCE: Duration = Duration::from_secs(60);

#[tenon_sdk::plugin(name = "session-title")]
fn apply(ctx: Context, sessions: Sessions, llm: Llm) -> Result<()> {
    let tasks = ctx.clone();
    ctx.on(move |Appended { session, record }| {
        if let Some(TurnEnded { turn: ..=LAST_TURN, end: TurnEnd::Completed }) = record.parse()? {
            let (sessions, llm) = (sessions.clone(), llm.clone());
            tasks.spawn(async move {
                if let Err(error) = async { timeout(PATIENCE, title(&sessions, &llm, &session)).await? }.await {
                    debug!("{session} got no title: {error:#}");
                }
                Ok(())
            })?;
        }
        Ok(())
    })?;
    Ok(())
}

async fn title(sessions: &Sessions, llm: &Llm, session: &str) -> Result<()> {
    if sessions.describe(session)?.title.is_some() {
        return Ok(());
    }
    // From the history, since a prompt that a hook has blocked must not reach the provider this way.
    let seen = sessions.history(session, 0, u64::MAX)?.messages;
    let first = seen.iter().find(|visible| visible.message.is_from_user()).context("the model has seen no prompt")?;
    let prompt = String::from_iter(first.message.text().trim().chars().take(MAX_PROMPT_CHARS));
    let ModelSettings { provider, model, .. } = sessions.last::<RequestHeader>(session)?.unwrap_or_default().settings;
    let (reasoning_effort, max_tokens) = (Some("off".into()), Some(MAX_TOKENS));
    let settings = ModelSettings { provider, model, reasoning_effort, max_tokens, ..ModelSettings::default() };
    let request = Request {
        settings,
        preamble: Preamble::Given { system: INSTRUCTION.into(), tools: Vec::new() },
        messages: vec![Message::user(prompt)],
        purpose: Some("title".into()),
        ..Request::default()
    };
    let text = llm.complete(request).await?.map_err(|failure| anyhow!(failure.message))?.0.text();
    let mut lines = text.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || DECORATION.contains(c)));
    let line = lines.find(|line| !line.is_empty()).context("the model said nothing")?;
    ensure!(sessions.describe(session)?.title.is_none(), "it was given another meanwhile");
    sessions.log(session, &Title { title: line.chars().take(MAX_TITLE_CHARS).collect() }).map(drop)
}
