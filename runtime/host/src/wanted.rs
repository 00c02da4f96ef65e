//! What the files on disk ask for: libraries and layers, composed into rows that each have some code.

use crate::builder::Options;
use crate::catalog::{Build, Catalog, Origin};
use crate::configuration::Layers;
use crate::{Failure, Problem, Stage};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use tenon_compose::{Diagnostic, Environment, Error, ErrorKind, Inputs, LayerKind, Library, Reader};
use tenon_compose::{Row, Source, Tree, compose};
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

    /// One of its embedded files, if it is a build of `plugin`.
    pub fn asset(&self, plugin: &str, name: &str) -> Option<&[u8]> {
        match self {
            Self::File(build) if build.name() == Some(plugin) => build.assets.get(name).map(Vec::as_slice),
            Self::Linked(linked) if linked.name() == plugin => linked.asset(name),
            _ => None,
        }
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
    libraries: Vec<Offer>,
    pub rows: Vec<Arc<Row>>,
    pub disabled: Vec<String>,
    pub warnings: Vec<String>,
    /// The libraries that had to be left out.
    pub misfits: Vec<Problem>,
    /// Ids that patches may miss, because their library was removed while the host ran.
    lenient: BTreeSet<String>,
    pub files: Arc<Files>,
}

impl Composition {
    /// Just enough to [`resolve`](Wants::resolve) the rows that are no groups.
    pub fn of_rows(rows: Vec<Row>) -> Self {
        let rows = rows.into_iter().filter(|row| row.source != Source::Group).map(Arc::new).collect();
        Self { rows, ..Self::default() }
    }
}

/// The files that a composition depends on.
#[derive(Default)]
pub(crate) struct Files {
    layers: BTreeSet<PathBuf>,
    /// The libraries that only its rows name.
    named: BTreeSet<PathBuf>,
}

/// All that a composition takes from a library.
#[derive(Clone, PartialEq)]
struct Offer {
    plugin: String,
    path: PathBuf,
    patch: Option<Arc<str>>,
}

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
    reader: Reader,
    /// The configuration files that have been read and not reported as removed, and since when each is missing.
    present: BTreeMap<PathBuf, Option<Instant>>,
    /// The library that each crate's folder stands for.
    crates: BTreeMap<PathBuf, Result<PathBuf, String>>,
}

impl Wants {
    pub fn new(options: Options) -> Self {
        let environment = Arc::new(Environment::of_process(options.home.clone()));
        let (catalog, held, reader, present, crates) = Default::default();
        Self { options, catalog, environment, held, reader, present, crates }
    }

    pub fn read_layers(&mut self) -> Result<Layers, Error> {
        self.crates.retain(|_, library| library.is_ok());
        self.reader = self.options.sources.reader(&self.options.trust);
        let layers = self.options.sources.read(&self.reader);
        let wanted = BTreeSet::from_iter(self.reader.files());
        // The watcher says nothing of a file that came and went between its looks.
        self.present.retain(|file, missing| {
            wanted.contains(file) && missing.get_or_insert_with(Instant::now).elapsed() < tenon_loader::REMOVAL_DELAY
        });
        self.present.extend(self.reader.lengths().into_keys().map(|file| (file, None)));
        layers
    }

    /// Whether the last reading of the layers is to be thrown away, because the watcher is about to report another change.
    pub fn read_too_early(&self) -> bool {
        crate::configuration::was_being_saved(&self.reader, |file| self.present.contains_key(file))
    }

    /// All that has to be watched for these compositions.
    pub fn targets(&mut self, compositions: &[Arc<Files>]) -> Targets {
        let named: BTreeSet<PathBuf> = compositions.iter().flat_map(|files| files.named.iter().cloned()).collect();
        self.catalog.keep_rows(&named);
        let config = compositions.iter().flat_map(|files| files.layers.iter().cloned()).chain(self.reader.files());
        let files: BTreeSet<PathBuf> = config.chain(named).chain(self.options.libraries.iter().cloned()).collect();
        Targets { folders: self.options.folders.clone(), files: Vec::from_iter(files) }
    }

