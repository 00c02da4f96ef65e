//! What a service's methods take and return, and whether a provider's idea of that suits a consumer's.
//!
//! A contract is JSON; `docs/abi.md` has its shape. Two builds of one definition have the same text, which is all that
//! is usually compared.

use serde_json::{Map, Value};
use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

/// One side's description of a service.
#[derive(Debug)]
pub struct Contract {
    text: String,
    rebindable: bool,
    parsed: OnceLock<Value>,
}

impl Contract {
    /// A contract from its JSON text. Text that describes nothing suits everything.
    pub fn new(text: String, rebindable: bool) -> Self {
        Self { text, rebindable, parsed: OnceLock::new() }
    }

    /// Whether its users follow it to each new provider, and need no restart.
    pub fn is_rebindable(&self) -> bool {
        self.rebindable
    }

    /// The description.
    pub fn json(&self) -> &Value {
        self.parsed.get_or_init(|| serde_json::from_str(&self.text).unwrap_or_default())
    }

    /// Says why a consumer with this contract could not use a provider with that one.
    pub fn served_by(&self, provider: &Self) -> Result<(), String> {
        if self.text == provider.text {
            return Ok(());
        }
        let (used, offered) = (self.json(), provider.json());
        let (Some(used_methods), Some(offered_methods)) = (used["methods"].as_object(), offered["methods"].as_object())
        else {
            return Ok(());
        };
        let service = text(&used["name"]);
        let versions = format!(
            "the consumer has version {} and the provider {}",
            text(&used["version"]),
            text(&offered["version"])
        );
        if version(used).first() != version(offered).first() {
            return Err(format!("service `{service}` has another major version: {versions}"));
        }
        for (name, method) in used_methods {
            match offered_methods.get(name) {
                Some(served) => compare_method((used, method), (offered, served))
                    .map_err(|cause| format!("`{service}.{name}` has changed: {cause}"))?,
                None if version(offered) < version(used) => {}
                None => {
                    return Err(format!(
                        "the provider has no method `{service}.{name}`: {versions} (a method that is added needs a higher minor version)"
                    ));
                }
            }
        }
        Ok(())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("?")
}

fn version(contract: &Value) -> Vec<u64> {
    text(&contract["version"]).split('.').map(|part| part.parse().unwrap_or(0)).collect()
}

/// A part of a contract, with the whole in which its references are resolved.
type Side<'a> = (&'a Value, &'a Value);

fn compare_method((used, call): Side<'_>, (offered, served): Side<'_>) -> Result<(), String> {
    for (argument, layout) in call["layouts"].as_object().into_iter().flatten() {
        let other = &served["layouts"][argument];
        if !other.is_null() && other != layout {
            return Err(format!(
                "the layout of `{argument}` is {} for the consumer and {} for the provider",
                text(layout),
                text(other)
            ));
        }
    }
    Flow::new(used, offered, ["consumer", "provider"]).fits(&call["args"], &served["args"], "")?;
    Flow::new(offered, used, ["provider", "consumer"]).fits(&served["result"], &call["result"], "result")
}

/// Data that one side writes and the other reads, each by its JSON Schema.
struct Flow<'a> {
    written_in: &'a Value,
    read_in: &'a Value,
    sides: [&'static str; 2],
    /// Pairs under comparison. Meeting one again means that the types are recursive.
    open: HashSet<(*const Value, *const Value)>,
}

impl<'a> Flow<'a> {
    fn new(written_in: &'a Value, read_in: &'a Value, sides: [&'static str; 2]) -> Self {
        Self { written_in, read_in, sides, open: HashSet::new() }
    }

    fn fits(&mut self, written: &'a Value, read: &'a Value, path: &str) -> Result<(), String> {
        let (written, read) = (resolve(self.written_in, written), resolve(self.read_in, read));
        if !self.open.insert((written, read)) {
            return Ok(());
        }
        let outcome = self.compare(written, read, path);
        if outcome.is_err() {
            self.open.remove(&(written as *const _, read as *const _));
        }
        outcome
    }

    fn compare(&mut self, written: &'a Value, read: &'a Value, path: &str) -> Result<(), String> {
        if let Some(choices) = choices(written) {
            return choices.iter().try_for_each(|choice| self.fits(choice, read, path));
        }
        let [writer, reader] = self.sides;
        if let Some(value) = values(written).find(|value| !accepts(self.read_in, read, value)) {
            return Err(format!("the {writer} may send {value} as `{path}`, which the {reader} does not know"));
        }
        if values(written).next().is_some() {
            return Ok(());
        }
        if let Some(choices) = choices(read) {
            let mut causes: Vec<_> = choices.iter().map(|choice| self.fits(written, choice, path)).collect();
            return if causes.iter().any(Result::is_ok) || causes.is_empty() { Ok(()) } else { causes.swap_remove(0) };
        }
        let (given, taken) = (types(written), types(read));
        let is_taken = |kind: &&str| taken.contains(kind) || (*kind == "integer" && taken.contains("number"));
        if !taken.is_empty() && (!given.iter().all(is_taken) || narrows(written, read)) {
            let (given, taken) = (type_name(written), type_name(read));
            return Err(format!("`{path}` is {given} for the {writer} and {taken} for the {reader}"));
        }
        self.compare_members(written, read, path)
    }

    fn compare_members(&mut self, written: &'a Value, read: &'a Value, path: &str) -> Result<(), String> {
        let [writer, reader] = self.sides;
        let inner = |field: &str| if path.is_empty() { field.to_owned() } else { format!("{path}.{field}") };
        let sent = written["properties"].as_object();
        if types(written).contains("object") {
            let required = read["required"].as_array().into_iter().flatten().map(text);
            if let Some(field) = required.into_iter().find(|field| !sent.is_some_and(|sent| sent.contains_key(*field)))
            {
                return Err(format!("the {reader} requires `{}`, which the {writer} does not send", inner(field)));
            }
        }
        for (field, schema) in sent.map(Map::iter).into_iter().flatten() {
            match read["properties"].get(field) {
                Some(expected) => self.fits(schema, expected, &inner(field))?,
                None if read["additionalProperties"] == false => {
                    return Err(format!("the {writer} sends `{}`, which the {reader} refuses", inner(field)));
                }
                None => {}
            }
        }
        for part in ["items", "additionalProperties", "stream"] {
            if let (Some(schema), Some(expected)) = (written.get(part), read.get(part)) {
                self.fits(schema, expected, &format!("{path}[]"))?;
            }
        }
        let tuple = |schema: &'a Value| schema["prefixItems"].as_array().into_iter().flatten();
        tuple(written)
            .zip(tuple(read))
            .enumerate()
            .try_for_each(|(n, (schema, expected))| self.fits(schema, expected, &inner(&n.to_string())))
    }
}

fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)).unwrap_or(schema)
}

