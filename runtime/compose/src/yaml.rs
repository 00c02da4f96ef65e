//! Bytes → [`Node`]s, within the limits.

mod input;

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use crate::error::{Error, Result};
use crate::node::{Field, Map, Node, Value};
use crate::position::{Document, Position, line_at};
use crate::{Diagnostic, limits, scalar};
use input::Metered;

const QUOTE_EXPRESSION: &str = "put an expression in quotes if it holds `: ` or starts with punctuation";
const MOVE_DATA: &str = "put data of this size in a file of its own, and its path in the config";

/// What one layer has used of its limits, includes and all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Budget {
    pub includes: usize,
    bytes: usize,
    alias_bytes: usize,
    size: Size,
}

/// How much a tree holds.
#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    mappings: usize,
}

impl Size {
    fn of_one(is_map: bool) -> Self {
        Self { values: 1, mappings: usize::from(is_map) }
    }

    fn add(&mut self, other: Self) {
        self.values += other.values;
        self.mappings += other.mappings;
    }
}

impl Budget {
    /// Decodes UTF-8, or whatever a byte order mark names.
    pub fn decode(&mut self, label: &str, folder: Option<PathBuf>, bytes: &[u8]) -> Result<Arc<Document>> {
        self.bytes += bytes.len();
        if self.bytes > limits::LAYER_BYTES {
            let limit = format!("the limit is {} MiB for a layer with its includes", limits::LAYER_BYTES >> 20);
            return Err(Diagnostic::error(format!("{label} is too large")).note(limit).into());
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let document = Arc::new(Document::new(label, folder, text.into_owned()));
        match document.text.find(if malformed { char::REPLACEMENT_CHARACTER } else { '\0' }) {
            None => Ok(document),
            Some(at) => {
                let position = Position::new(&document, at..at);
                Err(Error::at(None, "the file is not UTF-8 text", format!("the first bad byte is at {position}"))
                    .note("save it as UTF-8, or as UTF-16 with a byte order mark"))
            }
        }
    }

    fn spend(&mut self, size: Size, position: &Position) -> Result<()> {
        self.size.add(size);
        let (what, limit) = match self.size {
            Size { values, .. } if values > limits::VALUES => ("values", limits::VALUES),
            Size { mappings, .. } if mappings > limits::MAPPINGS => ("mappings", limits::MAPPINGS),
            _ => return Ok(()),
        };
        let label = format!("this passes the limit of {limit} {what} in a layer");
        Err(Error::at(position, format!("there are too many {what}"), label).note(MOVE_DATA))
    }
}

/// Parses the one YAML document in `document`. Text with none is null.
pub(crate) fn parse(document: &Arc<Document>, budget: &mut Budget) -> Result<Node> {
    let text = document.text.as_str();
    let marks = Cell::new(0);
    let mut builder = Builder {
        document,
        parser: Parser::new(Metered::new(text, &marks)),
        marks: &marks,
        offsets: (!text.is_ascii()).then(|| text.char_indices().map(|(at, _)| at as u32).collect()),
        anchors: HashMap::new(),
        budget,
        end: 0,
        flow_depth: 0,
    };
    let mut root = Node { value: Value::Null, position: Position::new(document, 0..0) };
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, bytes) => match builder.node(event, bytes, 0)?.node {
                node if root.value == Value::Null => root = node,
                Node { value: Value::Null, .. } => {}
                node => {
                    return Err(Error::at(&node.position, "a file holds one YAML document", "this starts another")
                        .note("remove the `---` above it"));
                }
            },
        }
    }
}

/// A node, with what an alias of it would cost.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    size: Size,
    height: usize,
}

