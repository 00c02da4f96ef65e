//! The list of conversations: those that the user began, and the one that is `open`.

use crate::Chat;
use std::collections::BTreeMap;
use tenon_harness::http::{Response, Route};
use tenon_harness::prelude::*;
use tenon_harness::session::{SessionSearch, Summary};
use tenon_sdk::tokio::task::spawn_blocking;

/// How much of its first prompt stands in for a conversation's title.
const MAX_WORDS_CHARS: usize = 60;
/// The most conversations that a search gives.
const MAX_MATCHES: usize = 50;

/// `GET /api/chat/search?q=WORDS`.
pub fn search_route(ctx: &Context) -> Result<Route> {
    let service = ctx.optional::<SessionSearch>()?;
    Ok(Route::new(async move |request| {
        let Some(service) = service.get().cloned() else {
            return Ok(Response::error(400, "No plugin provides `session-search`, so only titles are searched."));
        };
        let query = request.query.get("q").cloned().unwrap_or_default();
        match spawn_blocking(move || service.search(&query, MAX_MATCHES + 1)).await? {
            Ok(mut matches) => {
                let more = matches.len() > MAX_MATCHES;
                matches.truncate(MAX_MATCHES);
                Response::json(&json!({"matches": matches, "more": more}))
            }
            Err(error) => Ok(Response::error(400, error)),
        }
    }))
}

impl Chat {
    pub fn conversations(&self, open: Option<&str>) -> Result<Vec<Value>> {
        let running = self.agents.running()?;
        Ok(self.sessions.list()?.into_iter().filter_map(|summary| line(summary, open, &running)).collect())
    }

    /// The lines of `sessions`, with `null` for each that is gone.
    pub fn changed(&self, sessions: Vec<String>, open: Option<&str>) -> Result<BTreeMap<String, Value>> {
        let running = if sessions.is_empty() { Vec::new() } else { self.agents.running()? };
        let changed = |session: String| {
            let now = self.sessions.describe(&session).map_or(Some(Value::Null), |it| line(it, open, &running));
            Some((session, now?))
        };
        Ok(sessions.into_iter().filter_map(changed).collect())
    }
}

fn line(summary: Summary, open: Option<&str>, running: &[String]) -> Option<Value> {
    let Summary { header, title, prompt, updated_at, .. } = summary;
    (header.ancestors.is_empty() || open == Some(&header.id)).then(|| {
        json!({
            "running": running.contains(&header.id),
            "id": header.id,
            "title": title.or_else(|| prompt.as_deref().map(first_words)),
            "updatedAt": updated_at,
            "cwd": header.cwd,
            "parent": header.ancestors.last(),
            "createdAt": header.created_at,
            "forkedFrom": header.forked_from,
            "seedLength": header.seed_length,
        })
    })
}

fn first_words(prompt: &str) -> String {
    let line = prompt.lines().next().unwrap_or_default();
    line.char_indices().nth(MAX_WORDS_CHARS).map_or_else(|| line.into(), |(end, _)| format!("{}…", &line[..end]))
}
