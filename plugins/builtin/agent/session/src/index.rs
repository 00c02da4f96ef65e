//! What a log adds up to. It holds positions and no text, so a long conversation takes little memory.

use crate::seen::Seen;
use std::collections::HashMap;
use std::ops::Range;
use tenon_harness::agent::TurnEnd;
use tenon_harness::llm::{RequestHeader, Usage};
use tenon_harness::message::Role;
use tenon_harness::prelude::*;
use tenon_harness::record::*;

#[derive(Clone, Default)]
pub struct Index {
    pub seen: Seen,
    /// Where the header ends.
    start: u64,
    /// Where each record ends.
    ends: Vec<u64>,
    kinds: HashMap<String, Vec<u64>>,
    turn: Option<u64>,
    step: Option<u64>,
    unanswered: Vec<OpenCall>,
    /// The input that the open turn has taken from the inbox since the last reply, and the record that first did so.
    pub claimed: Option<(Vec<u64>, u64)>,
}

#[derive(Clone)]
struct OpenCall {
    id: String,
    parent: Option<String>,
    started: bool,
}

/// What one record does to an index.
pub enum Change {
    Turn(Option<u64>),
    Step(Option<u64>),
    Claimed(Vec<u64>),
    Header,
    Message(Message),
    Called(ToolCalled),
    Answered(ToolAnswered),
    Nothing,
}

impl Change {
    pub fn of(Record { kind, data, .. }: &Record) -> Result<Self> {
        Ok(match kind.as_str() {
            TurnStarted::TYPE => Self::Turn(Some(TurnStarted::deserialize(data)?.turn)),
            TurnEnded::TYPE => Self::Turn(None),
            StepStarted::TYPE => Self::Step(Some(StepStarted::deserialize(data)?.step)),
            StepEnded::TYPE => Self::Step(None),
            InboxRemoved::TYPE => Self::Claimed(InboxRemoved::deserialize(data)?.seqs),
            RequestHeader::TYPE => Self::Header,
            UserMessage::TYPE | AssistantMessage::TYPE => Self::Message(Message::deserialize(&data["message"])?),
            ToolCalled::TYPE => Self::Called(ToolCalled::deserialize(data)?),
            ToolAnswered::TYPE => Self::Answered(ToolAnswered::deserialize(data)?),
            _ => Self::Nothing,
        })
    }

    /// What the model is shown.
    pub fn into_message(self) -> Option<Message> {
        match self {
            Self::Message(message) => Some(message),
            Self::Answered(ToolAnswered { call_id, text, error, parent: None, .. }) => {
                Some(Message::tool_result(&call_id, text, error.is_some()))
            }
            _ => None,
        }
    }
}

impl Index {
    pub fn starting_at(start: u64) -> Self {
        Self { start, ..Self::default() }
    }

    /// That of the same records in a file of `length` bytes, whose header is another.
    pub fn moved(mut self, length: u64) -> Self {
        let end = self.end();
        self.ends.iter_mut().chain([&mut self.start]).for_each(|offset| *offset = *offset + length - end);
        self
    }

    pub fn next_seq(&self) -> u64 {
        self.ends.len() as u64
    }

    /// Where a record starts, or would.
    pub fn offset(&self, seq: u64) -> u64 {
        seq.checked_sub(1).map_or(self.start, |before| self.ends[before as usize])
    }

    pub fn end(&self) -> u64 {
        self.offset(self.next_seq())
    }

    pub fn span(&self, seq: u64) -> Range<u64> {
        self.offset(seq)..self.offset(seq + 1)
    }

    /// The records from `from` on that start within `bytes` of it.
    pub fn stretch(&self, from: u64, bytes: u64) -> Range<u64> {
        let from = from.min(self.next_seq());
        let limit = self.offset(from) + bytes;
        from..self.next_seq().min(self.ends.partition_point(|end| *end < limit) as u64 + 1)
    }

    /// The records of one type within `seqs`.
    pub fn of_kind(&self, kind: &str, seqs: Range<u64>) -> &[u64] {
        let all = self.kinds.get(kind).map_or(&[][..], Vec::as_slice);
        let later = &all[all.partition_point(|seq| *seq < seqs.start)..];
        &later[..later.partition_point(|seq| *seq < seqs.end)]
    }

