//! Bounds how far the YAML scanner reads ahead.
//!
//! While a `[…]` or `{…}` could still turn out to be a key, the scanner keeps all of its tokens, at about 100 bytes
//! each, and gives no event. So no limit on values can stop it; only its input can.

use std::cell::Cell;

use saphyr_parser::input::SkipTabs;
use saphyr_parser::{Input, StrInput};

use crate::limits;

/// Text that seems to end once too many tokens have begun with punctuation.
pub(super) struct Metered<'a> {
    text: StrInput<'a>,
    /// The parser's owner sets it to 0 at each event, and refuses the text if it has passed the limit.
    marks: &'a Cell<usize>,
}

impl<'a> Metered<'a> {
    pub fn new(text: &'a str, marks: &'a Cell<usize>) -> Self {
        Self { text: StrInput::new(text), marks }
    }
}

impl Input for Metered<'_> {
    /// The scanner asks this before each token.
    fn next_is_z(&self) -> bool {
        if self.text.peek().is_ascii_punctuation() {
            self.marks.set(self.marks.get() + 1);
        }
        self.marks.get() > limits::FLOW_MARKS || self.text.next_is_z()
    }

    fn lookahead(&mut self, count: usize) {
        self.text.lookahead(count);
    }

    fn buflen(&self) -> usize {
        self.text.buflen()
    }

    fn bufmaxlen(&self) -> usize {
        self.text.bufmaxlen()
    }

    fn raw_read_ch(&mut self) -> char {
        self.text.raw_read_ch()
    }

    fn raw_read_non_breakz_ch(&mut self) -> Option<char> {
        self.text.raw_read_non_breakz_ch()
    }

    fn skip(&mut self) {
        self.text.skip();
    }

    fn skip_n(&mut self, count: usize) {
        self.text.skip_n(count);
    }

    fn peek(&self) -> char {
        self.text.peek()
    }

    fn peek_nth(&self, n: usize) -> char {
        self.text.peek_nth(n)
    }

    fn peek_opt(&self) -> Option<char> {
        self.text.peek_opt()
    }

    fn next_can_be_plain_scalar(&self, in_flow: bool) -> bool {
        self.text.next_can_be_plain_scalar(in_flow)
    }

    fn skip_ws_to_eol(&mut self, skip_tabs: SkipTabs) -> (usize, Result<SkipTabs, &'static str>) {
        self.text.skip_ws_to_eol(skip_tabs)
    }

    fn skip_while_non_breakz(&mut self) -> usize {
        self.text.skip_while_non_breakz()
    }
}
