//! JSON text to MessagePack in one pass. A tree between them would take up to a hundred times the text's size.

use super::shape::{Kind, Shape};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::fmt;

/// The most items that the lists and maps of a described call may have, since the provider allocates for each. Declared
/// numbers, booleans and fields are stored in place, and do not count.
const MAX_ITEMS: usize = 1_000_000;

/// Why there is no encoding.
pub(crate) enum Refusal {
    /// The text is no JSON.
    Syntax(serde_json::Error),
    /// It is not what its schema describes, or too much.
    Unfit(String),
}

/// Encodes `json`. With a `shape`, it checks types against that, and makes integers of the keys of a map of integers.
pub(crate) fn transcode(json: &[u8], shape: Option<Shape<'_>>) -> Result<Vec<u8>, Refusal> {
    let items_left = if shape.is_some() { MAX_ITEMS } else { usize::MAX };
    let mut output = Output { bytes: Vec::with_capacity(json.len()), items_left, unfit: None };
    let mut reader = serde_json::Deserializer::from_slice(json);
    let place = Place { output: &mut output, shape: &shape.unwrap_or(Shape::ANY), path: Path::Root };
    place.deserialize(&mut reader).and_then(|()| reader.end()).map_err(Refusal::Syntax)?;
    match output.unfit {
        Some(cause) => Err(Refusal::Unfit(cause)),
        None => Ok(output.bytes),
    }
}

struct Output {
    bytes: Vec<u8>,
    items_left: usize,
    /// The first thing that did not fit. Reading goes on after it, since bad syntax is the better thing to report.
    unfit: Option<String>,
}

impl Output {
    fn scalar(&mut self, value: impl Serialize) {
        value.serialize(&mut rmp_serde::Serializer::new(&mut self.bytes)).expect("memory does not fail");
    }

    fn count_item(&mut self) {
        match self.items_left.checked_sub(1) {
            Some(left) => self.items_left = left,
            None => self.refuse(|| format!("their lists and maps may have {MAX_ITEMS} items at most")),
        }
    }

    fn refuse(&mut self, cause: impl FnOnce() -> String) {
        self.unfit.get_or_insert_with(cause);
    }

    /// MessagePack wants a length before the items. This keeps a byte for it, which is enough for up to 15.
    fn open(&mut self) -> usize {
        self.bytes.push(0);
        self.bytes.len() - 1
    }

    fn close<E: de::Error>(&mut self, start: usize, kind: Kind, length: usize) -> Result<(), E> {
        let length = u32::try_from(length).map_err(E::custom)?;
        let mut header = smallvec::SmallVec::<[u8; 5]>::new();
        let written = match kind {
            Kind::Array => rmp::encode::write_array_len(&mut header, length),
            _ => rmp::encode::write_map_len(&mut header, length),
        };
        written.map_err(E::custom)?;
        self.bytes.splice(start..=start, header);
        Ok(())
    }
}

/// The way to a value, which becomes text only for an error.
#[derive(Clone, Copy)]
enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Key(Self::Root, key) => write!(f, "{key}"),
            Self::Key(parent, key) => write!(f, "{parent}.{key}"),
            Self::Index(parent, index) => write!(f, "{parent}.{index}"),
        }
    }
}

/// An object's key, which is copied only if it has escapes.
#[derive(Deserialize)]
pub(crate) struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Where the next value goes, and what it should be.
struct Place<'a> {
    output: &'a mut Output,
    shape: &'a Shape<'a>,
    path: Path<'a>,
}

impl Place<'_> {
    fn expect(&mut self, kind: Kind) {
        if !self.shape.allows(kind) {
            self.output.refuse(|| format!("`{}` must be of the type {}", self.path, self.shape.type_names()));
        }
    }

    fn scalar<E>(mut self, kind: Kind, value: impl Serialize) -> Result<(), E> {
        self.expect(kind);
        self.output.scalar(value);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Place<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Place<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(Kind::Null, ())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.scalar(Kind::Boolean, value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.scalar(Kind::Integer, value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.scalar(Kind::Integer, value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.scalar(Kind::Number, value)
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.scalar(Kind::String, value)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.expect(Kind::Array);
        let Self { output, shape, path } = self;
        let shape = &shape.item();
        let start = output.open();
        let mut length = 0;
        while items.next_element_seed(Place { output, shape, path: Path::Index(&path, length) })?.is_some() {
            length += 1;
            if !shape.is_stored_in_place() {
                output.count_item();
            }
        }
        output.close(start, Kind::Array, length)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        self.expect(Kind::Object);
        let Self { output, shape, path } = self;
        let start = output.open();
        let mut length = 0;
        while let Some(Key(key)) = entries.next_key()? {
            let value_shape = if let Some((number, value_shape)) = shape.numbered(&key) {
                output.scalar(number);
                output.count_item();
                value_shape
            } else if let Some(field) = shape.field(&key) {
                output.scalar(&key);
                field
            } else {
                output.scalar(&key);
                output.count_item();
                shape.other_value()
            };
            entries.next_value_seed(Place { output, shape: &value_shape, path: Path::Key(&path, &key) })?;
            length += 1;
        }
        output.close(start, Kind::Object, length)
    }
}
