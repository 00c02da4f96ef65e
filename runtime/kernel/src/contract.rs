//! What a service's methods take and return, and whether a provider's idea of that suits a consumer's.
//!
//! A contract is JSON; `docs/abi.md` has its shape. Two builds of one definition have the same text, which is all that
//! is usually compared.

mod flow;
mod shape;

use flow::Flow;
use serde_json::Value;
use std::sync::{Arc, OnceLock};

/// One side's description of a service.
#[derive(Debug)]
pub struct Contract {
    text: String,
    rebindable: bool,
    spell_out: fn(&str) -> Option<Arc<str>>,
    parsed: OnceLock<Value>,
}

impl Contract {
    /// A contract from its JSON text. Text that describes nothing suits everything.
    pub fn new(text: String, rebindable: bool) -> Self {
        Self { text, rebindable, spell_out: |_| None, parsed: OnceLock::new() }
    }

    /// Its text may be a mere name, for which `spell_out` has the text. That is asked under the kernel's lock.
    #[must_use]
    pub fn or_named(self, spell_out: fn(&str) -> Option<Arc<str>>) -> Self {
        Self { spell_out, ..self }
    }

    fn with_text<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        read((self.spell_out)(&self.text).as_deref().unwrap_or(&self.text))
    }

    /// Whether its users follow it to each new provider, and need no restart.
    pub fn is_rebindable(&self) -> bool {
        self.rebindable
    }

    /// The description.
    pub fn json(&self) -> &Value {
        self.parsed.get_or_init(|| self.with_text(|text| serde_json::from_str(text).unwrap_or_default()))
    }

    /// Says why a consumer with this contract could not use a provider with that one.
    pub fn served_by(&self, provider: &Self) -> Result<(), String> {
        if self.text == provider.text || self.with_text(|used| provider.with_text(|offered| used == offered)) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Map, json};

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
