//! Adding and removing entries: ids, nesting, and which rows mount a library.

use std::collections::HashSet;
use std::mem;

use super::{Claim, Composer, Library, Scope, Slot};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::syntax::{Contents, RowSpec};
use crate::tree::{Entry, ROOT};
use crate::{Diagnostic, Position, Source, limits};

impl<'a> Composer<'a> {
    /// Gives a library its implicit row, unless some row mounts it already.
    pub(super) fn mount(&mut self, library: &'a Library) -> Result<()> {
        if !self.mounts[library.plugin.as_str()].entries.is_empty() {
            return Ok(());
        }
        let label = library.path.to_string_lossy().into();
        let entry = Entry::new(library.plugin.clone(), Source::Path(library.path.clone()), label);
        let name = Name::Source(Source::Plugin(library.plugin.clone()));
        self.attach(ROOT, Entry { implicit: true, ..entry }, name, Some((library, Claim::Dropped)), None).map(drop)
    }

    pub(super) fn add_rows(&mut self, parent: usize, rows: &[RowSpec], scope: Scope<'_>) -> Result<()> {
        let mut written_ids = HashSet::new();
        collect_written_ids(rows, &mut written_ids);
        rows.iter().try_for_each(|row| self.add_row(parent, row, &written_ids, scope))
    }

    /// Puts `contents` in place of the children of a group or include.
    pub(super) fn refill(&mut self, parent: usize, contents: &Contents, scope: Scope<'_>) -> Result<()> {
        let mut vacated = Vec::new();
        for child in mem::take(&mut self.tree.entries[parent].children) {
            self.remove(child, &mut vacated);
        }
        self.fill(parent, contents, scope)?;
        vacated.retain(|_| self.end_of_bundles.is_some());
        vacated.into_iter().try_for_each(|library| self.mount(library))
    }

    fn fill(&mut self, parent: usize, contents: &Contents, scope: Scope<'_>) -> Result<()> {
        self.tree.files.extend(contents.file.clone());
        self.add_rows(parent, &contents.rows, scope)?;
        contents.patches.iter().try_for_each(|patch| self.apply_patch(patch, Scope { root: parent, ..scope }))
    }

    fn add_row(&mut self, parent: usize, row: &RowSpec, written_ids: &HashSet<&str>, scope: Scope<'_>) -> Result<()> {
        if self.slots[parent].depth > limits::GROUP_DEPTH {
            let limit = format!("the limit is {} levels", limits::GROUP_DEPTH);
            return Err(Error::at(&row.name_at, "groups are nested too deeply", limit));
        }
        let plugin = if self.mounts.is_empty() { None } else { self.plugin_of(&row.name) };
        let library = plugin.and_then(|plugin| Some(self.mounts.get(plugin.as_str())?.library));
        let mount = library.map(|library| match scope.owner {
            Some(owner) if owner == library.plugin => (library, Claim::OwnPatch),
            _ => (library, Claim::Written),
        });
        if mount.is_some_and(|(library, claim)| !self.make_way(library, claim, row)) {
            return Ok(());
        }
        let source = match (&row.name, library) {
            (Name::Include, _) => Source::Group,
            (Name::Source(Source::Plugin(_)), Some(library)) => Source::Path(library.path.clone()),
            (Name::Source(source), _) => source.clone(),
        };
        if scope.owner.is_some() && self.is_in_bundles(parent, row, &source) {
            return Ok(());
        }

        let mut entry = Entry::new(self.id_for(parent, row, written_ids), source, row.name_at.document.label.clone());
        entry.config.clone_from(&row.config);
        entry.settings.clone_from(&row.settings);
        entry.origin = Some(row.name_at.clone());
        let id_at = row.id_at.as_ref().unwrap_or(&row.name_at);
        let index = self.attach(parent, entry, row.name.clone(), mount, Some(id_at))?;
        match row.name {
            Name::Include => self.fill(index, &row.contents, scope),
            _ => row.contents.rows.iter().try_for_each(|child| self.add_row(index, child, written_ids, scope)),
        }
    }

    /// Whether a row that a library bundles is there already, as it is when a dump is loaded beside that library.
    fn is_in_bundles(&self, parent: usize, row: &RowSpec, source: &Source) -> bool {
        let twin = self.by_id.get(&[&self.slots[parent].prefix, row.id.as_str()].concat());
        twin.is_some_and(|twin| Some(*twin) < self.end_of_bundles && self.tree.entries[*twin].source == *source)
    }

