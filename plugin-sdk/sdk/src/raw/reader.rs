//! Reads MessagePack as the type that is asked for.
//!
//! `rmp_serde`, which writes it, reads every type as if it could be any other. That compiles to several kilobytes for
//! each type and field, and takes a fifth of the time of a small call.

mod head;
#[cfg(test)]
mod tests;

pub use head::NIL;
use head::{Head, Input};
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, Expected, Visitor};
use std::fmt;

/// How deep arrays and maps may nest.
const MAX_DEPTH: u32 = 512;

/// Why bytes are not a value of some type.
#[derive(Debug)]
#[expect(clippy::box_collection, reason = "it keeps every result on the way small")]
pub struct Error(Box<String>);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    #[cold]
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self(Box::new(cause.to_string()))
    }
}

type Result<T> = std::result::Result<T, Error>;

pub struct Reader<'de> {
    input: Input<'de>,
    depth: u32,
}

impl<'de> Reader<'de> {
    #[inline(always)]
    pub fn new(bytes: &'de [u8]) -> Self {
        Self { input: Input(bytes), depth: 0 }
    }

    /// Enters an array or map, of which `read` has to take every item.
    #[inline]
    fn within<T>(&mut self, length: u32, read: impl FnOnce(&mut Items<'_, 'de>) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let mut items = Items { reader: self, left: length };
        let (value, left) = (read(&mut items)?, items.left);
        self.depth -= 1;
        if left == 0 { Ok(value) } else { Err(left_over(length, left)) }
    }

    #[inline]
    fn number<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        match self.input.head() {
            Head::Unsigned(number) => visitor.visit_u64(number),
            Head::Signed(number) => visitor.visit_i64(number),
            Head::Float(number) => visitor.visit_f64(number),
            other => Err(self.input.mismatch(other, &visitor)),
        }
    }

    /// A 128-bit integer that is written out in full.
    fn wide(&mut self) -> Option<[u8; 16]> {
        let mut ahead = self.input;
        let bytes = matches!(ahead.head(), Head::Bytes(16)).then(|| ahead.array())??;
        self.input = ahead;
        Some(bytes)
    }
}

/// How many entries a map has, and their bytes.
pub fn map_entries(map: &[u8]) -> (u32, &[u8]) {
    let mut input = Input(map);
    if let Head::Map(count) = input.head() { (count, input.0) } else { (0, &[]) }
}

#[cold]
fn too_deep() -> Error {
    Error::custom(format_args!("it nests more than {MAX_DEPTH} deep, which is the limit"))
}

#[cold]
fn left_over(length: u32, left: u32) -> Error {
    Error::invalid_length(length as usize, &format!("{} items", length - left).as_str() as &dyn Expected)
}

macro_rules! forward {
    ($($name:ident($($unused:ty),*))+ => $to:ident) => {$(
        #[inline]
        fn $name<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value> {
            self.$to(visitor)
        }
    )+};
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    forward!(deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_f32() => number);
    forward!(deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_f64() => number);
    forward!(deserialize_char() deserialize_string() => deserialize_str);
    forward!(deserialize_bytes() deserialize_byte_buf() => deserialize_any);
    forward!(deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize) => deserialize_seq);
    forward!(deserialize_struct(&'static str, &'static [&'static str]) => deserialize_map);
    forward!(deserialize_unit_struct(&'static str) => deserialize_unit);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.head() {
            Head::Nil => visitor.visit_unit(),
            Head::Bool(truth) => visitor.visit_bool(truth),
            Head::Unsigned(number) => visitor.visit_u64(number),
            Head::Signed(number) => visitor.visit_i64(number),
            Head::Float(number) => visitor.visit_f64(number),
            Head::Text(length) => visitor.visit_borrowed_str(self.input.text(length)?),
            Head::Bytes(length) => visitor.visit_borrowed_bytes(self.input.bytes(length)?),
            Head::Array(length) => self.within(length, |items| visitor.visit_seq(items)),
            Head::Map(length) => self.within(length, |items| visitor.visit_map(items)),
            other => Err(self.input.mismatch(other, &visitor)),
        }
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.head() {
            Head::Bool(truth) => visitor.visit_bool(truth),
            other => Err(self.input.mismatch(other, &visitor)),
        }
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.wide() {
            Some(bytes) => visitor.visit_i128(i128::from_be_bytes(bytes)),
            None => self.number(visitor),
        }
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.wide() {
            Some(bytes) => visitor.visit_u128(u128::from_be_bytes(bytes)),
            None => self.number(visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.head() {
            Head::Text(length) => visitor.visit_borrowed_str(self.input.text(length)?),
            other => Err(self.input.mismatch(other, &visitor)),
        }
    }

    /// The keys of a map that is flattened into a struct come this way too, and may be integers or booleans.
    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.head() {
            Head::Text(length) => visitor.visit_borrowed_str(self.input.text(length)?),
            Head::Unsigned(number) => visitor.visit_u64(number),
            Head::Signed(number) => visitor.visit_i64(number),
            Head::Bool(truth) => visitor.visit_bool(truth),
            other => Err(self.input.mismatch(other, &visitor)),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.head() {
            Head::Nil | Head::Array(0) => visitor.visit_unit(),
            other => Err(self.input.mismatch(other, &visitor)),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.input.skip_nil() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.head() {
            Head::Array(length) => self.within(length, |items| visitor.visit_seq(items)),
            other => Err(self.input.mismatch(other, &visitor)),
        }
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.head() {
            Head::Map(length) => self.within(length, |items| visitor.visit_map(items)),
            other => Err(self.input.mismatch(other, &visitor)),
        }
    }

    /// A variant is its name, or a map from its name to its content.
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        let mut ahead = self.input;
        let has_content = match ahead.head() {
            Head::Map(1) => true,
            Head::Text(_) => false,
            other => return Err(ahead.mismatch(other, &visitor)),
        };
        if has_content {
            self.input = ahead;
        }
        self.within(has_content.into(), |items| visitor.visit_enum(items))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.input.skip_value()?;
        visitor.visit_unit()
    }
}

/// What is left of an array, of a map, or of a variant's content.
struct Items<'a, 'de> {
    reader: &'a mut Reader<'de>,
    left: u32,
}

impl<'de> Items<'_, 'de> {
    #[inline]
    fn next(&mut self) -> Option<&mut Reader<'de>> {
        self.left = self.left.checked_sub(1)?;
        Some(self.reader)
    }

    fn content(&mut self) -> Result<&mut Reader<'de>> {
        self.next().ok_or_else(|| Error::invalid_type(de::Unexpected::UnitVariant, &"a variant with content"))
    }

    /// A length can lie, but each item takes a byte.
    fn at_most(&self) -> Option<usize> {
        Some(self.reader.input.0.len().min(self.left as usize))
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.next().map(|reader| seed.deserialize(reader)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.at_most()
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        seed.deserialize(&mut *self.reader)
    }

    fn size_hint(&self) -> Option<usize> {
        self.at_most()
    }
}

impl<'de> de::EnumAccess<'de> for &mut Items<'_, 'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self)> {
        Ok((seed.deserialize(&mut *self.reader)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Items<'_, 'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        self.next().map_or(Ok(()), de::Deserialize::deserialize)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        seed.deserialize(self.content()?)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.content()?.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
        self.content()?.deserialize_map(visitor)
    }
}
