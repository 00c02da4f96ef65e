//! [`Node`]s → rows and patches as written, with every key and type checked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::diagnostic::suggesting;
use crate::error::{Error, Result};
use crate::layer::Session;
use crate::name::{Name, default_id, resolve_path};
use crate::node::{Node, Value};
use crate::{Position, Source};
use tenon_suggest::nearest;

pub(crate) const MAY_BE_ABSENT: &str = "mayBeAbsent";
const ROW_KEYS: &[&str] = &["id", "name", "config", "disabled", "inject", "group", "isolate", "optional", "process"];
const PATCH_KEYS: &[&str] = &[
    "id",
    "name",
    "insert",
    "config",
    "merge",
    "disabled",
    "inject",
    "group",
    "isolate",
    "optional",
    "process",
    MAY_BE_ABSENT,
];
const INSERT_KEYS: &[&str] = &["id", "name", "insert", "optional"];
const INCLUDE_KEYS: &[&str] = &["path", "patches", "initial"];

/// The fields that rows and patches share. `None` is "not written".
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// A boolean or an expression.
    pub disabled: Option<Node>,
    pub inject: Option<BTreeSet<String>>,
    pub isolate: Option<BTreeMap<String, Realm>>,
    pub optional: Option<bool>,
    pub process: Option<bool>,
}

impl Settings {
    pub fn overlay(&mut self, later: &Self) {
        fn replace<T: Clone>(field: &mut Option<T>, later: &Option<T>) {
            if later.is_some() {
                field.clone_from(later);
            }
        }
        replace(&mut self.disabled, &later.disabled);
        replace(&mut self.inject, &later.inject);
        replace(&mut self.isolate, &later.isolate);
        replace(&mut self.optional, &later.optional);
        replace(&mut self.process, &later.process);
    }
}

#[derive(Clone)]
pub(crate) enum Realm {
    Private,
    Shared(String),
}

pub(crate) struct RowSpec {
    pub id: String,
    /// Where the id is written; `None` if it is derived.
    pub id_at: Option<Position>,
    pub name: Name,
    pub name_at: Position,
    pub config: Option<Node>,
    pub contents: Contents,
    pub settings: Settings,
}

/// What a group or an include holds.
#[derive(Default)]
pub(crate) struct Contents {
    pub rows: Vec<RowSpec>,
    pub file: Option<PathBuf>,
    pub patches: Vec<Patch>,
}

pub(crate) struct Patch {
    pub target: Option<(String, Position)>,
    pub guard: Option<(Name, Position)>,
    pub group: Option<Node>,
    pub insert: Option<Vec<RowSpec>>,
    pub config: Option<Node>,
    pub merge: Option<Node>,
    /// Its row need not exist. Unlike `optional`, this changes nothing about a row that does.
    pub may_be_absent: bool,
    pub settings: Settings,
    /// `config` as the contents of a group, and of an include. Only composing shows which of them, if either, it is.
    pub contents: [OnceLock<Box<Contents>>; 2],
}

pub(crate) struct Syntax<'a, 'r>(pub &'a mut Session<'r>);

impl Syntax<'_, '_> {
    pub fn rows(&mut self, list: &Node, what: &str) -> Result<Vec<RowSpec>> {
        list.list(what)?.iter().map(|node| self.row(node)).collect()
    }

    pub fn patches(&mut self, list: &Node, what: &str) -> Result<Vec<Patch>> {
        list.list(what)?.iter().map(|node| self.patch(node)).collect()
    }

    /// Reads the `config` of a group or an include.
    pub fn contents(&mut self, name: &Name, config: &Node) -> Result<Contents> {
        if *name != Name::Include {
            return Ok(Contents { rows: self.rows(config, "a group's `config`")?, ..Contents::default() });
        }
        check_keys(config, "an include's `config`", INCLUDE_KEYS)?;
        let path = config.get("path").ok_or_else(|| no_path(&config.position))?;
        let file = resolve_path(path, "`path`", self.0.reader.user_home.as_deref())?;
        let initial = config.get("initial").map(|rows| self.rows(rows, "`initial`")).transpose()?;
        let rows = self.0.include(&file, &path.position, initial.is_some())?.or(initial).unwrap_or_default();
        let patches = config.get("patches").map(|patches| self.patches(patches, "`patches`")).transpose()?;
        Ok(Contents { rows, file: Some(file), patches: patches.unwrap_or_default() })
    }

    fn row(&mut self, node: &Node) -> Result<RowSpec> {
        check_keys(node, "a row", ROW_KEYS)?;
        let (name, name_at) = match (self.name(node)?, node.get("group")) {
            (Some(name), _) => name,
            (None, Some(group)) if group.flag("`group`")? => (Name::GROUP, node.position.clone()),
            (None, _) => {
                return Err(Error::at(&node.position, "a row needs a `name`", "which plugin should this run?")
                    .note("to change an existing row, put this in a patch, outside `insert`"));
            }
        };
        check_group_flag(node.get("group"), &name)?;
        let (config, contents) = match (&name, node.get("config")) {
            (Name::Include, None) => return Err(no_path(&name_at)),
            (Name::Include | Name::Source(Source::Group), Some(config)) => (None, self.contents(&name, config)?),
            (_, config) => (config.cloned(), Contents::default()),
        };
        let id = match (node.get("id"), &name, node.get("name")) {
            (Some(id), ..) => id.text("`id`")?.to_owned(),
            (None, Name::Source(Source::Plugin(_) | Source::Path(_)), Some(name)) => default_id(name.text("`name`")?),
            (None, ..) => match contents.file.as_ref().and_then(|file| file.file_stem()) {
                Some(stem) => format!("include.{}", stem.to_string_lossy()),
                None => format!("group.{}", contents.rows.iter().map(|row| row.id.as_str()).min().unwrap_or("empty")),
            },
        };
        let id_at = node.get("id").map(|id| id.position.clone());
        Ok(RowSpec { id, id_at, name, name_at, config, contents, settings: settings(node)? })
    }

