//! Composes the layers with the libraries that are there, leaving out those that do not fit.

use super::Wants;
use crate::catalog::{Build, Origin};
use crate::configuration::Layers;
use crate::{DisabledRow, Failure, Problem, Stage};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tenon_compose::{Diagnostic, Error, ErrorKind, Inputs, LayerKind, Library, Row, Source, Tree, compose};

/// The rows that some layers make with some libraries.
#[derive(Clone, Default)]
pub(crate) struct Composition {
    pub layers: Layers,
    libraries: Vec<Offer>,
    pub rows: Vec<Arc<Row>>,
    pub disabled: Vec<String>,
    pub disabled_rows: Vec<DisabledRow>,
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
    pub(super) layers: BTreeSet<PathBuf>,
    /// The libraries that only its rows name.
    pub(super) named: BTreeSet<PathBuf>,
}

/// All that a composition takes from a library.
#[derive(Clone, PartialEq)]
struct Offer {
    plugin: String,
    path: PathBuf,
    patch: Option<Arc<str>>,
}

impl Wants {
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
            *composition = self.compose(composition.layers.clone(), &composition.lenient, true)?;
        }
        Ok(())
    }

    /// Composes new layers, which may miss only the ids that the running ones already do.
    pub fn compose_after(&mut self, running: &Composition, layers: Layers) -> Result<Composition, Error> {
        self.compose(layers, &running.lenient, self.options.forgiving)
    }

    /// The tree of a boot, and the libraries that do not fit it.
    pub fn first_tree(&mut self, layers: &Layers) -> Result<(Tree, Vec<Problem>), Error> {
        self.tree(layers, &self.offers(), &BTreeSet::new(), self.options.forgiving)
    }

    fn compose(&mut self, layers: Layers, lenient: &BTreeSet<String>, forgiving: bool) -> Result<Composition, Error> {
        let libraries = self.offers();
        let (tree, misfits) = self.tree(&layers, &libraries, lenient, forgiving)?;
        let (rows, disabled): (Vec<Row>, Vec<Row>) =
            tree.rows(&self.environment)?.into_iter().partition(|row| !row.disabled);
        let rows = Composition::of_rows(rows).rows;
        let named = self.read_files_of(&rows);
        let warnings = tree.warnings.iter().map(Diagnostic::to_string).collect();
        let wanted = self.resolve(&Composition::of_rows(disabled.clone()));
        let disabled_rows = wanted.values().map(DisabledRow::of).collect();
        let disabled = disabled.into_iter().map(|row| row.id).collect();
        let files = Arc::new(Files { layers: tree.files, named });
        Ok(Composition {
            layers,
            libraries,
            rows,
            disabled,
            disabled_rows,
            warnings,
            misfits,
            lenient: tree.missed,
            files,
        })
    }

    /// Reads the libraries that rows name by path, and lists those that are known for no other reason.
    pub fn read_files_of(&mut self, rows: &[Arc<Row>]) -> BTreeSet<PathBuf> {
        let paths = rows.iter().filter_map(|row| if let Source::Path(path) = &row.source { Some(path) } else { None });
        let files: Vec<PathBuf> = paths.filter_map(|path| self.read_named(path).ok()).collect();
        files.into_iter().filter(|file| self.catalog.origin(file) == Some(Origin::Row)).collect()
    }

    fn tree(
        &mut self,
        layers: &Layers,
        offers: &[Offer],
        lenient: &BTreeSet<String>,
        forgiving: bool,
    ) -> Result<(Tree, Vec<Problem>), Error> {
        let (mut libraries, mut misfits) = (Vec::new(), Vec::new());
        for Offer { plugin, path, patch } in offers {
            let label = format!("the patch in {}", path.display());
            let parse = |text| self.layer_files.reader.text(LayerKind::Patches, &label, text, path.parent());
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
                forgiving,
                in_other_profile: Some(&is_known),
            });
            match composed {
                Err(Error { kind: ErrorKind::Library(plugin), diagnostic }) => {
                    let library = libraries.extract_if(.., |library| library.plugin == plugin).next();
                    misfits.push(misfit(&plugin, library.map(|library| library.path), *diagnostic));
                }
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
}

fn misfit(plugin: &str, file: Option<PathBuf>, diagnostic: Diagnostic) -> Problem {
    let failure = Failure::new(Stage::Config, diagnostic.headline.clone());
    Problem::new(Some(plugin), file, &failure, None, diagnostic.context(format!("{plugin} was not loaded")))
}
