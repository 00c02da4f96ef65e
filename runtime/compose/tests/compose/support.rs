//! Fixtures: several files in one string, composed the way a host would.
//!
//! A line `=== NAME` starts a file; text before the first is `cordis.yml`. Then come `user.yml`, `home.yml` and
//! `extra.yml`, as patches. `lib/NAME.so` is a dropped library whose contents are its bundled patch, and the plugin
//! at any other path is named by that file's contents.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tenon_compose::{Environment, Error, Inputs, LayerKind, Library, Reader, Row, Source, Tree, compose};

pub struct Fixture {
    folder: TempDir,
    pub reader: Reader,
}

impl Fixture {
    pub fn new(files: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let fixture = Self { reader: Reader::default().with_user_home(folder.path().join("me")), folder };
        for file in format!("cordis.yml\n{}", files.replace("\n===", "\n\n===")).split("\n=== ") {
            let (name, text) = file.split_once('\n').unwrap_or((file, ""));
            fixture.write(name, text);
        }
        fixture
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn compose(&self) -> Result<Tree, Error> {
        self.compose_with(Inputs::default())
    }

    pub fn compose_with(&self, inputs: Inputs<'_>) -> Result<Tree, Error> {
        let read = |kind, name| self.reader.optional_file(kind, &self.path(name));
        let bundles = &[read(LayerKind::Rows, "cordis.yml")?];
        let patches = &[
            read(LayerKind::Patches, "user.yml")?,
            read(LayerKind::HomePatches, "home.yml")?,
            read(LayerKind::Patches, "extra.yml")?,
        ];
        let plugin_at = |path: &Path| Some(fs::read_to_string(path).ok()?.trim().to_owned());
        compose(&Inputs { bundles, patches, libraries: &self.libraries()?, plugin_at: Some(&plugin_at), ..inputs })
    }

    fn libraries(&self) -> Result<Vec<Library>, Error> {
        let paths = fs::read_dir(self.path("lib")).into_iter().flatten().map(|entry| entry.unwrap().path());
        let library = |path: PathBuf| {
            let plugin = path.file_stem().unwrap().to_string_lossy().into_owned();
            let patch = self.reader.text(LayerKind::Patches, &plugin, &fs::read_to_string(&path).unwrap(), None)?;
            Ok(Library { plugin, path, patch: Some(patch) })
        };
        paths.map(library).collect()
    }

    /// Asserts that the dump, in place of all the layers, gives the same rows.
    pub fn assert_dump_reloads(&self, tree: &Tree) {
        let dump = tree.dump();
        let bundles = &[self.reader.text(LayerKind::Rows, "dump", &dump, None).unwrap_or_else(|e| panic!("{e}"))];
        let reloaded = compose(&Inputs { bundles, ..Inputs::default() }).unwrap_or_else(|e| panic!("{e}"));
        assert_eq!(reloaded.rows(&environment()).unwrap(), tree.rows(&environment()).unwrap(), "{dump}");
    }

    /// One line for each row, then the warnings; or the error.
    pub fn outcome(&self) -> String {
        let lines = self.compose().and_then(|tree| {
            let rows = tree.rows(&environment())?.iter().map(describe).collect::<Result<Vec<_>, _>>()?;
            self.assert_dump_reloads(&tree);
            Ok(rows.into_iter().chain(tree.warnings.iter().map(ToString::to_string)).collect())
        });
        self.relative(&lines.unwrap_or_else(|error| vec![error.to_string()]).join("\n"))
    }

    pub fn relative(&self, text: &str) -> String {
        text.replace(&self.path("").display().to_string(), "")
    }
}

pub fn environment() -> Environment {
    let variables = BTreeMap::from([("MODE".into(), "fast".into()), ("EMPTY".into(), String::new())]);
    Environment::new(variables, "/cwd".into(), Some("/home/.tenon".into()))
}

fn describe(row: &Row) -> Result<String, Error> {
    let mut words = vec![row.id.clone()];
    match &row.source {
        Source::Plugin(name) if *name == row.id => {}
        Source::Plugin(name) => words.push(format!("<{name}>")),
        Source::Path(path) => words.push(format!("<{}>", path.display())),
        Source::Group => words.push("group".into()),
    }
    let flags =
        [(row.disabled, "off"), (row.optional, "optional"), (row.process, "process"), (row.implicit, "implicit")];
    words.extend(flags.iter().filter(|(is_set, _)| *is_set).map(|(_, word)| word.to_string()));
    words.extend(row.inject.iter().map(|service| format!("+{service}")));
    words.extend(row.isolate.iter().map(|(service, realm)| format!("{service}={realm}")));
    words
        .extend(Some(row.config.evaluate(&environment(), None)?).filter(|json| !json.is_null()).map(|j| j.to_string()));
    Ok(words.join(" "))
}

/// Each case is a fixture and its outcome. That is either the exact rows, joined by `; `, or parts of a message
/// in order, joined by ` … `.
#[track_caller]
pub fn check(cases: &[(&str, &str)]) {
    let mut failures = Vec::new();
    for (files, expected) in cases {
        let outcome = Fixture::new(files).outcome();
        let holds = if expected.contains(" … ") {
            let after = |rest: &str, part| rest.split_once(part).map(|(_, rest)| rest.to_owned());
            expected.split(" … ").try_fold(outcome.clone(), |rest, part| after(&rest, part)).is_some()
        } else {
            outcome.replace('\n', "; ") == *expected
        };
        if !holds {
            failures.push(format!("{files:.600}\n--- expected\n{expected}\n--- found\n{outcome:.900}"));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

/// `text` in each encoding that is read.
pub fn encodings(text: &str) -> [Vec<u8>; 4] {
    let marked = format!("\u{feff}{text}");
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
    [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into()]
}
