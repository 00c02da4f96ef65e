//! What the files on disk ask for: libraries and layers, composed into rows that each have some code.

mod code;
mod composition;

use crate::builder::Options;
use crate::catalog::{Build, Catalog, Origin};
use crate::configuration::{LayerFiles, Layers};
use composition::Files;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tenon_compose::{Environment, Error, Row, Source};
use tenon_kernel::did_you_mean;
use tenon_loader::{Change, Targets};

pub(crate) use code::{Code, Wanted};
pub(crate) use composition::Composition;

/// A running build that stands in for the best one on disk.
pub(crate) struct Held {
    serving: Arc<Build>,
    pub successor: Arc<Build>,
}

pub(crate) struct Wants {
    pub options: Options,
    pub catalog: Catalog,
    pub environment: Arc<Environment>,
    /// By plugin.
    pub held: BTreeMap<String, Held>,
    pub layer_files: LayerFiles,
    /// The library that each crate's folder stands for.
    crates: BTreeMap<PathBuf, Result<PathBuf, String>>,
}

impl Wants {
    pub fn new(options: Options, environment: Environment) -> Self {
        let (catalog, held, layer_files, crates) = Default::default();
        Self { options, catalog, environment: Arc::new(environment), held, layer_files, crates }
    }

    pub fn read_layers(&mut self) -> Result<Layers, Error> {
        self.crates.retain(|_, library| library.is_ok());
        self.layer_files.read(&self.options.sources, &self.options.trust)
    }

    /// All that has to be watched for these compositions.
    pub fn targets(&mut self, compositions: &[Arc<Files>]) -> Targets {
        let named: BTreeSet<PathBuf> = compositions.iter().flat_map(|files| files.named.iter().cloned()).collect();
        self.catalog.keep_rows(&named);
        let config =
            compositions.iter().flat_map(|files| files.layers.iter().cloned()).chain(self.layer_files.reader.files());
        let libraries = self
            .options
            .libraries
            .iter()
            .cloned()
            .chain(self.catalog.groups().flat_map(|group| group.into_iter().skip(1)));
        let files: BTreeSet<PathBuf> = config.chain(named).chain(libraries).collect();
        Targets { folders: self.options.folders.clone(), files: Vec::from_iter(files) }
    }

    fn is_assumed_absent(&self, path: &Path) -> bool {
        self.options.absent.iter().any(|absent| path.starts_with(absent))
    }

    fn origin(&self, path: &Path) -> Option<Origin> {
        let is_in = |folder: &PathBuf| path.ancestors().skip(1).take(2).any(|parent| parent == folder);
        if self.is_assumed_absent(path) {
            None
        } else if self.options.libraries.iter().any(|library| library == path) {
            Some(Origin::Named)
        } else if tenon_loader::is_library_name(path) && self.options.folders.iter().any(is_in) {
            Some(Origin::Folder)
        } else {
            self.catalog.origin(path)
        }
    }

    /// Takes note of changes, and says whether one was to a configuration file.
    pub fn note(&mut self, changes: &[Change]) -> bool {
        let (mut edited, mut libraries) = (false, Vec::new());
        for change in changes {
            let users = Vec::from_iter(self.catalog.users_of(change.path()));
            match (change, self.origin(change.path())) {
                (_, None) if !users.is_empty() => {}
                (Change::Changed(_), None) => edited = true,
                (Change::Removed(path) | Change::Emptied(path), None) => {
                    self.layer_files.accept_as_blank(path);
                    edited = true;
                }
                (Change::Changed(path) | Change::Emptied(path), Some(origin)) => libraries.push((path.clone(), origin)),
                (Change::Removed(path), Some(_)) => self.catalog.remove(path),
            }
            libraries.extend(users);
        }
        libraries.sort();
        libraries.dedup();
        self.catalog.read(&libraries, &self.options.trust);
        edited
    }

