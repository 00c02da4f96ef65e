//! What the files on disk ask for: libraries and layers, composed into rows that each have some code.

use crate::builder::Options;
use crate::catalog::{Build, Catalog, Origin};
use crate::configuration::Layers;
use crate::{BootError, Failure, Problem, Stage};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tenon_compose::{Diagnostic, Environment, Error, ErrorKind, Inputs, Library, Reader, Row, Source, Tree, compose};
use tenon_kernel::did_you_mean;
use tenon_loader::{Change, Targets};

/// What a row runs.
#[derive(Clone)]
pub(crate) enum Code {
    Linked(tenon_sdk::Plugin),
    File(Arc<Build>),
    /// Why there is nothing.
    Missing(String),
}

impl Code {
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(one), Self::File(other)) => {
                one.is_same_code(other) || self.is_same_reading(&Self::File(other.clone()))
            }
            _ => self.is_same_reading(other),
        }
    }

    /// Whether neither is news to someone who has seen the other. A file that is written again is news.
    pub fn is_same_reading(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Linked(one), Self::Linked(other)) => one.name() == other.name(),
            (Self::File(one), Self::File(other)) => {
                let is_clash = |build: &Build| build.defect.as_ref().is_some_and(|defect| defect.stage == Stage::Order);
                Arc::ptr_eq(one, other) || (is_clash(one) && one.defect == other.defect)
            }
            (Self::Missing(one), Self::Missing(other)) => one == other,
            _ => false,
        }
    }

    pub fn file(&self) -> Option<&Path> {
        if let Self::File(build) = self { Some(&build.path) } else { None }
    }

    pub fn build(&self) -> String {
        match self {
            Self::File(build) => build.short_hash(),
            Self::Linked(_) => crate::mapper::LINKED.into(),
            Self::Missing(_) => String::new(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Wanted {
    pub row: Arc<Row>,
    pub code: Code,
}

impl Wanted {
    /// Whether the rows are equal but for where their code comes from.
    pub fn has_same_settings(&self, other: &Self) -> bool {
        let (one, other) = (&self.row, &other.row);
        Arc::ptr_eq(one, other) || **one == Row { source: one.source.clone(), ..(**other).clone() }
    }
}

/// The rows that some layers make with some libraries.
#[derive(Clone, Default)]
pub(crate) struct Composition {
    pub layers: Layers,
    /// The plugins' names and files that it was composed with.
    libraries: Vec<(String, PathBuf)>,
    pub rows: Vec<Arc<Row>>,
    pub disabled: Vec<String>,
    pub warnings: Vec<String>,
    /// The libraries that had to be left out.
    pub misfits: Vec<Problem>,
    /// Ids that patches may miss, because their library was removed while the host ran.
    lenient: BTreeSet<String>,
    config_files: BTreeSet<PathBuf>,
    named_files: BTreeSet<PathBuf>,
}

pub(crate) struct Wants {
    pub options: Options,
    pub catalog: Catalog,
    pub environment: Arc<Environment>,
    reader: Reader,
    /// The library that each crate's folder stands for.
    crates: BTreeMap<PathBuf, Result<PathBuf, String>>,
}

impl Wants {
    pub fn new(options: Options) -> Self {
        let environment = Arc::new(Environment::of_process(options.home.clone()));
        Self { catalog: Catalog::default(), environment, reader: Reader::default(), crates: BTreeMap::new(), options }
    }

    pub fn read_layers(&mut self) -> Result<Layers, Error> {
        self.crates.retain(|_, library| library.is_ok());
        self.reader = self.options.sources.reader(&self.options.trust);
        self.options.sources.read(&self.reader)
    }

    /// All that has to be watched for these compositions.
    pub fn targets<'a>(&mut self, compositions: impl Iterator<Item = &'a Composition> + Clone) -> Targets {
        let named: BTreeSet<PathBuf> =
            compositions.clone().flat_map(|composition| composition.named_files.iter().cloned()).collect();
        self.catalog.keep_rows(&named);
        let config =
            compositions.flat_map(|composition| composition.config_files.iter().cloned()).chain(self.reader.files());
        let files: BTreeSet<PathBuf> = config.chain(named).chain(self.options.libraries.iter().cloned()).collect();
        Targets { folders: self.options.folders.clone(), files: Vec::from_iter(files) }
    }

    fn origin(&self, path: &Path) -> Option<Origin> {
        let is_in = |folder: &PathBuf| path.ancestors().skip(1).take(2).any(|parent| parent == folder);
        if self.options.libraries.iter().any(|library| library == path) {
            Some(Origin::Named)
        } else if tenon_loader::is_library_name(path) && self.options.folders.iter().any(is_in) {
            Some(Origin::Folder)
        } else {
            self.catalog.origin(path)
        }
    }

    /// Takes note of a change, and says whether it was to a configuration file.
    pub fn note(&mut self, change: &Change) -> bool {
        match (change, self.origin(change.path())) {
            (_, None) => return true,
            (Change::Changed(path), Some(origin)) => self.catalog.read(path, origin, &self.options.trust),
            (Change::Removed(path), Some(_)) => self.catalog.remove(path),
        }
        false
    }

    fn best_libraries(&self) -> Vec<(String, PathBuf)> {
        self.catalog.plugins().into_iter().map(|(name, builds)| (name.to_owned(), builds[0].path.clone())).collect()
    }

    /// Composes the same layers again if the set of libraries has changed. A removal is never refused.
    pub fn refresh(&mut self, composition: &mut Composition) -> Result<(), Error> {
        if composition.libraries == self.best_libraries()
            && composition.named_files.iter().all(|file| self.catalog.get(file).is_some())
        {
            return Ok(());
        }
        let mut lenient = composition.lenient.clone();
        loop {
            match self.compose(composition.layers.clone(), lenient.clone()) {
                Err(Error { kind: ErrorKind::UnknownId(id), .. }) if lenient.insert(id.clone()) => {}
                outcome => return outcome.map(|composed| *composition = composed),
            }
        }
    }

    /// Composes new layers, which may miss only the ids that the running ones already do.
    pub fn compose_after(&mut self, running: &Composition, layers: Layers) -> Result<Composition, Error> {
        self.compose(layers, running.lenient.clone())
    }

    fn compose(&mut self, layers: Layers, lenient: BTreeSet<String>) -> Result<Composition, Error> {
        let libraries = self.best_libraries();
        let (tree, misfits) = self.tree(&layers, &libraries, &lenient)?;
        let (rows, disabled): (Vec<Row>, Vec<Row>) =
            tree.rows(&self.environment)?.into_iter().partition(|row| !row.disabled);
        let rows: Vec<Arc<Row>> = rows.into_iter().filter(|row| row.source != Source::Group).map(Arc::new).collect();
        let paths = rows.iter().filter_map(|row| if let Source::Path(path) = &row.source { Some(path) } else { None });
        let files: Vec<PathBuf> = paths.filter_map(|path| self.read_named(path).ok()).collect();
        let named_files = files.into_iter().filter(|file| self.catalog.origin(file) == Some(Origin::Row)).collect();
        let warnings = tree.warnings.iter().map(Diagnostic::to_string).collect();
        let disabled = disabled.into_iter().map(|row| row.id).collect();
        Ok(Composition {
            layers,
            libraries,
            rows,
            disabled,
            warnings,
            misfits,
            lenient,
            config_files: tree.files,
            named_files,
        })
    }

    fn tree(
        &mut self,
        layers: &Layers,
        best: &[(String, PathBuf)],
        lenient: &BTreeSet<String>,
    ) -> Result<(Tree, Vec<Problem>), Error> {
        let mut libraries: Vec<Library> = best
            .iter()
            .map(|(plugin, path)| Library { plugin: plugin.clone(), path: path.clone(), patch: None })
            .collect();
        let mut misfits = Vec::new();
        let this = RefCell::new(self);
        let plugin_at = |path: &Path| {
            let mut this = this.borrow_mut();
            let file = this.read_named(path).ok()?;
            this.catalog.get(&file)?.name().map(str::to_owned)
        };
        let is_known = |id: &str| this.borrow().options.in_other_profile.as_ref().is_some_and(|is_known| is_known(id));
        loop {
            let inputs = Inputs {
                bundles: &layers.bundles,
                libraries: &libraries,
                patches: &layers.patches,
                plugin_at: Some(&plugin_at),
                lenient_ids: Some(lenient),
                in_other_profile: Some(&is_known),
            };
            match compose(&inputs) {
                Err(Error { kind: ErrorKind::Library(plugin), diagnostic }) => {
                    let file =
                        libraries.extract_if(.., |library| library.plugin == plugin).next().map(|library| library.path);
                    let failure = Failure::new(Stage::Config, diagnostic.headline.clone());
                    misfits.push(Problem::new(
                        Some(&plugin),
                        file,
                        &failure,
                        None,
                        diagnostic.context(format!("{plugin} was not loaded")),
                    ));
                }
                outcome => return outcome.map(|tree| (tree, misfits)),
            }
        }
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
        let file = self.crates.get(path).cloned().unwrap_or_else(|| Ok(path.to_owned()))?;
        if self.catalog.get(&file).is_none() {
            self.catalog.read(&file, self.origin(&file).unwrap_or(Origin::Row), &self.options.trust);
        }
        Ok(file)
    }

    /// The code of each row, by id.
    pub fn resolve(&self, composition: &Composition) -> BTreeMap<String, Wanted> {
        let plugins = self.catalog.plugins();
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
        let builds = build
            .name()
            .and_then(|name| self.catalog.plugins().remove(name))
            .filter(|builds| builds[0].path == build.path);
        let same_origin = |other: &Arc<Build>| self.catalog.origin(&other.path) == self.catalog.origin(&build.path);
        builds.into_iter().flatten().skip(1).filter(same_origin).map(Code::File).collect()
    }

    /// Reads the files that a scan found, and the libraries that must exist.
    pub fn read_all(&mut self, found: &[PathBuf]) {
        let paths: BTreeSet<PathBuf> =
            found.iter().chain(&self.options.libraries).chain(self.catalog.paths()).cloned().collect();
        for path in paths {
            let gone = found.binary_search(&path).is_err() && self.catalog.get(&path).is_some() && !path.exists();
            self.note(&if gone { Change::Removed(path) } else { Change::Changed(path) });
        }
    }

    pub fn dump(mut self) -> Result<String, BootError> {
        let as_problem = |error: Error| Problem::of_configuration(error.into());
        self.read_all(&tenon_loader::scan(&Targets { folders: self.options.folders.clone(), files: Vec::new() }));
        let layers = self.read_layers().map_err(as_problem)?;
        let (tree, misfits) = self.tree(&layers, &self.best_libraries(), &BTreeSet::new()).map_err(as_problem)?;
        misfits.iter().for_each(|misfit| tracing::error!(target: "tenon", "{misfit}"));
        tree.warnings.iter().for_each(|warning| tracing::warn!(target: "tenon", "{warning}"));
        Ok(tree.dump())
    }
}
