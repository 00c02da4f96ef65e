//! A body that is sent again at each step without being copied.

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

const PIECE: usize = 32 << 10;

/// Text that grows at its end. Its clones share all but the last few kilobytes.
#[derive(Clone, Default)]
pub struct Rope {
    pieces: VecDeque<Bytes>,
    tail: Vec<u8>,
    has_items: bool,
}

impl Rope {
    /// Adds `text`.
    pub fn push(&mut self, text: &str) {
        self.tail.extend_from_slice(text.as_bytes());
        if self.tail.len() >= PIECE {
            self.pieces.push_back(std::mem::take(&mut self.tail).into_boxed_slice().into());
        }
    }

    /// Adds an item to the body's list of messages, behind a comma unless it is the first.
    pub fn push_item(&mut self, item: &str) {
        if std::mem::replace(&mut self.has_items, true) {
            self.push(",");
        }
        self.push(item);
    }
}

impl http_body::Body for Rope {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let piece = self.pieces.pop_front().unwrap_or_else(|| std::mem::take(&mut self.tail).into());
        Poll::Ready((!piece.is_empty()).then(|| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.pieces.is_empty() && self.tail.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact((self.pieces.iter().map(Bytes::len).sum::<usize>() + self.tail.len()) as u64)
    }
}