fn choices(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

/// The values of a schema that lists them.
fn values(schema: &Value) -> impl Iterator<Item = &Value> {
    schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"))
}

fn accepts(root: &Value, schema: &Value, value: &Value) -> bool {
    let schema = resolve(root, schema);
    match choices(schema) {
        Some(choices) => choices.iter().any(|choice| accepts(root, choice, value)),
        None if values(schema).next().is_some() => values(schema).any(|known| known == value),
        None => !value.is_string() || types(schema).is_empty() || types(schema).contains("string"),
    }
}

fn types(schema: &Value) -> BTreeSet<&str> {
    schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]).filter_map(Value::as_str).collect()
}

fn type_name(schema: &Value) -> String {
    let name = Vec::from_iter(types(schema)).join(" or ");
    schema["format"].as_str().map_or(name.clone(), |format| format!("{name} ({format})"))
}

/// Whether some integer of the written width does not fit the read one.
fn narrows(written: &Value, read: &Value) -> bool {
    let width = |schema: &Value| {
        let format = schema["format"].as_str()?;
        let bits = format.trim_start_matches('u').strip_prefix("int")?;
        Some((!format.starts_with('u'), bits.parse::<u32>().unwrap_or(64)))
    };
    let (Some((given_signed, given_bits)), Some((taken_signed, taken_bits))) = (width(written), width(read)) else {
        return false;
    };
    (given_signed && !taken_signed) || given_bits + u32::from(taken_signed && !given_signed) > taken_bits
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn service(version: &str, methods: Value) -> Contract {
        Contract::new(json!({"name": "shop", "version": version, "methods": methods}).to_string(), false)
    }

    fn taking(item: Value) -> Contract {
        service("1.0", json!({"buy": {"args": {"type": "object", "properties": {"item": item}, "required": ["item"]}}}))
    }

    fn item(required: &[&str], optional: &[&str]) -> Value {
        let fields: Map<_, _> =
            required.iter().chain(optional).map(|field| (field.to_string(), json!({"type": "string"}))).collect();
        json!({"type": "object", "properties": fields, "required": required})
    }

    #[test]
    fn an_optional_field_suits_both_sides_and_a_required_one_is_named() {
        let (old, new) = (taking(item(&["name"], &[])), taking(item(&["name"], &["note"])));
        assert_eq!((old.served_by(&new), new.served_by(&old)), (Ok(()), Ok(())));
        let error = old.served_by(&taking(item(&["name", "size"], &[]))).unwrap_err();
        assert_eq!(
            error,
            "`shop.buy` has changed: the provider requires `item.size`, which the consumer does not send"
        );
    }

    #[test]
    fn the_version_tells_an_added_method_from_a_removed_one() {
        let both = json!({"buy": {}, "sell": {}});
        assert_eq!(service("1.1", both.clone()).served_by(&service("1.0", json!({"buy": {}}))), Ok(()));
        let removed = service("1.0", both.clone()).served_by(&service("1.1", json!({"buy": {}})));
        assert!(removed.unwrap_err().contains("no method `shop.sell`"));
        assert!(service("1.0", both.clone()).served_by(&service("2.0", both)).unwrap_err().contains("major version"));
    }

    #[test]
    fn types_may_widen_but_not_narrow() {
        let integer = |format| taking(json!({"type": "integer", "format": format}));
        assert_eq!(integer("uint32").served_by(&integer("int64")), Ok(()));
        assert!(integer("uint64").served_by(&integer("int64")).is_err());
        assert!(
            integer("uint8").served_by(&taking(json!({"type": "string"}))).unwrap_err().contains("`item` is integer")
        );
        let one_of = |names: &[&str]| taking(json!({"type": "string", "enum": names}));
        assert_eq!(one_of(&["a"]).served_by(&one_of(&["a", "b"])), Ok(()));
        assert!(one_of(&["a", "b"]).served_by(&one_of(&["a"])).unwrap_err().contains("may send \"b\""));
    }
}