    fn patch(&mut self, node: &Node) -> Result<Patch> {
        check_keys(node, "a patch", PATCH_KEYS)?;
        let target = match node.get("id") {
            Some(id) => Some((id.text("`id`")?.to_owned(), id.position.clone())),
            None => None,
        };
        match (node.get("insert"), &target) {
            (None, Some(_)) => {}
            (Some(_), Some(_)) => check_keys(node, "a patch with `insert`", INSERT_KEYS)?,
            (Some(_), None) => check_keys(node, "a patch with `insert` and no `id`", &["insert"])?,
            (None, None) => {
                return Err(Error::at(&node.position, "a patch needs an `id` or `insert`", "this has neither")
                    .note("to add a row, list it under `- insert:`"));
            }
        }
        if let Some(merge) = node.get("merge") {
            merge.map("`merge`")?;
        }
        Ok(Patch {
            target,
            guard: self.name(node)?,
            group: node.get("group").cloned(),
            insert: node.get("insert").map(|rows| self.rows(rows, "`insert`")).transpose()?,
            config: node.get("config").cloned(),
            merge: node.get("merge").cloned(),
            may_be_absent: node.get(MAY_BE_ABSENT).map_or(Ok(false), |flag| flag.flag("`mayBeAbsent`"))?,
            settings: settings(node)?,
            contents: Default::default(),
        })
    }

    fn name(&self, node: &Node) -> Result<Option<(Name, Position)>> {
        let Some(name) = node.get("name") else { return Ok(None) };
        Ok(Some((Name::parse(name, self.0.reader.user_home.as_deref())?, name.position.clone())))
    }
}

/// `group` only restates what the name says.
pub(crate) fn check_group_flag(flag: Option<&Node>, name: &Name) -> Result<()> {
    let Some(flag) = flag else { return Ok(()) };
    match (flag.flag("`group`")?, name) {
        (true, Name::Source(Source::Plugin(_) | Source::Path(_))) => {
            Err(Error::at(&flag.position, format!("`{name}` is not a group"), "only `cordis:group` rows are"))
        }
        _ => Ok(()),
    }
}

fn no_path(position: &Position) -> Error {
    Error::at(position, "an include needs a file", "expected `config: {path: FILE}`")
}

fn settings(node: &Node) -> Result<Settings> {
    let flag = |key, what| node.get(key).map(|flag| flag.flag(what)).transpose();
    let disabled = node.get("disabled");
    if let Some(disabled) = disabled.filter(|disabled| !matches!(disabled.value, Value::Expression(_))) {
        disabled.flag("`disabled`")?;
    }
    Ok(Settings {
        disabled: disabled.cloned(),
        inject: node.get("inject").map(services).transpose()?,
        isolate: node.get("isolate").map(realms).transpose()?,
        optional: flag("optional", "`optional`")?,
        process: flag("process", "`process`")?,
    })
}

fn services(list: &Node) -> Result<BTreeSet<String>> {
    list.list("`inject`")?.iter().map(|service| Ok(service.text("a service's name")?.to_owned())).collect()
}

fn realms(map: &Node) -> Result<BTreeMap<String, Realm>> {
    let mut realms = BTreeMap::new();
    if map.value == Value::Null {
        return Ok(realms);
    }
    for (service, field) in map.map("`isolate`")? {
        let realm = match &field.node.value {
            Value::Bool(false) => continue,
            Value::Bool(true) => Realm::Private,
            Value::Text(_) => Realm::Shared(field.node.text("a realm's label")?.to_owned()),
            _ => return Err(field.node.wrong_type("a realm", "`true` or a label")),
        };
        realms.insert(service.clone(), realm);
    }
    Ok(realms)
}

fn check_keys(node: &Node, what: &str, known: &[&str]) -> Result<()> {
    let unknown = node.map(what)?.iter().filter(|(key, _)| !known.contains(&key.as_str()));
    let Some((key, field)) = unknown.min_by_key(|(_, field)| field.key.bytes.start) else { return Ok(()) };
    let (label, note) = match key.as_str() {
        "intercept" | "enableLogs" => ("Tenon does not have this dsh feature".to_owned(), None),
        "insert" | "merge" | MAY_BE_ABSENT if known == ROW_KEYS => {
            ("this belongs in a patch, and here is a list of rows".into(), None)
        }
        key if PATCH_KEYS.contains(&key) && known != INCLUDE_KEYS => {
            ("not allowed beside `insert`".into(), Some("indent it under an inserted row, or give it its own patch"))
        }
        key => match nearest(key, known.iter().copied()) {
            None if known.contains(&"config") => ("unknown key".into(), Some("a plugin's settings go under `config`")),
            suggestion => (suggesting("unknown key", suggestion), None),
        },
    };
    let error = Error::at(&field.key, format!("{what} cannot have the key `{key}`"), label);
    Err(note.into_iter().fold(error.note(format!("the keys are {}", known.join(", "))), Error::note))
}
