//! Titles a conversation with its first words at once, and with the model's summary after its first turn.

use std::time::Duration;
use tenon_harness::agent::TurnEnd;
use tenon_harness::llm::{ModelSettings, Reply, Request, RequestHeader};
use tenon_harness::prelude::*;
use tenon_harness::record::{Logged, Title, TurnEnded, UserMessage};
use tenon_harness::session::Appended;
use tenon_sdk::tokio::time::timeout;

const INSTRUCTION: &str = "Write a title for a conversation that begins with the user's message. Use that message's \
    language, and at most six words. Do not answer the message. Reply with the title alone.";
const MAX_TITLE_CHARS: usize = 60;
const MAX_PROMPT_CHARS: usize = 2000;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Whether to ask the conversation's model for a better title than the first words.
    ask_model: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { ask_model: true }
    }
}

#[tenon_sdk::plugin(name = "session-title")]
fn apply(ctx: Context, sessions: Sessions, llm: Llm, Config(settings): Config<Settings>) -> Result<()> {
    let tasks = ctx.clone();
    ctx.on(move |Appended { session, record }| {
        if let Some(UserMessage { message }) = record.parse()?
            && message.is_from_user()
            && sessions.latest(&session, Title::TYPE)?.is_none()
        {
            sessions.log(&session, &Title { title: first_words(&message.text()) })?;
        } else if settings.ask_model
            && let Some(TurnEnded { turn: 1, end: TurnEnd::Completed }) = record.parse()?
        {
            let (sessions, llm) = (sessions.clone(), llm.clone());
            tasks.spawn(async move {
                if let Err(error) = async { timeout(PATIENCE, retitle(&sessions, &llm, &session)).await? }.await {
                    debug!("{session} keeps its first words as its title: {error:#}");
                }
                Ok(())
            })?;
        }
        Ok(())
    })?;
    Ok(())
}

fn first_words(text: &str) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    match line.char_indices().nth(MAX_TITLE_CHARS) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line.into(),
    }
}

async fn retitle(sessions: &Sessions, llm: &Llm, session: &str) -> Result<()> {
    ensure!(sessions.describe(session)?.header.ancestors.is_empty(), "a subagent's conversation is in no list");
    let records = sessions.read(session, 0, Some(vec![UserMessage::TYPE.into()]))?;
    let mut messages = records.iter().filter_map(|record| Some(record.parse::<UserMessage>().ok()??.message));
    let prompt = messages.find(Message::is_from_user).context("the user has said nothing")?.text();
    let ModelSettings { provider, model, .. } = sessions.last::<RequestHeader>(session)?.unwrap_or_default().settings;
    let (reasoning_effort, max_tokens) = (Some("off".into()), Some(64));
    let settings = ModelSettings { provider, model, reasoning_effort, max_tokens, ..ModelSettings::default() };
    let request = Request {
        header: RequestHeader { settings, system: INSTRUCTION.into(), tools: Vec::new() },
        messages: vec![Message::user(String::from_iter(prompt.chars().take(MAX_PROMPT_CHARS)))],
        purpose: Some("title".into()),
        ..Request::default()
    };
    let (mut chunks, mut reply) = (llm.stream(request).await?, Reply::default());
    while let Some(chunk) = chunks.try_next().await? {
        reply.push(chunk);
    }
    if let Some(Err(failure)) = &reply.end {
        bail!("{}", failure.message);
    }
    let title = first_words(
        reply.into_message().text().trim_matches(|c: char| c.is_whitespace() || "\"“”「」《》#*。".contains(c)),
    );
    ensure!(!title.is_empty(), "the model said nothing");
    let is_renamed = sessions.last::<Title>(session)?.is_some_and(|last| last.title != first_words(&prompt));
    ensure!(!is_renamed, "the user has chosen a title");
    sessions.log(session, &Title { title }).map(drop)
}
