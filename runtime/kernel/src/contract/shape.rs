//! A JSON Schema as a flat list of the shapes that its data may have.

use serde_json::Value;

/// One kind of value, such as one variant of an enum, with every schema that has a say in it.
#[derive(Clone)]
pub(super) struct Shape<'a> {
    /// Its JSON Schema type. None is anything.
    pub kind: Option<&'a str>,
    /// The one value that it has.
    pub value: Option<&'a Value>,
    parts: Vec<&'a Value>,
}

/// The shapes of `schema`, whose references point into `root`.
pub(super) fn shapes<'a>(root: &'a Value, schema: &'a Value) -> Vec<Shape<'a>> {
    expand(root, schema, &[])
}

fn expand<'a>(root: &'a Value, schema: &'a Value, followed: &[&'a str]) -> Vec<Shape<'a>> {
    let reference = schema["$ref"].as_str();
    if *schema == false || reference.is_some_and(|reference| followed.contains(&reference)) {
        return Vec::new();
    }
    let followed = Vec::from_iter(followed.iter().copied().chain(reference));
    let inner = |schema| expand(root, schema, &followed);
    let all = reference.and_then(|reference| resolve(root, reference)).into_iter().chain(list(&schema["allOf"]));
    let choices = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array());
    let factors = all.map(inner).chain(choices.map(|choices| choices.iter().flat_map(inner).collect()));
    factors.fold(own_shapes(schema), |shapes, factor| {
        shapes.iter().flat_map(|shape| factor.iter().filter_map(|other| shape.and(other))).collect()
    })
}

fn own_shapes(schema: &Value) -> Vec<Shape<'_>> {
    let shape = |kind, value| Shape { kind, value, parts: vec![schema] };
    let values = list(&schema["enum"]).chain(schema.get("const")).map(|value| shape(Some(kind_of(value)), Some(value)));
    let kinds = list(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
    let listed = [Vec::from_iter(values), kinds.map(|kind| shape(Some(kind), None)).collect()];
    listed.into_iter().find(|shapes| !shapes.is_empty()).unwrap_or_else(|| vec![shape(None, None)])
}

/// A reference is a URL's fragment, so a type's name in it is percent-encoded.
fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let mut pieces = reference.strip_prefix('#')?.split('%');
    let mut pointer = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (code, rest) = piece.split_at_checked(2)?;
        pointer.extend([u8::from_str_radix(code, 16).ok()?].iter().chain(rest.as_bytes()));
    }
    root.pointer(str::from_utf8(&pointer).ok()?)
}

pub(super) fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

impl<'a> Shape<'a> {
    fn and(&self, other: &Self) -> Option<Self> {
        let clash = self.kind.zip(other.kind).is_some_and(|(one, other)| one != other);
        let parts = [&self.parts[..], &other.parts].concat();
        (!clash).then(|| Self { kind: self.kind.or(other.kind), value: self.value.or(other.value), parts })
    }

    pub fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.parts.iter().find_map(|part| part.get(keyword))
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let fields = self.parts.iter().filter_map(|&part| part["properties"].as_object()).flatten();
        fields.map(|(name, schema)| (name.as_str(), schema))
    }

    pub fn field(&self, name: &str) -> Option<&'a Value> {
        self.parts.iter().find_map(|&part| part["properties"].get(name))
    }

    pub fn required(&self) -> impl Iterator<Item = &'a str> {
        self.parts.iter().flat_map(|&part| list(&part["required"])).filter_map(Value::as_str)
    }

    /// What the keys that are no fields hold: a map's values, or `false` where there may be none.
    pub fn other_values(&self) -> Option<&'a Value> {
        let by_pattern = self.get("patternProperties").and_then(|patterns| patterns.as_object()?.values().next());
        by_pattern.or(self.get("additionalProperties")).or(self.get("unevaluatedProperties"))
    }

    /// The variant of an enum that this is: the value of its tag, or its only key.
    pub fn variant(&self) -> Option<&'a str> {
        let only_key = self.fields().next().filter(|_| self.fields().count() == 1).map(|(name, _)| name);
        self.fields().find_map(|(_, schema)| schema["const"].as_str()).or(only_key)
    }

    /// Whether this takes a value of that shape, leaving aside what is inside the value.
    pub fn admits(&self, written: &Self) -> bool {
        let Some(kind) = self.kind else { return true };
        let is_kind = written.kind == Some(kind) || (written.kind == Some("integer") && kind == "number");
        let is_in_range = self
            .integer_range()
            .zip(written.integer_range())
            .is_none_or(|(taken, given)| written.value.is_some() || (taken.0 <= given.0 && given.1 <= taken.1));
        let (taken, given) = (self.length_range(), written.length_range());
        is_kind
            && self.value.is_none_or(|value| written.value == Some(value))
            && is_in_range
            && (taken.0 <= given.0 && given.1 <= taken.1)
            && self.get("stream").is_some() == written.get("stream").is_some()
    }

    fn integer_range(&self) -> Option<(i128, i128)> {
        let format = self.get("format")?.as_str()?;
        let unused_bits = 128 - format.trim_start_matches('u').strip_prefix("int")?.parse().unwrap_or(64).clamp(8, 127);
        Some(match format.starts_with('u') {
            true => (0, (u128::MAX >> unused_bits) as i128),
            false => (i128::MIN >> unused_bits, i128::MAX >> unused_bits),
        })
    }

    fn length_range(&self) -> (u64, u64) {
        let limit = |keyword| self.get(keyword).and_then(Value::as_u64);
        (limit("minItems").unwrap_or(0), limit("maxItems").unwrap_or(u64::MAX))
    }

    /// For people.
    pub fn name(&self) -> String {
        let format = self.get("format").and_then(Value::as_str).filter(|_| self.kind != Some("null"));
        match (self.value, self.kind, format, self.length_range()) {
            (Some(value), ..) => value.to_string(),
            _ if self.get("stream").is_some() => "a stream".into(),
            (_, None, ..) => "any value".into(),
            (_, Some(kind), Some(format), _) => format!("{kind} ({format})"),
            (_, Some(kind), _, (least, most)) if least == most => format!("{kind} of {most}"),
            (_, Some(kind), ..) => kind.into(),
        }
    }
}
