//! MessagePack's markers.

use super::{Error, Result};
use serde::de::{Error as _, Expected, Unexpected};

pub const NIL: u8 = 0xc0;

/// The start of a value: all of a simple one, or the length of what follows.
#[derive(Clone, Copy)]
pub enum Head {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text(u32),
    Bytes(u32),
    Array(u32),
    Map(u32),
    /// An extension, or the marker that is never used.
    Unknown,
    CutShort,
}

/// The bytes that are not yet read.
#[derive(Clone, Copy)]
pub struct Input<'de>(pub &'de [u8]);

impl<'de> Input<'de> {
    #[inline]
    pub fn head(&mut self) -> Head {
        self.try_head().unwrap_or(Head::CutShort)
    }

    #[inline(always)]
    fn try_head(&mut self) -> Option<Head> {
        let [marker] = self.array()?;
        Some(match marker {
            0x00..=0x7f => Head::Unsigned(marker.into()),
            0x80..=0x8f => Head::Map((marker & 0x0f).into()),
            0x90..=0x9f => Head::Array((marker & 0x0f).into()),
            0xa0..=0xbf => Head::Text((marker & 0x1f).into()),
            NIL => Head::Nil,
            0xc2 | 0xc3 => Head::Bool(marker == 0xc3),
            0xc4..=0xc6 => Head::Bytes(self.unsigned(marker - 0xc4)?),
            0xca => Head::Float(f32::from_be_bytes(self.array()?).into()),
            0xcb => Head::Float(f64::from_be_bytes(self.array()?)),
            0xcc..=0xce => Head::Unsigned(self.unsigned(marker - 0xcc)?.into()),
            0xcf => Head::Unsigned(u64::from_be_bytes(self.array()?)),
            0xd0 => Head::Signed(i8::from_be_bytes(self.array()?).into()),
            0xd1 => Head::Signed(i16::from_be_bytes(self.array()?).into()),
            0xd2 => Head::Signed(i32::from_be_bytes(self.array()?).into()),
            0xd3 => Head::Signed(i64::from_be_bytes(self.array()?)),
            0xd9..=0xdb => Head::Text(self.unsigned(marker - 0xd9)?),
            0xdc | 0xdd => Head::Array(self.unsigned(marker - 0xdb)?),
            0xde | 0xdf => Head::Map(self.unsigned(marker - 0xdd)?),
            0xe0..=0xff => Head::Signed((marker as i8).into()),
            _ => Head::Unknown,
        })
    }

    /// Of 1, 2 or 4 bytes, for a `width` of 0, 1 or 2.
    #[inline(always)]
    fn unsigned(&mut self, width: u8) -> Option<u32> {
        Some(match width {
            0 => u8::from_be_bytes(self.array()?).into(),
            1 => u16::from_be_bytes(self.array()?).into(),
            _ => u32::from_be_bytes(self.array()?),
        })
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (taken, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*taken)
    }

    #[inline]
    pub fn bytes(&mut self, length: u32) -> Result<&'de [u8]> {
        self.0.split_off(..length as usize).ok_or_else(cut_short)
    }

    #[inline]
    pub fn text(&mut self, length: u32) -> Result<&'de str> {
        simdutf8::basic::from_utf8(self.bytes(length)?).map_err(|_| Error::custom("a string is not UTF-8"))
    }

    #[inline]
    pub fn skip_nil(&mut self) -> bool {
        self.0.strip_prefix(&[NIL]).map(|rest| self.0 = rest).is_some()
    }

    pub fn skip_value(&mut self) -> Result<()> {
        let mut values: u64 = 1;
        while values > 0 {
            values -= 1;
            match self.head() {
                Head::Text(length) | Head::Bytes(length) => _ = self.bytes(length)?,
                Head::Array(length) => values = values.saturating_add(length.into()),
                Head::Map(length) => values = values.saturating_add(2 * u64::from(length)),
                bad @ (Head::Unknown | Head::CutShort) => return Err(self.mismatch(bad, &"a value")),
                _ => {}
            }
        }
        Ok(())
    }

    /// The error for a value that starts with `found`.
    #[cold]
    pub fn mismatch(mut self, found: Head, expected: &dyn Expected) -> Error {
        let found = match found {
            Head::Nil => Unexpected::Other("null"),
            Head::Bool(truth) => Unexpected::Bool(truth),
            Head::Unsigned(number) => Unexpected::Unsigned(number),
            Head::Signed(number) => Unexpected::Signed(number),
            Head::Float(number) => Unexpected::Float(number),
            Head::Text(length @ ..=80) => self.text(length).map_or(Unexpected::Other("string"), Unexpected::Str),
            Head::Text(_) => Unexpected::Other("string"),
            Head::Bytes(_) => Unexpected::Other("bytes"),
            Head::Array(_) => Unexpected::Seq,
            Head::Map(_) => Unexpected::Map,
            Head::Unknown => Unexpected::Other("an extension of MessagePack"),
            Head::CutShort => return cut_short(),
        };
        Error::invalid_type(found, expected)
    }
}

#[cold]
fn cut_short() -> Error {
    Error::custom("the value is cut short")
}
