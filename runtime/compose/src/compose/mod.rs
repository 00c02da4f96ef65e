//! Applying layers in order. `rows` adds and removes entries, and `patches` changes them.

mod patches;
mod rows;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::name::Name;
use crate::tree::{Entry, ROOT, Tree};
use crate::{Layer, Position, Source};

/// A dropped or added library. It is a row whose id is its plugin's name, unless a written row names that plugin.
#[derive(Clone, Debug)]
pub struct Library {
    /// The name in its manifest.
    pub plugin: String,
    /// Its file, or its crate's folder.
    pub path: PathBuf,
    /// The patches that it bundles.
    pub patch: Option<Layer>,
}

type PluginAt<'a> = dyn Fn(&Path) -> Option<String> + 'a;

/// What to compose. Later layers win: `bundles`, then `libraries`, then `patches`.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    /// The profile's bundles, or the `--config` file.
    pub bundles: &'a [Layer],
    /// In any order; their patches apply in the order of their names.
    pub libraries: &'a [Library],
    /// The profile's patch file, the home's, then each `--patch`.
    pub patches: &'a [Layer],
    /// The name of the plugin at a path that a row gives, if it can be learnt. Asked at most once for each path.
    pub plugin_at: Option<&'a PluginAt<'a>>,
    /// Ids that patches may miss, with a warning. Under a running host, give the last tree's [`missed`](Tree::missed).
    pub lenient_ids: Option<&'a BTreeSet<String>>,
    /// Any id may be missed so, except by a library's patch. Then a leftover patch cannot undo a library's removal.
    pub forgiving: bool,
    /// Whether another profile has a row with this id. Asked only about home patches that match nothing here.
    pub in_other_profile: Option<&'a dyn Fn(&str) -> bool>,
}

/// Composes layers in time linear in their size, and evaluates nothing.
///
/// It reads no file, with one exception: a patch that replaces the `config` of a group or include reads the files
/// named there the first time that it applies, and its layer keeps them.
pub fn compose(inputs: &Inputs<'_>) -> Result<Tree> {
    let mut libraries: Vec<_> = inputs.libraries.iter().collect();
    libraries.sort_by_key(|library| (&library.plugin, &library.path));
    libraries.dedup_by_key(|library| (&library.plugin, &library.path));
    if let Some([first, second]) = libraries.windows(2).find(|pair| pair[0].plugin == pair[1].plugin) {
        let remedy = format!("remove {} or {}", first.path.display(), second.path.display());
        return Err(blame(first, Error::at(None, format!("two libraries hold `{}`", first.plugin), remedy)));
    }

    let mut composer = Composer::new(inputs, &libraries);
    for layer in inputs.bundles {
        composer.apply_layer(layer, None)?;
    }
    composer.end_of_bundles = Some(composer.slots.len());
    for library in &libraries {
        composer.mount(library).map_err(|error| blame(library, error))?;
    }
    for library in &libraries {
        if let Some(layer) = &library.patch {
            composer.apply_layer(layer, Some(&library.plugin)).map_err(|error| blame(library, error))?;
        }
    }
    for layer in inputs.patches {
        composer.apply_layer(layer, None)?;
    }
    Ok(composer.tree)
}

fn blame(library: &Library, error: Error) -> Error {
    error.of_kind(ErrorKind::Library(library.plugin.clone()))
}

/// How deliberately a row mounts a library. Only the rows with the strongest claim to a library stay.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Dropped,
    OwnPatch,
    Written,
}

struct Mount<'a> {
    library: &'a Library,
    claim: Claim,
    entries: BTreeSet<usize>,
}

/// What composing needs to know of an entry, and the finished tree does not.
struct Slot<'a> {
    name: Name,
    depth: usize,
    /// What the ids of its children start with.
    prefix: Arc<str>,
    /// The plugin's name, if one of the libraries holds it.
    library: Option<&'a str>,
    /// The last of the user's patches to change it.
    patched_at: Option<Position>,
}

/// Where the rows and patches being applied come from.
#[derive(Clone, Copy)]
struct Scope<'s> {
    layer: &'s Layer,
    /// The plugin that bundles the layer.
    owner: Option<&'s str>,
    /// [`ROOT`], or the include whose `patches` these are.
    root: usize,
}

struct Composer<'a> {
    inputs: &'a Inputs<'a>,
    tree: Tree,
    /// Parallel to the tree's entries.
    slots: Vec<Slot<'a>>,
    by_id: HashMap<String, usize>,
    mounts: HashMap<&'a str, Mount<'a>>,
    /// How many entries the bundles made, once they are all applied and the libraries' turn has come.
    end_of_bundles: Option<usize>,
    plugins_by_path: HashMap<PathBuf, Option<String>>,
    /// The last number given to tell apart rows that derive the same id.
    ordinals: HashMap<String, usize>,
    /// The ids that any of the user's patches marks with `mayBeAbsent`. No patch has to find those.
    may_be_absent: BTreeSet<&'a str>,
}

impl<'a> Composer<'a> {
    fn new(inputs: &'a Inputs<'a>, libraries: &[&'a Library]) -> Self {
        let root = Entry::new(String::new(), Source::Group, "".into());
        let unmounted = |library| Mount { library, claim: Claim::Dropped, entries: BTreeSet::new() };
        let marked = inputs.patches.iter().flat_map(|layer| layer.patches.iter()).filter(|patch| patch.may_be_absent);
        Self {
            inputs,
            may_be_absent: marked.filter_map(|patch| Some(patch.target.as_ref()?.0.as_str())).collect(),
            tree: Tree { entries: vec![root], files: BTreeSet::new(), missed: BTreeSet::new(), warnings: Vec::new() },
            slots: vec![Slot { name: Name::GROUP, depth: 0, prefix: "".into(), library: None, patched_at: None }],
            by_id: HashMap::new(),
            mounts: libraries.iter().map(|library| (library.plugin.as_str(), unmounted(*library))).collect(),
            end_of_bundles: None,
            plugins_by_path: libraries.iter().map(|each| (each.path.clone(), Some(each.plugin.clone()))).collect(),
            ordinals: HashMap::new(),
        }
    }

    fn apply_layer(&mut self, layer: &Layer, owner: Option<&str>) -> Result<()> {
        let scope = Scope { layer, owner, root: ROOT };
        self.tree.files.extend(layer.path.clone());
        self.add_rows(ROOT, &layer.rows, scope)?;
        layer.patches.iter().try_for_each(|patch| self.apply_patch(patch, scope))
    }

    /// The plugin that a name stands for, as far as is known.
    fn plugin_of(&mut self, name: &Name) -> Option<String> {
        match name {
            Name::Source(Source::Plugin(plugin)) => Some(plugin.clone()),
            Name::Source(Source::Path(path)) => {
                let ask = || self.inputs.plugin_at.and_then(|plugin_at| plugin_at(path));
                self.plugins_by_path.entry(path.clone()).or_insert_with(ask).clone()
            }
            _ => None,
        }
    }
}