    /// Removes the rows with a weaker claim to `library`. False if the present ones have a stronger claim.
    fn make_way(&mut self, library: &Library, claim: Claim, row: &RowSpec) -> bool {
        let mount = &self.mounts[library.plugin.as_str()];
        if mount.claim >= claim {
            return mount.claim == claim || mount.entries.is_empty();
        }
        for weaker in mount.entries.clone() {
            if let Some(patched_at) = &self.slots[weaker].patched_at {
                let headline = format!("the patch for `{}` has no effect", self.tree.entries[weaker].id);
                let label = format!("the row at {} takes this one's place", row.name_at);
                self.tree.warnings.push(Diagnostic::warning(headline).at(patched_at, label));
            }
            self.remove(weaker, &mut Vec::new());
        }
        true
    }

    fn id_for(&mut self, parent: usize, row: &RowSpec, written_ids: &HashSet<&str>) -> String {
        let prefix = &self.slots[parent].prefix;
        let is_free = |id: &str| !self.by_id.contains_key(id) && !written_ids.contains(&id[prefix.len()..]);
        let id = [prefix, row.id.as_str()].concat();
        if row.id_at.is_some() || is_free(&id) {
            return id;
        }
        let ordinal = self.ordinals.entry(id.clone()).or_insert(1);
        loop {
            *ordinal += 1;
            let numbered = format!("{id}#{ordinal}");
            if is_free(&numbered) {
                return numbered;
            }
        }
    }

    fn attach(
        &mut self,
        parent: usize,
        entry: Entry,
        name: Name,
        mount: Option<(&'a Library, Claim)>,
        id_at: Option<&Position>,
    ) -> Result<usize> {
        if entry.id.len() > limits::ID_BYTES {
            let limit = format!("the limit is {} bytes, with the ids of its includes", limits::ID_BYTES);
            return Err(Error::at(id_at, "a row's id is too long", limit));
        }
        let index = self.tree.entries.len();
        if let Some(first) = self.by_id.insert(entry.id.clone(), index) {
            return Err(duplicate(&self.tree.entries[first], &entry, id_at));
        }
        let library = mount.map(|(library, _)| library.plugin.as_str());
        if let Some((held, (_, claim))) = library.and_then(|plugin| self.mounts.get_mut(plugin)).zip(mount) {
            held.claim = claim;
            held.entries.insert(index);
        }
        let prefix = match name {
            Name::Include => format!("{}:", entry.id).into(),
            Name::Source(_) => self.slots[parent].prefix.clone(),
        };
        self.slots.push(Slot { name, depth: self.slots[parent].depth + 1, prefix, library, patched_at: None });
        self.tree.entries[parent].children.push(index);
        self.tree.entries.push(entry);
        Ok(index)
    }

    /// Removes an entry with its descendants, and lists the libraries that they mounted.
    fn remove(&mut self, index: usize, vacated: &mut Vec<&'a Library>) {
        let entry = &mut self.tree.entries[index];
        if mem::replace(&mut entry.removed, true) {
            return;
        }
        self.by_id.remove(&entry.id);
        if let Some((id, _)) = entry.id.rsplit_once('#') {
            self.ordinals.remove(id);
        }
        if let Some(mount) = self.slots[index].library.and_then(|plugin| self.mounts.get_mut(plugin)) {
            mount.entries.remove(&index);
            vacated.push(mount.library);
        }
        for child in mem::take(&mut entry.children) {
            self.remove(child, vacated);
        }
    }
}

/// A derived id gives way to a written one, wherever in the list that is.
fn collect_written_ids<'r>(rows: &'r [RowSpec], ids: &mut HashSet<&'r str>) {
    for row in rows {
        ids.extend(row.id_at.as_ref().map(|_| row.id.as_str()));
        if row.name != Name::Include {
            collect_written_ids(&row.contents.rows, ids);
        }
    }
}

fn duplicate(first: &Entry, second: &Entry, second_at: Option<&Position>) -> Error {
    let headline = format!("duplicate id `{}`", second.id);
    let (written_at, library) = match (&first.origin, second_at) {
        (Some(first_at), Some(_)) => {
            return Error::at(second_at, headline, format!("already used by the row at {first_at}"))
                .note("choose another id; to change that row, patch it by id, outside `insert`");
        }
        (Some(first_at), None) => (Some(first_at), &second.source),
        (None, _) => (second_at, &first.source),
    };
    Error::at(written_at, headline, format!("{library} holds a plugin of that name, which this row does not run"))
        .note("give this row another id, or remove that library")
}
