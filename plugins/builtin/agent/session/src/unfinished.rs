//! What the open turn has produced and not yet logged, in two files beside the log. They outlast the process, and are
//! not synced. Whatever is wrong with them only costs their content.

use crate::file;
use crate::log::Log;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use tenon_harness::agent::TurnEnd;
use tenon_harness::llm::{Chunk, Reply};
use tenon_harness::prelude::*;
use tenon_harness::record::{AssistantMessage, Draft, Logged, Retrying, ToolAnswered, TurnEnded};
use tenon_harness::unfinished::{CallProgress, ReplyProgress};

/// A [`Piece`] on each line.
const REPLY: &str = "reply.unfinished";
/// One [`Cards`].
const CARDS: &str = "calls.unfinished";

#[derive(Serialize, Deserialize)]
struct Piece {
    /// The number that the next record had.
    at: u64,
    reasoning: String,
    text: String,
}

#[derive(Serialize, Deserialize)]
struct Cards {
    /// The number that the next record had.
    at: u64,
    by_call: HashMap<String, Card>,
}

impl Log {
    pub fn keep_reply(&self, ReplyProgress { first, reasoning, text, .. }: ReplyProgress) -> Result<()> {
        if !self.is_in_turn() {
            return Ok(());
        }
        let mut line = Vec::new();
        file::push_line(&mut line, &Piece { at: self.index.next_seq(), reasoning, text })?;
        let path = self.beside(REPLY);
        let mut file = if first { File::create(path)? } else { File::options().append(true).open(path)? };
        Ok(file.write_all(&line)?)
    }

    pub fn keep_card(&self, CallProgress { call_id, card, .. }: CallProgress) -> Result<()> {
        if !self.is_in_turn() {
            return Ok(());
        }
        let mut cards = Cards { at: self.index.next_seq(), by_call: self.kept_cards() };
        cards.by_call.insert(call_id, card);
        let partial = self.beside("calls.partial");
        fs::write(&partial, serde_json::to_vec(&cards)?)?;
        Ok(fs::rename(partial, self.beside(CARDS))?)
    }

    /// The records that end the open turn, with the reply that a crash cut off and the last card of each open call.
    pub fn closing(&self, end: TurnEnd) -> Result<Vec<Draft>> {
        if !self.is_in_turn() {
            return Ok(Vec::new());
        }
        // After any other end, the loop has logged what there was of the reply.
        let reply = if end == TurnEnd::Interrupted { self.kept_reply() } else { None };
        let mut drafts = Vec::from_iter(reply.as_ref().map(Draft::of).transpose()?);
        drafts.extend(self.index.closing(end)?);
        let mut cards = self.kept_cards();
        for result in drafts.iter_mut().filter(|draft| draft.kind == ToolAnswered::TYPE) {
            if let Some(card) = result.data["callId"].as_str().and_then(|call| cards.remove(call)) {
                result.data["card"] = serde_json::to_value(card)?;
            }
        }
        Ok(drafts)
    }

    pub fn forget_unfinished(&self) {
        for name in [REPLY, CARDS] {
            let _ = fs::remove_file(self.beside(name));
        }
    }

    fn kept_reply(&self) -> Option<AssistantMessage> {
        let bytes = fs::read(self.beside(REPLY)).ok()?;
        let pieces = serde_json::Deserializer::from_slice(&bytes).into_iter::<Piece>().map_while(Result::ok);
        let (mut reasoning, mut text) = (String::new(), String::new());
        for piece in pieces.take_while(|piece| self.is_current(piece.at)) {
            reasoning += &piece.reasoning;
            text += &piece.text;
        }
        let mut reply = Reply::default();
        if !reasoning.is_empty() {
            reply.push(Chunk::Reasoning(reasoning));
        }
        if !text.is_empty() {
            reply.push(Chunk::Text(text));
        }
        let message = Some(reply.into_message()).filter(|message| !message.content.is_empty())?;
        Some(AssistantMessage { message, usage: None, first_token_ms: 0, duration_ms: 0, interrupted: true })
    }

    fn kept_cards(&self) -> HashMap<String, Card> {
        let bytes = fs::read(self.beside(CARDS)).unwrap_or_default();
        match serde_json::from_slice::<Cards>(&bytes) {
            Ok(cards) if self.is_current(cards.at) => cards.by_call,
            _ => HashMap::new(),
        }
    }

    /// Whether the log is still at the request, or the calls, that it was at before the record `at`.
    fn is_current(&self, at: u64) -> bool {
        let advances = [AssistantMessage::TYPE, Retrying::TYPE, TurnEnded::TYPE];
        advances.iter().all(|kind| self.index.of_kind(kind, at..u64::MAX).is_empty())
    }

    fn is_in_turn(&self) -> bool {
        self.is_held() && self.index.open_turn(self.index.next_seq()).is_some()
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.folder.log().with_file_name(name)
    }
}
