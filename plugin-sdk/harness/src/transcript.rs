//! Lets an adapter encode each message of a conversation once, however long that grows.

use crate::llm::Request;
use crate::message::Message;
use crate::session::Sessions;
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use tenon_sdk::Result;

/// How many conversations are remembered. A forgotten one is just encoded again.
const REMEMBERED: usize = 16;

struct Known<T> {
    session: String,
    next: u64,
    encoded: T,
}

/// Recent conversations, each folded into a `T`, such as the bytes of a request's messages.
pub struct Transcripts<T> {
    sessions: Sessions,
    known: Mutex<VecDeque<Known<T>>>,
}

impl<T: Clone + Default> Transcripts<T> {
    /// Starts with none.
    pub fn new(sessions: Sessions) -> Self {
        Self { sessions, known: Mutex::default() }
    }

    /// Folds all messages of `request` with `add`, which has to do the same at each call.
    pub fn fold(&self, request: &Request, mut add: impl FnMut(&mut T, &Message)) -> Result<T> {
        let mut all = T::default();
        if let Some(history) = &request.history {
            let session = &history.agent.session;
            let (from, mut encoded) = self.take(session, history.until).unwrap_or_default();
            let news = self.sessions.history(session, from, history.until)?;
            if news.from_start {
                encoded = T::default();
            }
            news.messages.iter().for_each(|visible| add(&mut encoded, &visible.message));
            all = encoded.clone();
            let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
            known.push_front(Known { session: session.clone(), next: news.next, encoded });
            known.truncate(REMEMBERED);
        }
        request.messages.iter().for_each(|message| add(&mut all, message));
        Ok(all)
    }

    fn take(&self, session: &str, until: u64) -> Option<(u64, T)> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let index = known.iter().position(|known| known.session == session && known.next <= until)?;
        known.remove(index).map(|known| (known.next, known.encoded))
    }
}