    /// The start of the turn that is open after the first `length` records.
    pub fn open_turn(&self, length: u64) -> Option<u64> {
        let [start, end] = [TurnStarted::TYPE, TurnEnded::TYPE].map(|kind| self.of_kind(kind, 0..length).last());
        start.filter(|_| start > end).copied()
    }

    /// Refuses a record that would keep the log from being read again.
    pub fn check(&self, record: &Record) -> Result<Change> {
        let change = Change::of(record)?;
        if let Some([first, last]) = record.replaces {
            let is_seen = matches!(change, Change::Message(_) | Change::Answered(ToolAnswered { parent: None, .. }));
            ensure!(is_seen, "only a message can replace others");
            ensure!(self.seen.span([first, last]).is_some(), "the model does not see the records {first} to {last}");
        }
        Ok(change)
    }

    pub fn apply(&mut self, record: &Record, length: u64, change: Change) {
        if record.replaces.is_none() {
            self.follow(&change, length);
        }
        if let Some(message) = change.into_message() {
            self.seen.show(record, &message);
        }
        if record.kind == AssistantMessage::TYPE
            && let Ok(usage) = Usage::deserialize(&record.data["usage"])
            && usage.total() > usage.output_tokens
        {
            self.seen.count(usage.total());
        }
        self.ends.push(self.end() + length);
        match self.kinds.get_mut(&record.kind) {
            Some(seqs) => seqs.push(record.seq),
            None => drop(self.kinds.insert(record.kind.clone(), vec![record.seq])),
        }
    }

    /// Keeps track of what is open.
    fn follow(&mut self, change: &Change, length: u64) {
        match change {
            Change::Turn(turn) => (self.turn, self.step, self.unanswered, self.claimed) = (*turn, None, vec![], None),
            Change::Step(step) => self.step = *step,
            Change::Claimed(seqs) if self.turn.is_some() => {
                let now = self.next_seq();
                self.claimed.get_or_insert((Vec::new(), now)).0.extend(seqs.iter().filter(|seq| **seq < now));
            }
            Change::Header => self.seen.set_header_tokens(length / 4),
            Change::Message(message) => {
                self.claimed.take_if(|_| message.role == Role::Assistant);
                let open = |id: &String| OpenCall { id: id.clone(), parent: None, started: false };
                self.unanswered.extend(message.calls().map(|call| open(&call.id)));
            }
            Change::Called(ToolCalled { call_id, parent, .. }) => {
                match self.unanswered.iter_mut().find(|call| call.id == *call_id && call.parent == *parent) {
                    Some(call) => call.started = true,
                    None if parent.is_none() => {}
                    None => {
                        let call = OpenCall { id: call_id.clone(), parent: parent.clone(), started: true };
                        self.unanswered.insert(0, call);
                    }
                }
            }
            Change::Answered(ToolAnswered { call_id, parent, .. }) => {
                self.unanswered.retain(|call| call.id != *call_id || call.parent != *parent);
            }
            Change::Claimed(_) | Change::Nothing => {}
        }
    }

    /// The records that end the open turn, if there is one.
    pub fn closing(&self, end: TurnEnd) -> Result<Vec<Draft>> {
        let Some(turn) = self.turn else { return Ok(Vec::new()) };
        let answer = |OpenCall { id, parent, started }: &OpenCall| {
            let (code, cause) = match (matches!(end, TurnEnd::Aborted { .. }), started) {
                (true, true) => ("ABORTED", "the call was cancelled, and may have had some of its effects"),
                (true, false) => ("ABORTED_BEFORE_DISPATCH", "the call was cancelled before it began"),
                (false, true) => {
                    ("TOOL_OUTCOME_UNKNOWN", "the call was interrupted; check its effects before repeating it")
                }
                (false, false) => ("TOOL_NOT_STARTED", "the turn ended before the call began; it is safe to repeat"),
            };
            let ToolResult { text, error, .. } = ToolResult::error(code, cause);
            Draft::of(&ToolAnswered {
                call_id: id.clone(),
                text,
                error,
                parent: parent.clone(),
                meta: None,
                card: None,
            })
        };
        let step_end = self.step.map(|step| Draft::of(&StepEnded { step }));
        let turn_end = Draft::of(&TurnEnded { turn, end: end.clone() });
        self.unanswered.iter().map(answer).chain(step_end).chain([turn_end]).collect()
    }
}