struct Builder<'a> {
    document: &'a Arc<Document>,
    parser: Parser<'a, Metered<'a>>,
    /// How much punctuation the parser has read since its last event.
    marks: &'a Cell<usize>,
    /// The parser counts characters. This has the byte offset of each, unless they are the same.
    offsets: Option<Vec<u32>>,
    anchors: HashMap<usize, Measured>,
    budget: &'a mut Budget,
    /// Where the last node ended. The parser ends block collections and empty scalars at the next token instead.
    end: usize,
    flow_depth: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Range<usize>)> {
        let next = self.parser.next_event();
        if self.marks.take() > limits::FLOW_MARKS {
            let limit = format!("it may have {} commas, colons, brackets and quotes", limits::FLOW_MARKS);
            let position = self.position(self.end..self.end);
            return Err(Error::at(&position, "the next `[…]` or `{…}` is too long", limit).note(MOVE_DATA));
        }
        match next {
            Some(Ok((event, span))) => Ok((event, self.offset(span.start)..self.offset(span.end))),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Ok((Event::StreamEnd, self.end..self.end)),
        }
    }

    fn offset(&self, marker: Marker) -> usize {
        let length = self.document.text.len();
        match &self.offsets {
            Some(offsets) => offsets.get(marker.index()).map_or(length, |at| *at as usize),
            None => marker.index().min(length),
        }
    }

    fn position(&self, bytes: Range<usize>) -> Position {
        Position::new(self.document, bytes)
    }

    fn node(&mut self, event: Event<'a>, bytes: Range<usize>, depth: usize) -> Result<Measured> {
        let start = self.position(bytes.start..bytes.end.max(bytes.start));
        let (anchor, measured) = match event {
            Event::Alias(anchor) => (0, self.alias(anchor, start)?),
            Event::Scalar(text, style, anchor, tag) => (anchor, self.scalar(&text, style, tag.as_deref(), start)?),
            Event::SequenceStart(_, Some(tag)) | Event::MappingStart(_, Some(tag)) => {
                return Err(bad_tag(&tag, &start));
            }
            _ if depth >= limits::NESTING => return Err(too_deep(&start)),
            Event::SequenceStart(anchor, None) => (anchor, self.collection(false, &start, depth)?),
            Event::MappingStart(anchor, None) => (anchor, self.collection(true, &start, depth)?),
            _ => return Err(Error::at(&start, "the file is not valid YAML", "expected a value")),
        };
        if depth + measured.height > limits::NESTING {
            return Err(too_deep(&measured.node.position));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, measured.clone());
        }
        self.end = measured.node.position.bytes.end;
        Ok(measured)
    }

    fn alias(&mut self, anchor: usize, position: Position) -> Result<Measured> {
        let Some(mut measured) = self.anchors.get(&anchor).cloned() else {
            return Err(Error::at(&position, "a value cannot contain itself", "this alias is inside its anchor"));
        };
        self.budget.alias_bytes += measured.bytes;
        if self.budget.alias_bytes > limits::ALIAS_BYTES {
            let limit = format!("this one passes the limit of {} MiB", limits::ALIAS_BYTES >> 20);
            return Err(Error::at(&position, "aliases expand to too much", limit));
        }
        self.budget.spend(measured.size, &position)?;
        measured.node.position = position;
        Ok(measured)
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        mut position: Position,
    ) -> Result<Measured> {
        let start = position.bytes.start;
        let content = position.content();
        let length = match style {
            ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => quoted_length(content),
            _ => content.trim_end_matches([' ', '\t', '\n', '\r']).len(),
        };
        position.bytes.end -= content.len() - length;
        if style == ScalarStyle::Plain && text.is_empty() && tag.is_none() {
            let end = self.end + usize::from(self.document.text[self.end..].starts_with(':'));
            position.bytes = end..end;
        }
        if !matches!(style, ScalarStyle::Literal | ScalarStyle::Folded) {
            self.refuse_tab_before(start)?;
        }
        let value = match tag {
            Some(tag) if is_js(tag) && !text.trim().is_empty() => Value::Expression(text.into()),
            Some(tag) => return Err(bad_tag(tag, &position)),
            None if style != ScalarStyle::Plain => Value::Text(text.into()),
            None => scalar::resolve(text).ok_or_else(|| {
                Error::at(&position, "a number is out of range", "numbers are finite and fit 64 bits")
                    .note("put it in quotes if it is text")
            })?,
        };
        let size = Size::of_one(false);
        self.budget.spend(size, &position)?;
        Ok(Measured { node: Node { value, position }, bytes: text.len() + 16, size, height: 0 })
    }

    fn collection(&mut self, is_map: bool, opening: &Position, depth: usize) -> Result<Measured> {
        let (open, close) = if is_map { ('{', '}') } else { ('[', ']') };
        let (start, is_flow) = (opening.bytes.start, opening.content().starts_with(open));
        self.flow_depth += usize::from(is_flow);
        self.end = start;
        let mut size = Size::of_one(is_map);
        self.budget.spend(size, opening)?;
        let (mut items, mut bytes, mut height) = (Vec::new(), 16, 0);
        let closing = loop {
            match self.next()? {
                (Event::SequenceEnd | Event::MappingEnd, at) => break at.start,
                (event, at) => {
                    let item = self.node(event, at, depth + 1)?;
                    bytes += item.bytes;
                    size.add(item.size);
                    height = height.max(item.height);
                    items.push(item.node);
                }
            }
        };
        self.flow_depth -= usize::from(is_flow);
        let bracket = is_flow.then(|| self.document.text[closing..].find(close)).flatten();
        let end = bracket.map_or(self.end.max(start), |at| closing + at + 1);
        items.shrink_to_fit();
        let value = if is_map { Value::Map(Arc::new(pair_up(items)?)) } else { Value::List(Arc::new(items)) };
        Ok(Measured { node: Node { value, position: self.position(start..end) }, bytes, size, height: height + 1 })
    }

    /// The parser lets some tabs pass as separation, which would change what a line is nested in.
    fn refuse_tab_before(&self, start: usize) -> Result<()> {
        let text = self.document.text.as_str();
        let before = text[..start].trim_end_matches([' ', '\t', '-']);
        let opens_line = self.flow_depth == 0 && (before.is_empty() || before.ends_with(['\n', '\r']));
        opens_line.then(|| self.tab_error(before.len())).flatten().map_or(Ok(()), Err)
    }

    fn tab_error(&self, line_start: usize) -> Option<Error> {
        let line = self.document.text[line_start..].trim_start_matches(' ');
        let tab = self.document.text.len() - line.len();
        line.starts_with('\t')
            .then(|| Error::at(&self.position(tab..tab + 1), "a tab is used for indentation", "indent with spaces"))
    }

    fn syntax_error(&self, error: &ScanError) -> Error {
        let (text, at) = (self.document.text.as_str(), self.offset(*error.marker()));
        let line = line_at(text, at);
        if error.info().contains("recursion limit") {
            return too_deep(&self.position(at..at));
        }
        // A plain scalar is blamed for a tab on the line after it.
        let next_line = text[at..].find('\n').map(|end| at + end + 1).filter(|_| error.info().contains("tab"));
        let tab = [Some(line.start), next_line].into_iter().flatten().find_map(|start| self.tab_error(start));
        if let Some(tab) = tab.filter(|_| self.flow_depth == 0) {
            return tab;
        }
        let invalid = Error::at(&self.position(at..at), "the file is not valid YAML", error.info());
        if let Some(space) = text[..line.end].rfind('\u{a0}').map(|at| self.position(at..at)) {
            return invalid.note(format!("there is a no-break space at {space}, which YAML does not take for a space"));
        }
        match &text[line] {
            line if line.contains("!!js") => invalid.note(QUOTE_EXPRESSION),
            line if line.contains(": @") => invalid.note("put a name that starts with `@` in quotes"),
            _ => invalid,
        }
    }
}

