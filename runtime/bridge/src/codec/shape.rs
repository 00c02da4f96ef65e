//! What a contract's JSON Schema says about one value, as far as encoding it needs to know.

use serde_json::{Number, Value as Json};

/// The types of JSON Schema.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Null = 1,
    Boolean = 2,
    Integer = 4,
    /// One that is no integer.
    Number = 8,
    String = 16,
    Array = 32,
    Object = 64,
}

const ALL_KINDS: u8 = u8::MAX;
const FIXED_SIZE: u8 = Kind::Null as u8 | Kind::Boolean as u8 | Kind::Integer as u8 | Kind::Number as u8;

/// A schema whose references have been followed.
pub(crate) struct Shape<'a> {
    contract: &'a Json,
    schema: &'a Json,
    /// The bits of the kinds that it allows.
    kinds: u8,
}

impl<'a> Shape<'a> {
    /// Allows everything.
    pub const ANY: Self = Self { contract: &Json::Null, schema: &Json::Null, kinds: ALL_KINDS };

    /// `schema` is a part of `contract`.
    pub fn new(contract: &'a Json, schema: &'a Json) -> Self {
        let (schema, or_null) = match schema["anyOf"].as_array().map(Vec::as_slice) {
            Some([some, none]) if none["type"] == "null" => (some, Kind::Null as u8),
            _ => (schema, 0),
        };
        let target = schema["$ref"].as_str().and_then(|target| contract.pointer(target.strip_prefix('#')?));
        let schema = target.unwrap_or(schema);
        let kinds = type_names(schema).map(kinds_named).reduce(|some, more| some | more);
        Self { contract, schema, kinds: kinds.unwrap_or(ALL_KINDS) | or_null }
    }

    pub fn allows(&self, kind: Kind) -> bool {
        self.kinds & kind as u8 != 0
    }

    /// Whether it is declared to be a number or a boolean.
    pub fn is_stored_in_place(&self) -> bool {
        self.kinds & !FIXED_SIZE == 0
    }

    pub fn type_names(&self) -> String {
        Vec::from_iter(type_names(self.schema)).join(" or ")
    }

    /// That of a list's items.
    pub fn item(&self) -> Self {
        Self::new(self.contract, &self.schema["items"])
    }

    /// That of a struct's field.
    pub fn field(&self, key: &str) -> Option<Self> {
        self.schema["properties"].get(key).map(|schema| Self::new(self.contract, schema))
    }

    /// In a map of integers, whose keys JSON has to write as text: the key, and the shape of its value.
    pub fn numbered(&self, key: &str) -> Option<(Number, Self)> {
        let patterns = self.schema["patternProperties"].as_object()?;
        let (_, schema) = patterns.iter().find(|(pattern, _)| pattern.ends_with(r"\d+$"))?;
        Some((serde_json::from_str(key).ok()?, Self::new(self.contract, schema)))
    }

    /// That of the value of any other key.
    pub fn other_value(&self) -> Self {
        Self::new(self.contract, &self.schema["additionalProperties"])
    }
}

fn type_names(schema: &Json) -> impl Iterator<Item = &str> {
    let declared = &schema["type"];
    declared.as_array().into_iter().flatten().chain([declared]).filter_map(Json::as_str)
}

fn kinds_named(name: &str) -> u8 {
    match name {
        "null" => Kind::Null as u8,
        "boolean" => Kind::Boolean as u8,
        "integer" => Kind::Integer as u8,
        "number" => Kind::Integer as u8 | Kind::Number as u8,
        "string" => Kind::String as u8,
        "array" => Kind::Array as u8,
        _ => Kind::Object as u8,
    }
}
