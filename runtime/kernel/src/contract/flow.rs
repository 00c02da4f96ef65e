//! Whether all that one side may write is something that the other can read.

use super::shape::{Shape, list, shapes};
use serde_json::Value;

/// Data that one side writes and the other reads, each by its JSON Schema.
pub(super) struct Flow<'a> {
    written_in: &'a Value,
    read_in: &'a Value,
    /// What the writer and the reader are called.
    sides: [&'static str; 2],
    /// Pairs that fit, or that are being compared and are taken to fit, as those of recursive types must be.
    fitting: Vec<(*const Value, *const Value)>,
}

impl<'a> Flow<'a> {
    pub fn new(written_in: &'a Value, read_in: &'a Value, sides: [&'static str; 2]) -> Self {
        Self { written_in, read_in, sides, fitting: Vec::new() }
    }

    pub fn fits(&mut self, written: &'a Value, read: &'a Value, path: &str) -> Result<(), String> {
        let (pair, known) = ((written as *const _, read as *const _), self.fitting.len());
        if self.fitting.contains(&pair) {
            return Ok(());
        }
        self.fitting.push(pair);
        let (given, taken) = (shapes(self.written_in, written), shapes(self.read_in, read));
        let outcome = given.iter().try_for_each(|shape| self.fits_one_of(shape, &given, &taken, path));
        // What was found to fit since may rest on this pair.
        outcome.inspect_err(|_| self.fitting.truncate(known))
    }

    fn fits_one_of(
        &mut self,
        written: &Shape<'a>,
        given: &[Shape<'a>],
        taken: &[Shape<'a>],
        path: &str,
    ) -> Result<(), String> {
        let [writer, reader] = self.sides;
        let mut causes = Vec::new();
        for read in taken.iter().filter(|read| read.admits(written)) {
            match self.members_fit(written, read, path) {
                Ok(()) => return Ok(()),
                Err(cause) if read.variant() == written.variant() => causes.insert(0, (true, cause)),
                Err(cause) => causes.push((false, cause)),
            }
        }
        let is_enum = |shapes: &[Shape<'_>]| shapes.iter().filter(|shape| shape.kind != Some("null")).count() > 1;
        let variant = written.variant().filter(|_| is_enum(given) || is_enum(taken)).map(Value::from);
        let names = |shapes: &[Shape<'_>]| Vec::from_iter(shapes.iter().map(Shape::name)).join(" or ");
        Err(match (causes.into_iter().next(), written.value.or(variant.as_ref())) {
            (Some((true, cause)), _) | (Some((_, cause)), None) => cause,
            (_, Some(value)) => format!("the {writer} may send {value} as `{path}`, which the {reader} does not know"),
            (None, None) => {
                format!("`{path}` is {} for the {writer} and {} for the {reader}", names(given), names(taken))
            }
        })
    }

    fn members_fit(&mut self, written: &Shape<'a>, read: &Shape<'a>, path: &str) -> Result<(), String> {
        let [writer, reader] = self.sides;
        let inner = |field: &str| if path.is_empty() { field.to_owned() } else { format!("{path}.{field}") };
        if let Some(field) = read.required().find(|field| written.field(field).is_none()) {
            return Err(format!("the {reader} requires `{}`, which the {writer} does not send", inner(field)));
        }
        for (field, schema) in written.fields() {
            match read.field(field).or(read.other_values()) {
                Some(Value::Bool(false)) => {
                    return Err(format!("the {writer} sends `{}`, which the {reader} refuses", inner(field)));
                }
                Some(expected) => self.fits(schema, expected, &inner(field))?,
                None => {}
            }
        }
        let tuple = |shape: &Shape<'a>| Vec::from_iter(shape.get("prefixItems").into_iter().flat_map(list));
        let (given, taken) = (tuple(written), tuple(read));
        for index in 0..given.len().max(taken.len()) {
            let item = |tuple: &[&'a Value], shape: &Shape<'a>| tuple.get(index).copied().or(shape.get("items"));
            if let Some((schema, expected)) = item(&given, written).zip(item(&taken, read)) {
                self.fits(schema, expected, &inner(&index.to_string()))?;
            }
        }
        let repeated = |shape: &Shape<'a>| [shape.get("items"), shape.get("stream"), shape.other_values()];
        let pairs = repeated(written).into_iter().zip(repeated(read));
        pairs
            .filter_map(|(schema, expected)| schema.zip(expected))
            .try_for_each(|(schema, expected)| self.fits(schema, expected, &format!("{path}[]")))
    }
}
