//! Applying one patch, and deciding what a patch that matches nothing means.

use super::{Claim, Composer, Scope};
use crate::diagnostic::suggesting;
use crate::error::{Error, ErrorKind, Result};
use crate::name::Name;
use crate::node::{Node, Value};
use crate::syntax::{Patch, Syntax, check_group_flag};
use crate::tree::ROOT;
use crate::{Diagnostic, LayerKind, Position, Source};
use tenon_suggest::nearest;

impl Composer<'_> {
    pub(super) fn apply_patch(&mut self, patch: &Patch, scope: Scope<'_>) -> Result<()> {
        let Some((id, id_at)) = &patch.target else {
            return self.add_rows(scope.root, patch.insert.as_deref().unwrap_or_default(), scope);
        };
        let id = [&self.slots[scope.root].prefix, id.as_str()].concat();
        let target = self.by_id.get(&id).copied();
        // What a library bundles for its own rows is a default, which a written row replaces whole.
        let is_superseded = |owner| {
            self.mounts[owner].claim == Claim::Written
                && target.is_none_or(|index| self.slots[index].library == Some(owner))
        };
        if scope.owner.is_some_and(is_superseded) {
            return Ok(());
        }
        let Some(index) = target else { return self.miss(patch, id, id_at, scope) };
        self.check_guard(index, patch)?;
        check_group_flag(patch.group.as_ref(), &self.slots[index].name)?;

        let entry = &mut self.tree.entries[index];
        let is_group = entry.source == Source::Group;
        if let Some(rows) = &patch.insert {
            if !is_group {
                return Err(Error::at(id_at, format!("cannot insert into `{id}`"), "this row is not a group")
                    .note("leave out `id` to insert at the top level"));
            }
            return self.add_rows(index, rows, scope);
        }
        entry.settings.overlay(&patch.settings);
        if entry.layers.last() != Some(&id_at.document.label) {
            entry.layers.push(id_at.document.label.clone());
        }
        if scope.owner.is_none() && !patch.may_be_absent {
            entry.implicit = false;
            entry.origin.get_or_insert_with(|| id_at.clone());
        }
        if scope.owner.is_none() {
            self.slots[index].patched_at = Some(id_at.clone());
        }
        if is_group { self.patch_contents(index, patch, scope) } else { patch_config(&mut entry.config, patch) }
    }

    fn check_guard(&mut self, index: usize, patch: &Patch) -> Result<()> {
        let Some((guard, guard_at)) = &patch.guard else { return Ok(()) };
        let name = self.slots[index].name.clone();
        if *guard == name || self.plugin_of(guard).is_some_and(|plugin| self.plugin_of(&name) == Some(plugin)) {
            return Ok(());
        }
        let headline = format!("`name` does not match the row `{}`", self.tree.entries[index].id);
        Err(Error::at(guard_at, headline, format!("that row's name is `{name}`"))
            .note("in a patch, `name` is only a guard; to run another plugin, disable the row and insert a new one"))
    }

    fn patch_contents(&mut self, index: usize, patch: &Patch, scope: Scope<'_>) -> Result<()> {
        if let Some(merge) = &patch.merge {
            return Err(Error::at(&merge.position, "cannot merge into a group or include", "it holds rows, not keys")
                .note("patch those rows by id, or add one with `insert`"));
        }
        let Some(config) = &patch.config else { return Ok(()) };
        let name = &self.slots[index].name;
        let kept = &patch.contents[usize::from(*name == Name::Include)];
        let contents = match kept.get() {
            Some(contents) => contents,
            None => {
                let contents = scope.layer.read_more(|session| Syntax(session).contents(name, config))?;
                kept.get_or_init(|| Box::new(contents))
            }
        };
        self.refill(index, contents, scope)
    }

    fn miss(&mut self, patch: &Patch, id: String, id_at: &Position, scope: Scope<'_>) -> Result<()> {
        if patch.settings.optional == Some(true) || patch.may_be_absent || self.may_be_absent.contains(id.as_str()) {
            return Ok(());
        }
        let headline = format!("no row has the id `{id}`");
        let is_shared = scope.layer.kind == LayerKind::HomePatches && scope.root == ROOT;
        if is_shared && self.inputs.in_other_profile.is_some_and(|elsewhere| elsewhere(&id)) {
            return Ok(());
        }
        if (self.inputs.forgiving && scope.owner.is_none())
            || self.inputs.lenient_ids.is_some_and(|ids| ids.contains(&id))
        {
            let remedy = "the next start will fail unless this patch is removed or `optional`";
            self.tree.warnings.push(Diagnostic::warning(headline).at(id_at, "skipped for now").note(remedy));
            self.tree.missed.insert(id);
            return Ok(());
        }
        let error = Error::at(id_at, headline, suggesting("unknown id", self.meant(&id, scope)));
        let remedy = match patch.guard {
            Some(_) => "to add a row, list it under `- insert:`",
            None => "a patch sees only rows added before it; mark it `optional: true` if its row may be absent",
        };
        Err(error.note(remedy).of_kind(ErrorKind::UnknownId(id)))
    }

    /// The id that was probably meant: of a row that runs the plugin of that name, is included under it, or is near.
    fn meant(&self, id: &str, scope: Scope<'_>) -> Option<&str> {
        let prefix = &*self.slots[scope.root].prefix;
        let word = &id[prefix.len()..];
        let rows = || {
            let live = self.by_id.iter().map(|(id, index)| (id, &self.slots[*index]));
            live.filter_map(|(id, slot)| Some((id.strip_prefix(prefix)?, slot)))
        };
        let exact = rows().filter(|(id, slot)| {
            slot.library == Some(word)
                || matches!(&slot.name, Name::Source(Source::Plugin(plugin)) if plugin == word)
                || id.strip_suffix(word).is_some_and(|outer| outer.ends_with(':'))
        });
        exact.map(|(id, _)| id).min().or_else(|| nearest(word, rows().map(|(id, _)| id)))
    }
}

fn patch_config(config: &mut Option<Node>, patch: &Patch) -> Result<()> {
    if patch.config.is_some() {
        config.clone_from(&patch.config);
    }
    let Some(merge) = &patch.merge else { return Ok(()) };
    let config = config.get_or_insert_with(|| merge.clone());
    if !matches!(config.value, Value::Map(_) | Value::Null) {
        let label = format!("the config at {} is not a mapping", config.position);
        return Err(
            Error::at(&merge.position, "cannot merge keys into this row", label).note("replace it with `config`")
        );
    }
    config.merge(merge);
    Ok(())
}
