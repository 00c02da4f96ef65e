//! Lets an adapter encode each message of a conversation once, however long that grows.

use crate::llm::{ModelSettings, Preamble, Request, RequestHeader};
use crate::message::Message;
use crate::recent::Recent;
use crate::session::Sessions;
use std::sync::{Mutex, PoisonError};
use tenon_sdk::Result;

struct Known<T> {
    settings: ModelSettings,
    preamble: Preamble,
    next: u64,
    encoded: T,
}

/// Recent conversations, each folded into a `T`, such as the bytes of a request's body.
///
/// ```
/// # use tenon_harness::prelude::*;
/// # use tenon_harness::{llm::Request, transcript::Transcripts};
/// fn body(transcripts: &Transcripts<String>, request: &Request) -> Result<String> {
///     transcripts.fold_from(request, |header| header.system, |body, message| *body += &message.text())
/// }
/// ```
pub struct Transcripts<T> {
    sessions: Sessions,
    known: Recent<Mutex<Option<Known<T>>>>,
}

impl<T: Clone> Transcripts<T> {
    /// Starts with none.
    pub fn new(sessions: Sessions) -> Self {
        Self { sessions, known: Recent::default() }
    }

    /// Folds all messages of `request` with `add`, which has to do the same at each call.
    pub fn fold(&self, request: &Request, add: impl FnMut(&mut T, &Message)) -> Result<T>
    where
        T: Default,
    {
        self.fold_from(request, |_| T::default(), add)
    }

    /// Like [`fold`](Self::fold), for a `T` that `start` makes from the request's model, prompt and tools.
    pub fn fold_from(
        &self,
        request: &Request,
        start: impl FnOnce(RequestHeader) -> T,
        mut add: impl FnMut(&mut T, &Message),
    ) -> Result<T> {
        let Request { settings, preamble, history, messages, .. } = request;
        let start = || request.header(&self.sessions).map(start);
        let mut all = match history {
            None => start()?,
            Some(history) => {
                let (session, until) = (&history.agent.session, history.until);
                let slot = self.known.get(session, || Ok(Mutex::default()))?;
                let slot = || slot.lock().unwrap_or_else(PoisonError::into_inner);
                let fits = |it: &Known<T>| it.next <= until && it.settings == *settings && it.preamble == *preamble;
                let known = slot().take().filter(fits);
                let news = self.sessions.history(session, known.as_ref().map_or(0, |known| known.next), until)?;
                let mut encoded = known.filter(|_| !news.from_start).map_or_else(start, |known| Ok(known.encoded))?;
                news.messages.into_iter().for_each(|visible| add(&mut encoded, &visible.message));
                let (copy, settings, preamble) = (encoded.clone(), settings.clone(), preamble.clone());
                *slot() = Some(Known { settings, preamble, next: news.next, encoded });
                copy
            }
        };
        messages.iter().for_each(|message| add(&mut all, message));
        Ok(all)
    }
}
