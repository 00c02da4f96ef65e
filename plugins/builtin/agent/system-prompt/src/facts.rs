//! Which facts differ from what the model last saw.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use tenon_harness::prelude::*;
use tenon_harness::prompt::{Fact, Situation};
use tenon_harness::recent::Recent;

pub struct Facts {
    ctx: Context,
    sessions: Sessions,
    views: Recent<View>,
}

/// What reaches one agent.
struct View {
    registry: Registry<Fact>,
    /// By fact, the number and text of the message that was last read from the log.
    told: Mutex<HashMap<String, (u64, String)>>,
}

impl Facts {
    pub fn new(ctx: Context, sessions: Sessions) -> Self {
        Self { ctx, sessions, views: Recent::default() }
    }

    pub async fn changed(&self, situation: Situation) -> Result<Vec<Message>> {
        let session = &situation.agent.session;
        let view = self.views.get(session, || {
            let registry = Agent::view(Some(&situation.agent), &self.ctx)?.registry()?;
            Ok(View { registry, told: Mutex::default() })
        })?;
        let mut facts = Vec::from_iter(view.registry.entries()?);
        facts.sort_by(|a, b| a.key.cmp(&b.key));
        let (seen, mut news) = (self.sessions.sources(session)?, Vec::new());
        for fact in facts {
            let seq = seen.get(&fact.key).copied();
            match fact.text.call_async(situation.clone()).await.map(|now| now.or(seq.and(fact.when_gone.clone()))) {
                Err(error) => warn!("`{}` stays as it was: {error:#}", fact.key),
                Ok(None) => {}
                Ok(Some(now)) => {
                    if !seq.map_or(Ok(false), |seq| self.says(&view, session, &fact.key, seq, &now))? {
                        news.push(Message::context(&fact.key, now));
                    }
                }
            }
        }
        Ok(news)
    }

    /// Whether the fact's last message, which is record `seq`, is `text`.
    fn says(&self, view: &View, session: &str, fact: &str, seq: u64, text: &str) -> Result<bool> {
        let told = || view.told.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, said)) = told().get(fact).filter(|(known, _)| *known == seq) {
            return Ok(said == text);
        }
        let Some(said) = self.sessions.last_message(session, fact)?.map(|message| message.text()) else {
            return Ok(false);
        };
        let is_same = said == text;
        told().insert(fact.into(), (seq, said));
        Ok(is_same)
    }
}
