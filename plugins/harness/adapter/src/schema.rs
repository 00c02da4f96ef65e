//! Servers refuse a whole request over one tool's schema, though it is valid JSON Schema. This puts a schema in a form
//! that all accept. It may then allow more than the true one, against which calls are still validated.

use crate::json::identifier;
use crate::seal::Digest;
use std::collections::{BTreeMap, BTreeSet};
use tenon_harness::prelude::*;

/// New names, by old name.
pub type Renames = BTreeMap<String, String>;

const COMBINERS: [&str; 4] = ["anyOf", "oneOf", "allOf", "$ref"];
const REFUSED_AT_ROOT: [&str; 3] = ["enum", "const", "not"];
/// How deep the root's branches and references are followed.
const MAX_DEPTH: usize = 32;

/// Mends the schema in `text`, and gives the aliases of its properties. One without a fault keeps its bytes.
pub fn mend(text: &mut String) -> Renames {
    let mut renames = Renames::new();
    let Ok(original @ Value::Object(_)) = serde_json::from_str(text) else { return renames };
    let mut schema = plain_object(&original);
    visit(&mut schema, &mut |part| {
        mend_keywords(part);
        rename_properties(part, &mut renames);
    });
    if schema != original {
        drop_dangling_references(&mut schema);
        *text = schema.to_string();
    }
    renames
}

/// The root has to be an object with properties, so those of its branches take their place.
fn plain_object(root: &Value) -> Value {
    let mut plain = root.clone();
    if COMBINERS.iter().any(|key| root.get(key).is_some()) {
        let mut branches = Branches { root, forms: BTreeMap::new(), followed: BTreeMap::new() };
        let required = branches.gather(root, 0);
        let merged = |forms: Vec<&Value>| if let [only] = forms[..] { only.clone() } else { json!({"anyOf": forms}) };
        plain["properties"] = branches.forms.into_iter().map(|(name, forms)| (name, merged(forms))).collect();
        if !required.is_empty() {
            plain["required"] = json!(required);
        }
    }
    if let Some(fields) = plain.as_object_mut() {
        fields.retain(|key, _| !COMBINERS.contains(&key.as_str()) && !REFUSED_AT_ROOT.contains(&key.as_str()));
    }
    plain["type"] = "object".into();
    if !plain["properties"].is_object() {
        plain["properties"] = json!({});
    }
    plain
}

struct Branches<'a> {
    root: &'a Value,
    /// The different schemas that each property has.
    forms: BTreeMap<&'a str, Vec<&'a Value>>,
    /// What each reference requires.
    followed: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Branches<'a> {
    /// Notes the properties of `schema` and its branches, and gives those that are required whichever is taken.
    fn gather(&mut self, schema: &'a Value, depth: usize) -> BTreeSet<&'a str> {
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let mut required = BTreeSet::from_iter(list("required").filter_map(Value::as_str));
        if depth > MAX_DEPTH {
            return required;
        }
        for (name, form) in schema["properties"].as_object().into_iter().flatten() {
            let known = self.forms.entry(name).or_default();
            if !known.contains(&form) {
                known.push(form);
            }
        }
        if let Some(reference) = schema["$ref"].as_str() {
            required.extend(self.follow(reference, depth + 1));
        }
        for branch in list("allOf") {
            required.extend(self.gather(branch, depth + 1));
        }
        for key in ["anyOf", "oneOf"] {
            let each = list(key).map(|branch| self.gather(branch, depth + 1));
            required.extend(each.reduce(|common, next| &common & &next).unwrap_or_default());
        }
        required
    }

    fn follow(&mut self, reference: &'a str, depth: usize) -> BTreeSet<&'a str> {
        if let Some(required) = self.followed.get(reference) {
            return required.clone();
        }
        // It may lead back to itself.
        self.followed.insert(reference, BTreeSet::new());
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let required = target.map(|target| self.gather(target, depth)).unwrap_or_default();
        self.followed.insert(reference, required.clone());
        required
    }
}

/// Calls `change` on `schema` and on each schema within it.
fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Value)) {
    change(schema);
    for (key, value) in schema.as_object_mut().into_iter().flatten() {
        match (key.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(parts)) => {
                parts.values_mut().for_each(|part| visit(part, change));
            }
            ("anyOf" | "oneOf" | "allOf" | "items" | "prefixItems", Value::Array(parts)) => {
                parts.iter_mut().for_each(|part| visit(part, change));
            }
            ("items" | "additionalProperties" | "not" | "if" | "then" | "else", part @ Value::Object(_)) => {
                visit(part, change);
            }
            _ => {}
        }
    }
}

