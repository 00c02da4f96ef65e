//! YAML values that remember where they were written. Clones share their contents, and `==` ignores positions.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Position;
use crate::diagnostic::suggesting;
use crate::error::{Error, Result};
use tenon_suggest::nearest;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub value: Value,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(serde_json::Number),
    Text(Arc<str>),
    Expression(Arc<str>),
    List(Arc<Vec<Node>>),
    Map(Arc<Map>),
}

pub(crate) type Map = BTreeMap<String, Field>;

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub key: Position,
    pub node: Node,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Eq for Node {}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
    }
}

impl Eq for Field {}

impl Node {
    pub fn field(&self, key: &str) -> Option<&Field> {
        match &self.value {
            Value::Map(map) => map.get(key),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.field(key).map(|field| &field.node)
    }

    /// The items of a list, or the values of a mapping.
    pub fn children(&self) -> impl Iterator<Item = &Node> {
        let (list, map) = match &self.value {
            Value::List(list) => (Some(list.iter()), None),
            Value::Map(map) => (None, Some(map.values().map(|field| &field.node))),
            _ => (None, None),
        };
        list.into_iter().flatten().chain(map.into_iter().flatten())
    }

    pub fn text(&self, what: &str) -> Result<&str> {
        match &self.value {
            Value::Text(text) if !text.trim().is_empty() && !text.contains(char::is_control) => Ok(text),
            Value::Number(_) | Value::Bool(_) => Err(self.wrong_type(what, "text").note("put it in quotes")),
            _ => Err(self.wrong_type(what, "one line of text")),
        }
    }

    pub fn flag(&self, what: &str) -> Result<bool> {
        let meant = match &self.value {
            Value::Bool(flag) => return Ok(*flag),
            _ => match self.position.text().trim_matches(['"', '\'']).to_lowercase().as_str() {
                "true" | "yes" | "y" | "on" | "1" => Some("true"),
                "false" | "no" | "n" | "off" | "0" => Some("false"),
                word => nearest(word, ["true", "false"]),
            },
        };
        Err(self.mismatch(what, "`true` or `false`", meant))
    }

    /// An absent value counts as an empty list.
    pub fn list(&self, what: &str) -> Result<&[Node]> {
        match &self.value {
            Value::List(list) => Ok(list),
            Value::Null => Ok(&[]),
            _ => Err(self.wrong_type(what, "a list").note("start each item with `- `, or write `[a, b]`")),
        }
    }

    pub fn map(&self, what: &str) -> Result<&Map> {
        match &self.value {
            Value::Map(map) => Ok(map),
            _ => Err(self.wrong_type(what, "a mapping of `key: value`")),
        }
    }

    pub fn wrong_type(&self, what: &str, expected: &str) -> Error {
        self.mismatch(what, expected, None)
    }

    fn mismatch(&self, what: &str, expected: &str, meant: Option<&str>) -> Error {
        let found = match &self.value {
            Value::Null => "found nothing",
            Value::Bool(_) => "found a boolean",
            Value::Number(_) => "found a number",
            Value::Text(text) if text.trim().is_empty() => "found empty text",
            Value::Text(_) => "found text",
            Value::Expression(_) => "`!!js` works only in a plugin's `config` and in `disabled`",
            Value::List(_) => "found a list",
            Value::Map(_) => "found a mapping",
        };
        Error::at(&self.position, format!("{what} must be {expected}"), suggesting(found, meant))
    }

    /// JSON Merge Patch (RFC 7396): mappings merge, null removes a key, and anything else replaces.
    pub fn merge(&mut self, patch: &Node) {
        let Value::Map(changes) = &patch.value else { return self.clone_from(patch) };
        let Value::Map(map) = &mut self.value else {
            *self = Node { value: Value::Map(Arc::default()), position: patch.position.clone() };
            return self.merge(patch);
        };
        let map = Arc::make_mut(map);
        for (key, change) in changes.iter() {
            if change.node.value == Value::Null {
                map.remove(key);
            } else {
                let field = map.entry(key.clone()).or_insert_with(|| change.clone());
                field.key.clone_from(&change.key);
                field.node.merge(&change.node);
            }
        }
    }
}