    /// Holds those of the `serving` builds that have a successor with another bundled patch, and are not removed.
    pub fn hold<'a>(&mut self, serving: impl Iterator<Item = &'a Arc<Build>>) {
        let plugins = self.catalog.plugins();
        let held = serving.filter_map(|build| {
            self.catalog.origin(&build.path).filter(|origin| *origin != Origin::Row)?;
            let successor = plugins.get(build.name()?).map(|builds| &builds[0]).filter(|it| it.patch != build.patch)?;
            Some((build.name()?.to_owned(), Held { serving: build.clone(), successor: successor.clone() }))
        });
        self.held = held.collect();
    }

    /// The builds of each plugin, in the order in which they are wanted.
    fn plugins(&self) -> BTreeMap<&str, Vec<Arc<Build>>> {
        let mut plugins = self.catalog.plugins();
        plugins.extend(self.held.iter().map(|(plugin, held)| (plugin.as_str(), vec![held.serving.clone()])));
        plugins
    }

    /// Makes sure that the catalog has the library that a row's path stands for, and returns that library's path.
    fn read_named(&mut self, path: &Path) -> Result<PathBuf, String> {
        if self.catalog.get(path).is_none() && path.is_dir() && !self.crates.contains_key(path) {
            let find = self
                .options
                .library_of_crate
                .as_ref()
                .ok_or("this application does not build crates; name a library".to_owned());
            let library = find.and_then(|find| self.options.trust.check(path).and_then(|()| find(path)));
            self.crates.insert(path.to_owned(), library);
        }
        if self.is_assumed_absent(path) {
            return Err(format!("{} does not exist", path.display()));
        }
        let file = self.crates.get(path).cloned().unwrap_or_else(|| Ok(path.to_owned()))?;
        if self.catalog.get(&file).is_none() {
            let origin = self.origin(&file).unwrap_or(Origin::Row);
            self.catalog.read(&[(file.clone(), origin)], &self.options.trust);
        }
        Ok(file)
    }

    /// The code of each row, by id.
    pub fn resolve(&self, composition: &Composition) -> BTreeMap<String, Wanted> {
        let plugins = self.plugins();
        let code = |source: &Source| match source {
            Source::Path(path) => {
                let file = self.crates.get(path).map_or(Ok(path), Result::as_ref)?;
                let build = self.catalog.get(file).ok_or_else(|| format!("{} does not exist", file.display()))?;
                let best = build.name().and_then(|name| plugins.get(name)).map(|builds| &builds[0]);
                Ok(Code::File(best.filter(|best| best.path == *file).unwrap_or(build).clone()))
            }
            Source::Plugin(name) => {
                self.options.linked.get(name.as_str()).copied().map(Code::Linked).ok_or_else(|| {
                    let known = self.options.linked.keys().copied().chain(plugins.keys().copied());
                    format!("there is no plugin `{name}`{}", did_you_mean(name, known))
                })
            }
            Source::Group => Err("a group runs nothing".to_owned()),
        };
        let wanted = |row: &Arc<Row>| {
            (row.id.clone(), Wanted { row: row.clone(), code: code(&row.source).unwrap_or_else(Code::Missing) })
        };
        composition.rows.iter().map(wanted).collect()
    }

    /// The lower versions of a dropped plugin, best first.
    pub fn fallbacks(&self, code: &Code) -> Vec<Code> {
        let Code::File(build) = code else { return Vec::new() };
        let builds =
            build.name().and_then(|name| self.plugins().remove(name)).filter(|builds| builds[0].path == build.path);
        let same_origin = |other: &Arc<Build>| self.catalog.origin(&other.path) == self.catalog.origin(&build.path);
        builds.into_iter().flatten().skip(1).filter(same_origin).map(Code::File).collect()
    }

    /// Reads the files that a scan found, and the libraries that must exist.
    pub fn read_all(&mut self, found: &[PathBuf]) {
        let paths: BTreeSet<PathBuf> =
            found.iter().chain(&self.options.libraries).chain(self.catalog.paths()).cloned().collect();
        let changes = paths.into_iter().map(|path| {
            let gone = found.binary_search(&path).is_err() && self.catalog.get(&path).is_some() && !path.exists();
            if gone { Change::Removed(path) } else { Change::Changed(path) }
        });
        self.note(&Vec::from_iter(changes));
    }
}
