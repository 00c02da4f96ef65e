//! A row's config: JSON for the plugin, and positions for its complaints.

use serde_json::Value as Json;

use crate::error::Result;
use crate::expression::Evaluator;
use crate::node::{Node, Value};
use crate::{Environment, ErrorKind, Position, ServiceFields};

/// A config as written, expressions and all. `==` ignores positions, key order and spelling.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config(Option<Node>);

/// Where part of a config was written, in whichever layer set it last.
#[derive(Clone, Debug)]
pub struct Location {
    /// The key; for an item of a list or the whole config, the same as `value`.
    pub key: Position,
    /// The value.
    pub value: Position,
    /// False if the path goes further than the text does, as to a missing key or into an expression's result.
    pub exact: bool,
}

impl Config {
    pub(crate) fn new(node: Option<Node>) -> Self {
        Self(node.filter(|node| node.value != Value::Null))
    }

    /// The config as JSON; null if there is none. Keys and items that evaluate to `undefined` are left out.
    ///
    /// `services` is asked once for each field that is read. Without it, reading one fails with
    /// [`ErrorKind::NeedsService`], but only after all the other expressions have been found sound.
    pub fn evaluate(&self, environment: &Environment, services: Option<&ServiceFields<'_>>) -> Result<Json> {
        let Some(node) = &self.0 else { return Ok(Json::Null) };
        let mut evaluator = Evaluator::new(environment, services);
        let mut waiting = None;
        let json = to_json(node, &mut |code, position| match evaluator.value(code, position) {
            Err(error) if matches!(error.kind, ErrorKind::NeedsService(_)) => {
                waiting.get_or_insert(error);
                Ok(None)
            }
            outcome => outcome,
        })?;
        waiting.map_or(Ok(json.unwrap_or_default()), Err)
    }

    /// The config as JSON, with each expression as `{"!!js": CODE}`.
    pub fn as_written(&self) -> Json {
        let quoted = |node| to_json(node, &mut |code, _| Ok(Some(serde_json::json!({"!!js": code})))).ok()?;
        self.0.as_ref().and_then(quoted).unwrap_or_default()
    }

    /// Follows keys and list indices (in decimal) as far as they were written. `None` if there is no config.
    pub fn locate(&self, path: impl IntoIterator<Item = impl AsRef<str>>) -> Option<Location> {
        let mut node = self.0.as_ref()?;
        let mut key = &node.position;
        let exact = path.into_iter().all(|segment| {
            let step = match &node.value {
                Value::List(items) => {
                    let item = segment.as_ref().parse().ok().and_then(|index: usize| items.get(index));
                    item.map(|item| (&item.position, item))
                }
                _ => node.field(segment.as_ref()).map(|field| (&field.key, &field.node)),
            };
            step.map(|step| (key, node) = step).is_some()
        });
        Some(Location { key: key.clone(), value: node.position.clone(), exact })
    }
}

fn to_json(node: &Node, evaluate: &mut impl FnMut(&str, &Position) -> Result<Option<Json>>) -> Result<Option<Json>> {
    Ok(Some(match &node.value {
        Value::Null => Json::Null,
        Value::Bool(flag) => Json::Bool(*flag),
        Value::Number(number) => Json::Number(number.clone()),
        Value::Text(text) => Json::String(text.to_string()),
        Value::Expression(code) => return evaluate(code, &node.position),
        Value::List(items) => {
            items.iter().filter_map(|item| to_json(item, evaluate).transpose()).collect::<Result<_>>()?
        }
        Value::Map(map) => {
            let mut object = serde_json::Map::new();
            for (key, field) in map.iter() {
                object.extend(to_json(&field.node, evaluate)?.map(|json| (key.clone(), json)));
            }
            Json::Object(object)
        }
    }))
}
