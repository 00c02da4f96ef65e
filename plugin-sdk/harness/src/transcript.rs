//! Lets an adapter encode each message of a conversation once, however long that grows.

use crate::llm::Request;
use crate::message::Message;
use crate::session::Sessions;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tenon_sdk::Result;

/// Beyond this many conversations, those that have rested are forgotten, and just encoded again if they go on.
const REMEMBERED: usize = 16;
const REST: Duration = Duration::from_secs(120);

struct Known<T> {
    next: u64,
    encoded: T,
    used: Instant,
}

/// Recent conversations, each folded into a `T`, such as the bytes of a request's messages.
pub struct Transcripts<T> {
    sessions: Sessions,
    known: Mutex<HashMap<String, Known<T>>>,
}

impl<T: Clone> Transcripts<T> {
    /// Starts with none.
    pub fn new(sessions: Sessions) -> Self {
        Self { sessions, known: Mutex::default() }
    }

    /// Folds all messages of `request` with `add`, which has to do the same at each call.
    pub fn fold(&self, request: &Request, add: impl FnMut(&mut T, &Message)) -> Result<T>
    where
        T: Default,
    {
        self.fold_from(request, T::default, |_| true, add)
    }

    /// Like [`fold`](Self::fold), for a `T` that `start` makes from the request's header. One from an earlier request
    /// is gone on with only if it `fits` this one.
    pub fn fold_from(
        &self,
        request: &Request,
        start: impl FnOnce() -> T,
        fits: impl FnOnce(&T) -> bool,
        mut add: impl FnMut(&mut T, &Message),
    ) -> Result<T> {
        let mut all = match &request.history {
            None => start(),
            Some(history) => {
                let (session, until) = (&history.agent.session, history.until);
                let known = self.known().remove(session).filter(|known| known.next <= until && fits(&known.encoded));
                let news = self.sessions.history(session, known.as_ref().map_or(0, |known| known.next), until)?;
                let mut encoded = known.filter(|_| !news.from_start).map_or_else(start, |known| known.encoded);
                news.messages.into_iter().for_each(|visible| add(&mut encoded, &visible.message));
                let (mut known, now) = (self.known(), Instant::now());
                if known.len() >= REMEMBERED {
                    known.retain(|_, known| now - known.used < REST);
                }
                known.insert(session.clone(), Known { next: news.next, encoded: encoded.clone(), used: now });
                encoded
            }
        };
        request.messages.iter().for_each(|message| add(&mut all, message));
        Ok(all)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, Known<T>>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
