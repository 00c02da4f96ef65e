//! The tree as loadable YAML.

use std::collections::BTreeSet;

use crate::Source;
use crate::node::Value;
use crate::scalar::quote;
use crate::syntax::Realm;
use crate::tree::{Entry, ROOT, Tree};

impl Tree {
    /// The tree as a file of rows that composes to the same rows, with comments on which layers made each.
    /// Includes become groups, ids and paths are written in full, and nothing is evaluated.
    pub fn dump(&self) -> String {
        let mut out = String::new();
        self.dump_children(&self.entries[ROOT], "", &mut out);
        if out.is_empty() { "[]\n".to_owned() } else { out }
    }

    fn dump_children(&self, group: &Entry, indent: &str, out: &mut String) {
        let mut previous = None;
        for entry in self.children(group) {
            if previous.replace(&entry.layers) != Some(&entry.layers) {
                let history = match entry.layers.as_slice() {
                    [origin, patches @ ..] if !patches.is_empty() => {
                        format!("{origin}, patched by {}", patches.join(", "))
                    }
                    origin => origin.concat(),
                };
                out.extend([indent, "# == ", &history.replace(char::is_control, " "), "\n"]);
            }
            out.extend([indent, "- id: ", &quote(&entry.id), "\n"]);
            let inner = format!("{indent}  ");
            dump_fields(entry, &inner, out);
            if self.children(entry).next().is_some() {
                out.extend([&inner, "config:\n"]);
                self.dump_children(entry, &format!("{inner}  "), out);
            }
        }
    }
}

fn dump_fields(entry: &Entry, indent: &str, out: &mut String) {
    let settings = &entry.settings;
    let realm = |(service, realm): (&String, &Realm)| match realm {
        Realm::Private => format!("{}: true", quote(service)),
        Realm::Shared(label) => format!("{}: {}", quote(service), quote(label)),
    };
    let services = |services: &BTreeSet<String>| Vec::from_iter(services.iter().map(|each| quote(each))).join(", ");
    let lines = [
        ("name", Some(quote(&entry.source.to_string()).into_owned())),
        ("group", (entry.source == Source::Group).then(|| true.to_string())),
        ("optional", settings.optional.map(|flag| flag.to_string())),
        ("process", settings.process.map(|flag| flag.to_string())),
        ("inject", settings.inject.as_ref().map(|inject| format!("[{}]", services(inject)))),
        (
            "isolate",
            settings.isolate.as_ref().map(|map| format!("{{{}}}", Vec::from_iter(map.iter().map(realm)).join(", "))),
        ),
    ];
    for (key, text) in lines {
        if let Some(text) = text {
            out.extend([indent, key, ": ", &text, "\n"]);
        }
    }
    for (key, node) in [("disabled", &settings.disabled), ("config", &entry.config)] {
        if let Some(node) = node {
            out.extend([indent, key, ":"]);
            dump_value(&node.value, indent, out);
        }
    }
}

/// Writes what follows a `key:` or `-` that stands at `indent`.
fn dump_value(value: &Value, indent: &str, out: &mut String) {
    let mut block = |children: &mut dyn Iterator<Item = (String, &Value)>| {
        let inner = format!("{indent}  ");
        for (index, (lead, value)) in children.enumerate() {
            match index {
                0 if out.ends_with('-') => out.extend([" ", &lead]),
                0 => out.extend(["\n", &inner, &lead]),
                _ => out.extend([inner.as_str(), &lead]),
            }
            dump_value(value, &inner, out);
        }
    };
    let text = match value {
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => number.to_string(),
        Value::Text(text) => quote(text).into_owned(),
        Value::Expression(code) => format!("!!js {}", quote(code)),
        Value::List(items) if items.is_empty() => "[]".to_owned(),
        Value::Map(map) if map.is_empty() => "{}".to_owned(),
        Value::List(items) => return block(&mut items.iter().map(|item| ("-".to_owned(), &item.value))),
        Value::Map(map) => {
            return block(&mut map.iter().map(|(key, field)| (format!("{}:", quote(key)), &field.node.value)));
        }
    };
    out.extend([" ", &text, "\n"]);
}