fn mend_keywords(schema: &mut Value) {
    // Ollama and llama.cpp read every schema as an object.
    if let Some(allows_all) = schema.as_bool() {
        *schema = if allows_all { json!({}) } else { json!({"not": {}}) };
    }
    let Some(fields) = schema.as_object_mut() else { return };
    fields.retain(|key, value| match key.as_str() {
        "required" => value.is_array(),
        "properties" => value.is_object(),
        _ => true,
    });
    // OpenAI and Gemini want `items` on every array.
    let may_be_array = match fields.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().any(|kind| kind == "array"),
        kind => kind.is_some_and(|kind| kind == "array"),
    };
    if may_be_array && fields.get("items").is_none_or(|items| *items == true) {
        fields.insert("items".into(), json!({}));
    }
}

/// Anthropic's rule for a property's name, which gateways pass on. The digest keeps an alias apart from other names.
fn alias(name: &str) -> Option<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    if (1..=64).contains(&name.len()) && name.bytes().all(is_allowed) {
        return None;
    }
    let stem = identifier(name, 48);
    Some(format!("{}_{:06x}", stem.trim_matches('_'), Digest::default().with(name).0 & 0xff_ffff))
}

fn rename_properties(schema: &mut Value, renames: &mut Renames) {
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        for (name, mut form) in std::mem::take(properties) {
            let Some(alias) = alias(&name) else {
                properties.insert(name, form);
                continue;
            };
            if form.is_object() {
                let description = form["description"].as_str().unwrap_or_default();
                form["description"] = format!("Stands for `{name}`. {description}").trim_end().into();
            }
            properties.insert(alias.clone(), form);
            renames.insert(name, alias);
        }
    }
    for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(alias) = name.as_str().and_then(|name| renames.get(name)) {
            *name = alias.as_str().into();
        }
    }
}

/// A reference may have led into a branch that is gone, or through a name that has changed.
fn drop_dangling_references(schema: &mut Value) {
    let root = schema.clone();
    let dangles = |reference: &str| reference.starts_with("#/") && root.pointer(&reference[1..]).is_none();
    visit(schema, &mut |part| {
        if part["$ref"].as_str().is_some_and(dangles)
            && let Some(fields) = part.as_object_mut()
        {
            fields.remove("$ref");
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mended(schema: &Value) -> Value {
        let mut text = schema.to_string();
        mend(&mut text);
        serde_json::from_str(&text).unwrap()
    }

    #[test]
    fn a_sound_schema_keeps_its_bytes() {
        let sound = r#"{ "type": "object", "properties": {"z": {"anyOf": [{"enum": [true]}]}, "required": {}} }"#;
        let mut text = sound.to_owned();
        assert!(mend(&mut text).is_empty());
        assert_eq!(text, sound);
    }

    #[test]
    fn a_choice_at_the_root_becomes_its_properties() {
        let kind = |name| json!({"const": name});
        let size = json!({"type": "integer"});
        let definitions = json!({"b": {"properties": {"kind": kind("b"), "size": size}, "required": ["kind", "size"]}});
        let first = json!({"properties": {"kind": kind("a")}, "required": ["kind"]});
        let flat = mended(&json!({"$defs": definitions, "oneOf": [first, {"allOf": [{"$ref": "#/$defs/b"}]}]}));
        let properties = json!({"kind": {"anyOf": [kind("a"), kind("b")]}, "size": size});
        assert_eq!(
            flat,
            json!({"$defs": definitions, "type": "object", "properties": properties, "required": ["kind"]})
        );
        assert_eq!(mended(&flat), flat);
    }

    #[test]
    fn references_that_loop_or_lose_their_target_do_no_harm() {
        let second = json!({"properties": {"b": {"$ref": "#/anyOf/0/properties/a"}}});
        let flat = mended(&json!({"anyOf": [{"properties": {"a": {"type": "string"}}}, second, {"$ref": "#"}]}));
        assert_eq!(flat, json!({"type": "object", "properties": {"a": {"type": "string"}, "b": {}}}));
    }

    #[test]
    fn keywords_that_servers_misread_are_spelt_out() {
        let properties = json!({"any": true, "list": {"type": ["array", "null"], "required": true}});
        let expected = json!({"any": {}, "list": {"type": ["array", "null"], "items": {}}});
        assert_eq!(mended(&json!({"properties": properties})), json!({"type": "object", "properties": expected}));
    }

    #[test]
    fn every_alias_is_allowed_and_distinct() {
        let long = "x".repeat(70);
        let names = ["$filter", "@filter", "filter[id]", "城市", "国家", "", &long, &format!("{long}y")];
        let aliases = BTreeSet::from_iter(names.map(|name| alias(name).unwrap()));
        assert_eq!(aliases.len(), names.len());
        assert!(aliases.iter().all(|name| alias(name).is_none()), "{aliases:?}");
    }
}