    fn origin(&self, path: &Path) -> Option<Origin> {
        let is_in = |folder: &PathBuf| path.ancestors().skip(1).take(2).any(|parent| parent == folder);
        if self.options.absent.iter().any(|absent| path.starts_with(absent)) {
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
            match (change, self.origin(change.path())) {
                (Change::Changed(_), None) => edited = true,
                (Change::Removed(path), None) => {
                    self.present.remove(path);
                    edited = true;
                }
                (Change::Changed(path), Some(origin)) => libraries.push((path.clone(), origin)),
                (Change::Removed(path), Some(_)) => self.catalog.remove(path),
            }
        }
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

    fn offers(&self) -> Vec<Offer> {
        let offer = |(plugin, builds): (&str, Vec<Arc<Build>>)| Offer {
            plugin: plugin.to_owned(),
            path: builds[0].path.clone(),
            patch: builds[0].patch.clone(),
        };
        self.plugins().into_iter().map(offer).collect()
    }

    /// Composes the same layers again if the set of libraries has changed. A removal is never refused.
    pub fn refresh(&mut self, composition: &mut Composition) -> Result<(), Error> {
        let is_read = |file: &PathBuf| self.catalog.get(file).is_some();
        if composition.libraries != self.offers() || !composition.files.named.iter().all(is_read) {
            *composition = self.compose(composition.layers.clone(), composition.lenient.clone(), true)?;
        }
        Ok(())
    }

    /// Composes new layers, which may miss only the ids that the running ones already do.
    pub fn compose_after(&mut self, running: &Composition, layers: Layers) -> Result<Composition, Error> {
        self.compose(layers, running.lenient.clone(), self.options.forgiving)
    }

    /// The tree of a boot, and the libraries that do not fit it.
    pub fn first_tree(&mut self, layers: &Layers) -> Result<(Tree, Vec<Problem>), Error> {
        self.tree(layers, &self.offers(), &mut BTreeSet::new(), self.options.forgiving)
    }

    fn compose(
        &mut self,
        layers: Layers,
        mut lenient: BTreeSet<String>,
        forgiving: bool,
    ) -> Result<Composition, Error> {
        let libraries = self.offers();
        let (tree, misfits) = self.tree(&layers, &libraries, &mut lenient, forgiving)?;
        // An id that is back, or that no patch misses any more, needs no more leniency.
        if tree.warnings.is_empty() {
            lenient.clear();
        }
        let (rows, disabled): (Vec<Row>, Vec<Row>) =
            tree.rows(&self.environment)?.into_iter().partition(|row| !row.disabled);
        let rows = Composition::of_rows(rows).rows;
        let named = self.read_files_of(&rows);
        let warnings = tree.warnings.iter().map(Diagnostic::to_string).collect();
        let disabled = disabled.into_iter().map(|row| row.id).collect();
        let files = Arc::new(Files { layers: tree.files, named });
        Ok(Composition { layers, libraries, rows, disabled, warnings, misfits, lenient, files })
    }

    /// Reads the libraries that rows name by path, and lists those that are known for no other reason.
    pub fn read_files_of(&mut self, rows: &[Arc<Row>]) -> BTreeSet<PathBuf> {
        let paths = rows.iter().filter_map(|row| if let Source::Path(path) = &row.source { Some(path) } else { None });
        let files: Vec<PathBuf> = paths.filter_map(|path| self.read_named(path).ok()).collect();
        files.into_iter().filter(|file| self.catalog.origin(file) == Some(Origin::Row)).collect()
    }

    /// With `forgiving`, each id that a patch misses joins `lenient`.
    fn tree(
        &mut self,
        layers: &Layers,
        offers: &[Offer],
        lenient: &mut BTreeSet<String>,
        forgiving: bool,
    ) -> Result<(Tree, Vec<Problem>), Error> {
        let (mut libraries, mut misfits) = (Vec::new(), Vec::new());
        for Offer { plugin, path, patch } in offers {
            let label = format!("the patch in {}", path.display());
            let parse = |text| self.reader.text(LayerKind::Patches, &label, text, path.parent());
            match patch.as_deref().map(parse).transpose() {
                Ok(patch) => libraries.push(Library { plugin: plugin.clone(), path: path.clone(), patch }),
                Err(error) => misfits.push(misfit(plugin, Some(path.clone()), error.into())),
            }
        }
        let this = RefCell::new(self);
        let plugin_at = |path: &Path| {
            let mut this = this.borrow_mut();
            let file = this.read_named(path).ok()?;
            this.catalog.get(&file)?.name().map(str::to_owned)
        };
        let is_known = |id: &str| this.borrow().options.in_other_profile.as_ref().is_some_and(|is_known| is_known(id));
        loop {
            let composed = compose(&Inputs {
                bundles: &layers.bundles,
                libraries: &libraries,
                patches: &layers.patches,
                plugin_at: Some(&plugin_at),
                lenient_ids: Some(lenient),
                in_other_profile: Some(&is_known),
            });
            match composed {
                Err(Error { kind: ErrorKind::Library(plugin), diagnostic }) => {
                    let library = libraries.extract_if(.., |library| library.plugin == plugin).next();
                    misfits.push(misfit(&plugin, library.map(|library| library.path), *diagnostic));
                }
                Err(Error { kind: ErrorKind::UnknownId(id), .. }) if forgiving && lenient.insert(id.clone()) => {}
                // The library that was left out is the cause, and the patch that misses its row only a symptom.
                Err(Error { kind: kind @ ErrorKind::UnknownId(_), diagnostic }) => {
                    let strays = Vec::from_iter(this.borrow().catalog.strays().filter_map(|build| {
                        Some(format!("{} was not loaded: {}", build.path.display(), build.defect.as_ref()?.message))
                    }));
                    let left_out = misfits.iter().map(|misfit| format!("a library was left out: {}", misfit.cause));
                    let diagnostic = Box::new(left_out.chain(strays).fold(*diagnostic, Diagnostic::note));
                    return Err(Error { kind, diagnostic });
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
        if self.options.absent.iter().any(|absent| path.starts_with(absent)) {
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

fn misfit(plugin: &str, file: Option<PathBuf>, diagnostic: Diagnostic) -> Problem {
    let failure = Failure::new(Stage::Config, diagnostic.headline.clone());
    Problem::new(Some(plugin), file, &failure, None, diagnostic.context(format!("{plugin} was not loaded")))
}
