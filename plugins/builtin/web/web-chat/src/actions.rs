//! What the user does: each is a `POST` of JSON to `/api/chat/NAME`, and is answered with the conversation it made.

use crate::Chat;
use crate::prompts::{self, Answer};
use std::sync::Arc;
use tenon_harness::agent::Delivery;
use tenon_harness::command;
use tenon_harness::credentials::Secret;
use tenon_harness::http::{Request, Response};
use tenon_harness::llm::ModelSettings;
use tenon_harness::prelude::*;
use tenon_harness::record::Title;
use tenon_sdk::tokio::task::spawn_blocking;

const MAX_TITLE_CHARS: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Action {
    Send(Input),
    Stop { session: String },
    Withdraw { session: String, seq: u64 },
    Fork { session: String, through: Option<u64> },
    Delete { session: String },
    Rename { session: String, title: String },
    Model { session: String, model: ModelSettings },
    Answer { id: String, answer: Answer },
    Key { provider: String, key: Secret },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    /// Without one, a conversation is started.
    session: Option<String>,
    text: String,
    delivery: Option<Delivery>,
    model: Option<ModelSettings>,
}

pub async fn perform(chat: &Arc<Chat>, request: &Request) -> Result<Response> {
    let name = request.path.strip_prefix("/api/chat/").unwrap_or_default();
    let action = Action::deserialize(json!({name: request.json::<Value>()?}))?;
    if let Action::Delete { session } = &action {
        chat.agents.cancel(session, "user", false)?;
        // A log that is too damaged to say how its last turn ended can still be deleted.
        let _ = chat.agents.when_idle(session).await;
    }
    let chat = chat.clone();
    Response::json(&json!({"session": spawn_blocking(move || chat.apply(action)).await??}))
}

impl Chat {
    fn apply(self: Arc<Self>, action: Action) -> Result<Option<String>> {
        let sessions = &self.sessions;
        match action {
            Action::Send(input) => return self.send(input).map(Some),
            Action::Fork { session, through } => return Ok(Some(sessions.fork(&session, through, None)?.id)),
            Action::Stop { session } => self.agents.cancel(&session, "user", false)?,
            Action::Withdraw { session, seq } => self.agents.withdraw(&session, seq)?,
            Action::Delete { session } => sessions.delete(&session)?,
            Action::Rename { session, title } => {
                let title = Vec::from_iter(title.split_whitespace()).join(" ");
                ensure!(
                    (1..=MAX_TITLE_CHARS).contains(&title.chars().count()),
                    "a title has 1 to {MAX_TITLE_CHARS} characters"
                );
                sessions.log(&session, &Title { title })?;
            }
            Action::Model { session, model } => drop(sessions.log(&session, &model)?),
            Action::Answer { id, answer } => prompts::answer(&self.live, &id, answer)?,
            Action::Key { provider, key } => self.store_key(&provider, key)?,
        }
        Ok(None)
    }

    fn send(self: Arc<Self>, Input { session, text, delivery, model }: Input) -> Result<String> {
        ensure!(!text.trim().is_empty(), "the message is empty");
        let agent = match session {
            Some(session) => self.sessions.describe(&session)?.header.agent(),
            None => self.sessions.create(None, None)?.agent(),
        };
        let session = agent.session.clone();
        ensure!(agent.ancestors.is_empty(), "a subagent's conversation can only be read");
        model.map(|model| self.sessions.log(&session, &model)).transpose()?;
        let first_word = text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        if command::list(&self.ctx, Some(&agent))?.iter().any(|(name, _)| Some(name.as_str()) == first_word) {
            // As a task, so that it goes on if the page is reloaded.
            let chat = self.clone();
            self.ctx.spawn(async move { command::run(&chat.ctx, &chat.sessions, &agent, &text).await.map(drop) })?;
        } else {
            self.agents.send(&session, delivery.unwrap_or(Delivery::Followup), Message::user(text))?;
        }
        Ok(session)
    }
}
