//! Edits of a patch file, from bytes to bytes, that keep its comments, layout, line endings and encoding.
//!
//! Every step is checked by parsing its result. One that would change anything else, as through an anchor that other
//! patches use, is refused. `label` names the file in errors; a missing file is empty input.

mod splice;

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use serde_json::{Value as Json, json};

use crate::error::{Error, Result};
use crate::name::{default_id, is_group};
use crate::node::{Field, Node, Value};
use crate::syntax::MAY_BE_ABSENT;
use crate::yaml::{self, Budget};
use crate::{Config, Position};

/// Makes the file's last word on `id` be `disabled`, in its last patch for that id or else in a new one.
pub fn set_disabled(label: &str, file: &[u8], id: &str, disabled: bool) -> Result<Vec<u8>> {
    let root = set_key(&parse(label, file)?, id, "disabled", &disabled.into())?;
    Ok(encode(&root, file))
}

/// Marks `id` with `mayBeAbsent`, in a patch of its own, unless the file does already.
pub fn allow_absence(label: &str, file: &[u8], id: &str) -> Result<Vec<u8>> {
    let root = parse(label, file)?;
    if root.children().any(|patch| changes(patch, id) && may_be_absent(patch)) {
        return Ok(file.to_owned());
    }
    Ok(encode(&append(&root, id, MAY_BE_ABSENT, &true.into())?, file))
}

/// Changes single keys of the config of `id`, with a `merge` in a patch that is marked `mayBeAbsent`. Such a patch that
/// is the file's last word on `id` takes the changes in, so that the file does not grow with each.
pub fn merge_config(label: &str, file: &[u8], id: &str, merge: &Json) -> Result<Vec<u8>> {
    let mut root = parse(label, file)?;
    let last = root.children().filter(|patch| changes(patch, id)).last();
    let joined = last.filter(|patch| may_be_absent(patch)).and_then(|patch| match patch.get("merge") {
        None => Some(merge.clone()),
        Some(earlier) if splice::can_be_rewritten(earlier) => {
            join_merges(Config::new(Some(earlier.clone())).as_written(), merge)
        }
        Some(_) => None,
    });
    if joined.is_none() {
        root = append(&root, id, MAY_BE_ABSENT, &true.into())?;
    }
    let root = set_key(&root, id, "merge", joined.as_ref().unwrap_or(merge))?;
    Ok(encode(&root, file))
}

/// One merge that does what both do. There is none if `later` merges into something that `earlier` has replaced.
fn join_merges(earlier: Json, later: &Json) -> Option<Json> {
    let Json::Object(changes) = later else { return Some(later.clone()) };
    let Json::Object(mut joined) = earlier else { return None };
    for (key, change) in changes {
        let value = match joined.remove(key) {
            Some(earlier) => join_merges(earlier, change)?,
            None => change.clone(),
        };
        joined.insert(key.clone(), value);
    }
    Some(Json::Object(joined))
}

/// Sets a key in the last patch for `id`, or else in a new one.
fn set_key(root: &Node, id: &str, key: &str, value: &Json) -> Result<Node> {
    let last = root.children().enumerate().filter(|(_, patch)| changes(patch, id)).last();
    let in_place = last.and_then(|(index, patch)| {
        let mut expected = root.clone();
        insert_field(&mut items(&mut expected)?[index], key, field_of(value, &root.position));
        verify(splice::set_key(patch, key, value)?, &expected).ok()
    });
    in_place.map_or_else(|| append(root, id, key, value), Ok)
}

/// Adds a patch for `id` with one key.
fn append(root: &Node, id: &str, key: &str, value: &Json) -> Result<Node> {
    let patch = field_of(&json!({"id": id, key: value}), &root.position).node;
    let list = Value::List(Arc::new(root.children().cloned().chain([patch]).collect()));
    verify(splice::append_patch(root, id, key, value), &Node { value: list, position: root.position.clone() })
}

/// What `json` has to read back as. Positions are not compared, so any will do.
fn field_of(json: &Json, position: &Position) -> Field {
    let value = match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => Value::Number(number.clone()),
        Json::String(text) => Value::Text(text.as_str().into()),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(|item| field_of(item, position).node).collect())),
        Json::Object(map) => {
            Value::Map(Arc::new(map.iter().map(|(key, item)| (key.clone(), field_of(item, position))).collect()))
        }
    };
    Field { key: position.clone(), node: Node { value, position: position.clone() } }
}

fn may_be_absent(patch: &Node) -> bool {
    patch.get(MAY_BE_ABSENT).is_some_and(|flag| flag.value == Value::Bool(true))
}

/// Takes `disabled` out of the patches for `id`, and drops those that then say nothing.
/// The row is then as its own text and the other layers have it, which may still be disabled.
pub fn clear_disabled(label: &str, file: &[u8], id: &str) -> Result<Vec<u8>> {
    remove_all(label, file, |root| {
        let mut patches = root.children().enumerate();
        let (index, patch) = patches.find(|(_, patch)| changes(patch, id) && patch.get("disabled").is_some())?;
        let says_more = patch.children().count() > 2 + usize::from(may_be_absent(patch));
        Some([Step::Item(index)].into_iter().chain(says_more.then_some(Step::Key("disabled"))).collect())
    })
}