/// Makes a mapping of alternating keys and values. Written keys win over `<<` merges, and earlier merges over later.
fn pair_up(items: Vec<Node>) -> Result<Map> {
    let (mut map, mut items) = (Map::new(), items.into_iter());
    let mut merged = None;
    while let (Some(key), Some(node)) = (items.next(), items.next()) {
        let name = match &key.value {
            Value::Text(text) => text.to_string(),
            Value::Null | Value::Bool(_) | Value::Number(_) => key.position.content().to_owned(),
            Value::Expression(_) => return Err(key.wrong_type("a key", "text").note(QUOTE_EXPRESSION)),
            Value::List(_) | Value::Map(_) => return Err(key.wrong_type("a key", "text")),
        };
        let field = Field { key: key.position.clone(), node };
        let first = if key.position.text() == "<<" { merged.replace(field) } else { map.insert(name, field) };
        if let Some(first) = first {
            let headline = format!("duplicate key `{}`", key.position.text());
            return Err(Error::at(&key.position, headline, format!("already set on line {}", first.key.line())));
        }
    }
    let sources = match &merged {
        Some(Field { node: Node { value: Value::List(list), .. }, .. }) => list.as_slice(),
        Some(field) => std::slice::from_ref(&field.node),
        None => &[],
    };
    for source in sources {
        for (name, field) in source.map("what `<<` merges")? {
            map.entry(name.clone()).or_insert_with(|| field.clone());
        }
    }
    Ok(map)
}

/// The length of the quoted scalar that starts `text`. The parser's span runs on over a trailing comment.
fn quoted_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while at < bytes.len() {
        match (bytes[0], &bytes[at..]) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => at += 2,
            (quote, [next, ..]) if quote == *next => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

fn is_js(tag: &Tag) -> bool {
    tag.is_yaml_core_schema() && tag.suffix == "js"
}

fn bad_tag(tag: &Tag, position: &Position) -> Error {
    if is_js(tag) {
        return Error::at(position, "`!!js` must be followed by an expression", QUOTE_EXPRESSION);
    }
    let written = if tag.is_yaml_core_schema() { format!("!!{}", tag.suffix) } else { tag.to_string() };
    Error::at(position, format!("unknown tag `{written}`"), "the only tag is `!!js`")
}

fn too_deep(position: &Position) -> Error {
    Error::at(position, "the file is nested too deeply", format!("the limit is {} levels", limits::NESTING))
}
