//! Which records the model sees, and how many tokens they take.

use std::ops::RangeInclusive;
use tenon_harness::message::Role;
use tenon_harness::prelude::*;
use tenon_harness::record::Record;

#[derive(Clone, Default)]
pub struct Seen {
    messages: Vec<Shown>,
    /// Each source's name, and its last message.
    sources: Vec<(String, Option<u64>)>,
    last_replacement: Option<u64>,
    header_tokens: u64,
    message_tokens: u64,
    /// The provider's last count, and the estimate for the same messages.
    counted: (u64, u64),
}

#[derive(Clone)]
struct Shown {
    seq: u64,
    /// The first record that it stands for, which is its own unless it replaces others. These ascend.
    place: u64,
    tokens: u32,
    source: u32,
}

impl Seen {
    pub fn span(&self, seqs: [u64; 2]) -> Option<RangeInclusive<usize>> {
        let [first, last] = seqs.map(|seq| self.messages.iter().position(|shown| shown.seq == seq));
        Some(first?..=last?).filter(|span| !span.is_empty())
    }

    pub fn show(&mut self, record: &Record, message: &Message) {
        let says_something =
            message.role != Role::Assistant || message.calls().next().is_some() || !message.text().is_empty();
        let source = self.sources.iter().position(|(name, _)| *name == message.source).unwrap_or_else(|| {
            self.sources.push((message.source.clone(), None));
            self.sources.len() - 1
        });
        let hidden = record.replaces.and_then(|seqs| self.span(seqs));
        let shown = says_something.then(|| Shown {
            seq: record.seq,
            place: hidden.as_ref().map_or(record.seq, |span| self.messages[*span.start()].place),
            tokens: message.estimated_tokens().try_into().unwrap_or(u32::MAX),
            source: source as u32,
        });
        self.message_tokens += shown.as_ref().map_or(0, |shown| shown.tokens.into());
        let mut news = self.messages.len();
        if let Some(span) = hidden {
            self.message_tokens -= self.messages.splice(span, shown).map(|gone| u64::from(gone.tokens)).sum::<u64>();
            self.sources.iter_mut().for_each(|(_, last)| *last = None);
            (self.last_replacement, news) = (Some(record.seq), 0);
        } else {
            self.messages.extend(shown);
        }
        self.messages[news..].iter().for_each(|shown| self.sources[shown.source as usize].1 = Some(shown.seq));
    }

    /// Whether the stretch has to start over, and its records.
    pub fn between(&self, from: u64, until: u64) -> (bool, Vec<u64>) {
        let from_start = from == 0 || self.last_replacement >= Some(from);
        let first = if from_start { 0 } else { self.messages.partition_point(|shown| shown.place < from) };
        let stretch = self.messages[first..].iter().take_while(|shown| shown.place < until);
        (from_start, stretch.map(|shown| shown.seq).collect())
    }

    /// Each source, and its last message.
    pub fn sources(&self) -> impl Iterator<Item = (&str, u64)> {
        self.sources.iter().filter_map(|(name, last)| Some((name.as_str(), (*last)?)))
    }

    pub fn set_header_tokens(&mut self, tokens: u64) {
        self.header_tokens = tokens;
    }

    /// The provider says that all so far takes `tokens`.
    pub fn count(&mut self, tokens: u64) {
        self.counted = (tokens, self.header_tokens + self.message_tokens);
    }

    /// The last count, plus the estimate of what came since or scaled down by that of what went.
    pub fn tokens(&self) -> u64 {
        let ((counted, then), now) = (self.counted, self.header_tokens + self.message_tokens);
        match now.checked_sub(then) {
            Some(more) => counted.saturating_add(more),
            None => (counted as f64 * now as f64 / then as f64) as u64,
        }
    }
}