/// Drops the patches that target any of `ids`, and the rows with those ids that the file inserts.
pub fn drop_patches(label: &str, file: &[u8], ids: &[&str]) -> Result<Vec<u8>> {
    remove_all(label, file, |root| {
        root.children().enumerate().find_map(|(index, patch)| {
            let mut path = vec![Step::Item(index)];
            if text_of(patch, "id").is_some_and(|id| ids.contains(&id)) {
                return Some(path);
            }
            let rows = patch.get("insert")?;
            let within = find_row(rows, ids)?;
            if within.len() > 1 || rows.children().count() > 1 {
                path.push(Step::Key("insert"));
                path.extend(within);
            }
            Some(path)
        })
    })
}

#[derive(Clone, Copy)]
enum Step {
    Item(usize),
    Key(&'static str),
}

fn find_row(rows: &Node, ids: &[&str]) -> Option<Vec<Step>> {
    rows.children().enumerate().find_map(|(index, row)| {
        let name = text_of(row, "name");
        let id = text_of(row, "id").map(str::to_owned).or(name.map(default_id));
        if id.is_some_and(|id| ids.contains(&id.as_str())) {
            return Some(vec![Step::Item(index)]);
        }
        let within = find_row(row.get("config").filter(|_| name.is_none_or(is_group))?, ids)?;
        Some([vec![Step::Item(index), Step::Key("config")], within].concat())
    })
}

/// Removes what `find` points to until it finds nothing.
fn remove_all(label: &str, file: &[u8], find: impl Fn(&Node) -> Option<Vec<Step>>) -> Result<Vec<u8>> {
    let mut root = parse(label, file)?;
    while let Some(path) = find(&root) {
        let mut expected = root.clone();
        let text = remove(&mut expected, &path).ok_or_else(|| refusal(&root))?;
        root = verify(text, &expected)?;
    }
    Ok(encode(&root, file))
}

/// Removes the end of `path` from `node`, and returns the file's text without it.
fn remove(node: &mut Node, path: &[Step]) -> Option<String> {
    match (path, &mut node.value) {
        ([Step::Item(index)], Value::List(list)) => {
            let item = Arc::make_mut(list).remove(*index);
            if list.is_empty() && !splice::is_flow(&node.position) {
                node.value = Value::Null;
            }
            splice::remove_item(&node.position, &item)
        }
        ([Step::Key(key)], Value::Map(map)) => {
            let field = Arc::make_mut(map).remove(*key)?;
            Some(splice::remove_field(&node.position, &field))
        }
        ([Step::Item(index), rest @ ..], Value::List(list)) => remove(Arc::make_mut(list).get_mut(*index)?, rest),
        ([Step::Key(key), rest @ ..], Value::Map(map)) => remove(&mut Arc::make_mut(map).get_mut(*key)?.node, rest),
        _ => None,
    }
}

fn changes(patch: &Node, id: &str) -> bool {
    text_of(patch, "id") == Some(id) && patch.get("insert").is_none()
}

fn text_of<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.get(key)?.text(key).ok()
}

fn items(list: &mut Node) -> Option<&mut Vec<Node>> {
    match &mut list.value {
        Value::List(items) => Some(Arc::make_mut(items)),
        _ => None,
    }
}

fn insert_field(map: &mut Node, key: &str, field: Field) {
    if let Value::Map(fields) = &mut map.value {
        Arc::make_mut(fields).insert(key.to_owned(), field);
    }
}

fn parse(label: &str, file: &[u8]) -> Result<Node> {
    let mut budget = Budget::default();
    let root = yaml::parse(&budget.decode(label, None, file)?, &mut budget)?;
    root.list("a file of patches")?;
    Ok(root)
}

fn verify(text: String, expected: &Node) -> Result<Node> {
    parse(expected.position.file(), text.as_bytes())
        .ok()
        .filter(|root| root == expected)
        .ok_or_else(|| refusal(expected))
}

fn refusal(root: &Node) -> Error {
    let headline = format!("cannot edit {} without changing something else in it", root.position.file());
    Error::at(None, headline, "an anchor or alias may tie this patch to others; edit the file by hand")
}

/// The text of `root`, in the encoding of `original`. `encoding_rs` does not write UTF-16.
fn encode(root: &Node, original: &[u8]) -> Vec<u8> {
    let text = &root.position.document.text;
    let Some((encoding, mark)) = Encoding::for_bom(original) else { return text.clone().into_bytes() };
    let mut bytes = original[..mark].to_vec();
    if encoding == UTF_8 {
        bytes.extend(text.bytes());
    } else {
        bytes.extend(text.encode_utf16().flat_map(if encoding == UTF_16BE {
            u16::to_be_bytes
        } else {
            u16::to_le_bytes
        }));
    }
    bytes
}
