//! What a log adds up to.

use crate::file::Folder;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use tenon_harness::agent::TurnEnd;
use tenon_harness::prelude::*;
use tenon_harness::record::*;
use tenon_harness::session::{History, Visible};

#[derive(Default)]
pub struct View {
    /// Where each record starts.
    pub offsets: Vec<u64>,
    pub latest: HashMap<String, Record>,
    visible: Vec<Visible>,
    last_replacement: Option<u64>,
    turn: Option<u64>,
    step: Option<u64>,
    unanswered: Vec<OpenCall>,
}

struct OpenCall {
    id: String,
    parent: Option<String>,
    started: bool,
}

/// What one record does to a view.
pub enum Change {
    Turn(Option<u64>),
    Step(Option<u64>),
    Message(Message),
    Called(ToolCalled),
    Answered(ToolAnswered),
    Nothing,
}

impl View {
    /// Reads a log, and says where its last whole line ends.
    pub fn load(folder: &Folder) -> Result<(Self, u64)> {
        let mut view = Self::default();
        let visit = |offset, record| {
            let change = view.check(&record)?;
            view.apply(offset, record, change);
            Ok(())
        };
        let end = folder.scan(None, |_, _| true, visit)?;
        Ok((view, end))
    }

    pub fn next_seq(&self) -> u64 {
        self.offsets.len() as u64
    }

    /// Refuses a record that would keep the log from being read again.
    pub fn check(&self, record: &Record) -> Result<Change> {
        let data = &record.data;
        let change = match record.kind.as_str() {
            TurnStarted::TYPE => Change::Turn(Some(TurnStarted::deserialize(data)?.turn)),
            TurnEnded::TYPE => Change::Turn(None),
            StepStarted::TYPE => Change::Step(Some(StepStarted::deserialize(data)?.step)),
            StepEnded::TYPE => Change::Step(None),
            UserMessage::TYPE | AssistantMessage::TYPE => Change::Message(Message::deserialize(&data["message"])?),
            ToolCalled::TYPE => Change::Called(ToolCalled::deserialize(data)?),
            ToolAnswered::TYPE => Change::Answered(ToolAnswered::deserialize(data)?),
            _ => Change::Nothing,
        };
        if let Some([first, last]) = record.replaces {
            let is_seen = matches!(change, Change::Message(_) | Change::Answered(ToolAnswered { parent: None, .. }));
            ensure!(is_seen, "only a message can replace others");
            self.span([first, last])
                .with_context(|| format!("the model does not see the records {first} to {last}"))?;
        }
        Ok(change)
    }

    fn span(&self, seqs: [u64; 2]) -> Option<RangeInclusive<usize>> {
        let [first, last] = seqs.map(|seq| self.visible.iter().position(|visible| visible.seq == seq));
        Some(first?..=last?).filter(|span| !span.is_empty())
    }

    pub fn apply(&mut self, offset: u64, record: Record, change: Change) {
        match change {
            Change::Turn(turn) => (self.turn, self.step, self.unanswered) = (turn, None, Vec::new()),
            Change::Step(step) => self.step = step,
            Change::Message(message) => {
                let calls = message.calls().map(|call| OpenCall { id: call.id.clone(), parent: None, started: false });
                self.unanswered.extend(calls.filter(|_| record.replaces.is_none()));
                self.show(&record, message);
            }
            Change::Called(ToolCalled { call_id: id, parent, .. }) => {
                match self.unanswered.iter_mut().find(|call| call.id == id && call.parent == parent) {
                    Some(call) => call.started = true,
                    None if parent.is_some() => self.unanswered.insert(0, OpenCall { id, parent, started: true }),
                    None => {}
                }
            }
            Change::Answered(ToolAnswered { call_id, text, error, parent, .. }) => {
                self.unanswered.retain(|call| call.id != call_id || call.parent != parent);
                if parent.is_none() {
                    self.show(&record, Message::tool_result(&call_id, text, error.is_some()));
                }
            }
            Change::Nothing => {}
        }
        self.offsets.push(offset);
        self.latest.insert(record.kind.clone(), record);
    }

    fn show(&mut self, record: &Record, message: Message) {
        let says_something = message.role != tenon_harness::message::Role::Assistant
            || message.calls().next().is_some()
            || !message.text().is_empty();
        let shown = says_something.then_some(Visible { seq: record.seq, message });
        match record.replaces.and_then(|seqs| self.span(seqs)) {
            Some(span) => {
                self.visible.splice(span, shown);
                self.last_replacement = Some(record.seq);
            }
            None => self.visible.extend(shown),
        }
    }

    pub fn history(&self, from: u64, until: u64) -> History {
        let from_start = from == 0 || self.last_replacement >= Some(from);
        let is_old = |visible: &Visible| visible.seq < from;
        let first = if from_start { 0 } else { self.visible.iter().rposition(is_old).map_or(0, |last| last + 1) };
        let messages = self.visible[first..].iter().filter(|visible| visible.seq < until).cloned().collect();
        History { from_start, messages, next: until.min(self.next_seq()) }
    }

    pub fn last_message(&self, source: &str) -> Option<&Message> {
        self.visible.iter().map(|visible| &visible.message).rfind(|message| message.source == source)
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
