//! The changes of text behind the edits. Each returns the whole new text, which the caller must verify.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value as Json;

use crate::Config;
use crate::node::{Field, Node, Value};
use crate::position::{Position, column_at, line_at, next_token};
use crate::scalar::quote;

pub(super) fn is_flow(collection: &Position) -> bool {
    collection.content().starts_with(['[', '{'])
}

/// Whether writing `node` anew would lose no comment, expression or layout.
pub(super) fn can_be_rewritten(node: &Node) -> bool {
    node.position.text() == flow(&Config::new(Some(node.clone())).as_written())
}

/// `value` on one line.
fn flow(value: &Json) -> String {
    match value {
        Json::String(text) => quote(text).into_owned(),
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        Json::Object(map) => {
            let fields =
                BTreeMap::from_iter(map).into_iter().map(|(key, item)| format!("{}: {}", quote(key), flow(item)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        plain => plain.to_string(),
    }
}

pub(super) fn set_key(patch: &Node, key: &str, value: &Json) -> Option<String> {
    let (text, written) = (&patch.position.document.text, flow(value));
    if let Some(node) = patch.get(key) {
        return match node.value {
            Value::Bool(flag) if *value == flag => Some(text.clone()),
            _ => Some(replace(text, node.position.bytes.clone(), &written)),
        };
    }
    let id = patch.field("id")?;
    let id_end = id.node.position.bytes.end;
    if is_flow(&patch.position) {
        return Some(replace(text, id_end..id_end, &format!(", {key}: {written}")));
    }
    let (end, indent) = (line_at(text, id_end).end, " ".repeat(column_at(text, id.key.bytes.start)));
    Some(replace(text, end..end, &format!("{}{indent}{key}: {written}", line_ending(text))))
}

pub(super) fn append_patch(root: &Node, id: &str, key: &str, value: &Json) -> String {
    let mut text = root.position.document.text.clone();
    let (id, written, eol) = (quote(id), flow(value), line_ending(&text));
    let indent = match root.children().last().map(|last| &last.position.bytes) {
        Some(last) if is_flow(&root.position) => {
            let gap = match &text[line_at(&text, last.start).start..last.start] {
                indent if indent.trim().is_empty() => format!("{eol}{indent}"),
                _ => " ".to_owned(),
            };
            return replace(&text, last.end..last.end, &format!(",{gap}{{id: {id}, {key}: {written}}}"));
        }
        Some(last) => dash_before(&text, last.start).map_or(0, |dash| column_at(&text, dash)),
        None if root.position.bytes.is_empty() => 0,
        None => {
            text = cut(&text, root.position.bytes.clone(), &[]);
            0
        }
    };
    let markers = text.match_indices("\n...").chain(text.match_indices("\n---")).map(|(at, _)| at + 1);
    let has_items = root.children().next().is_some();
    let closes_list =
        |at: &usize| if has_items { *at >= root.position.bytes.end } else { text[*at..].starts_with('.') };
    let end = markers.filter(closes_list).min().unwrap_or(text.len());
    let gap = if end == 0 || text[..end].ends_with(['\n', '\r']) { "" } else { eol };
    let indent = " ".repeat(indent);
    replace(&text, end..end, &format!("{gap}{indent}- id: {id}{eol}{indent}  {key}: {written}{eol}"))
}

pub(super) fn remove_item(list: &Position, item: &Node) -> Option<String> {
    let (text, bytes) = (&list.document.text, item.position.bytes.clone());
    let bytes = if is_flow(list) { with_comma(text, bytes) } else { dash_before(text, bytes.start)?..bytes.end };
    Some(cut(text, bytes, &scalars(item)))
}

pub(super) fn remove_field(map: &Position, field: &Field) -> String {
    let text = &map.document.text;
    let mut bytes = field.key.bytes.start..field.node.position.bytes.end;
    if is_flow(map) {
        bytes = with_comma(text, bytes);
    } else if !text[line_at(text, bytes.start).start..bytes.start].trim().is_empty() {
        // The key shares its line with the dash, so the next key moves up to it.
        bytes.end = next_token(text, bytes.end);
    }
    cut(text, bytes, &scalars(&field.node))
}

/// Removes `bytes` but for the comments in them, and the line too if nothing else is on it.
fn cut(text: &str, bytes: Range<usize>, scalars: &[Range<usize>]) -> String {
    let eol = line_ending(text);
    let (first, last) = (line_at(text, bytes.start), line_at(text, bytes.end));
    let (before, after) = (&text[first.start..bytes.start], &text[bytes.end..last.end]);
    let indent = " ".repeat(before.chars().count());
    let (mut kept, mut scanned) = (String::new(), bytes.start);
    for (at, _) in text[bytes.clone()].match_indices('#') {
        let at = bytes.start + at;
        if at >= scanned && !scalars.iter().any(|scalar| scalar.contains(&at)) {
            scanned = line_at(text, at).end;
            kept.extend([&text[at..scanned], eol, &indent]);
        }
    }
    if !before.trim().is_empty() {
        let comment_follows = !kept.is_empty() || after.starts_with('#');
        let gap = if comment_follows && !before.ends_with(' ') { " " } else { "" };
        return replace(text, bytes, &[gap, &kept].concat());
    }
    if !after.trim().is_empty() {
        return replace(text, bytes.start..last.end - after.trim_start().len(), &kept);
    }
    let next_line = if text[last.end..].starts_with(eol) { last.end + eol.len() } else { last.end };
    replace(text, first.start..next_line, [before, &kept].concat().trim_end_matches([' ', '\t']))
}

/// Where `#` is text and not a comment.
fn scalars(node: &Node) -> Vec<Range<usize>> {
    let keys = match &node.value {
        Value::Map(map) => map.values().map(|field| field.key.bytes.clone()).collect(),
        Value::List(_) => Vec::new(),
        _ => vec![node.position.bytes.clone()],
    };
    keys.into_iter().chain(node.children().flat_map(scalars)).collect()
}

/// Widens a member of a flow collection over the comma after it, or else over one just before it.
fn with_comma(text: &str, bytes: Range<usize>) -> Range<usize> {
    let next = next_token(text, bytes.end);
    if let Some(rest) = text[next..].strip_prefix(',') {
        return bytes.start..text.len() - rest.trim_start_matches(' ').len();
    }
    let before = text[..bytes.start].trim_end();
    let comma_is_code = !before[line_at(before, before.len())].contains('#');
    before.strip_suffix(',').filter(|_| comma_is_code).map_or(bytes.start, str::len)..bytes.end
}

/// The dash of the block list's item that starts at `item`, on its line or an earlier one.
fn dash_before(text: &str, item: usize) -> Option<usize> {
    let mut end = item;
    loop {
        let start = line_at(text, end).start;
        let lead = text[start..end].trim_start();
        if lead.starts_with('-') {
            return Some(end - lead.len());
        }
        end = start.checked_sub(1)?;
    }
}

fn line_ending(text: &str) -> &'static str {
    match text.find(['\n', '\r']).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}

fn replace(text: &str, bytes: Range<usize>, with: &str) -> String {
    [&text[..bytes.start], with, &text[bytes.end..]].concat()
}
