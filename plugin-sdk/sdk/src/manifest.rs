//! Builds a manifest's text at compile time.

use std::env::consts::{ARCH, OS};
use tenon_abi::embedded::append;

/// The pieces of one line. No pieces make no line.
pub type Line = &'static [&'static str];

const _: () = assert!(tenon_abi::VERSION == 1);

/// The lines that every manifest starts with.
pub const PREAMBLE: Line = &[tenon_abi::manifest::MAGIC, "\nabi=1\ntarget=", ARCH, "-", OS];

/// The length of [`manifest`]'s text.
pub const fn manifest_len(lines: &[Line]) -> usize {
    write(lines, &mut [])
}

/// The lines, joined.
pub const fn manifest<const N: usize>(lines: &[Line]) -> [u8; N] {
    let mut text = [0; N];
    write(lines, &mut text);
    text
}

/// Writes as much as fits, and returns the whole length.
const fn write(mut lines: &[Line], text: &mut [u8]) -> usize {
    let mut length = 0;
    while let [line, later_lines @ ..] = lines {
        let mut pieces = *line;
        while let [piece, later_pieces @ ..] = pieces {
            length = append(text, length, piece.as_bytes());
            pieces = later_pieces;
        }
        if !line.is_empty() {
            length = append(text, length, b"\n");
        }
        lines = later_lines;
    }
    length
}
