//! What a refused change depended on, so that it is tried again only when some of that is different.

use crate::collection::{Key, View};
use crate::plugin::Spec;
use crate::state::State;
use rustc_hash::FxHasher;
use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The parts of the tree that an attempt at a change looked at. [`Kernel::fingerprint`](crate::Kernel::fingerprint)
/// tells when they have changed.
#[derive(Clone, Debug, Default)]
pub struct Circumstances {
    /// The rows and children that it would have replaced or restarted.
    rows: BTreeSet<Arc<str>>,
    /// The services, events and registries that those needed or read, or in which they found their place taken.
    used: BTreeSet<Key>,
    /// The services that they declare.
    offered: BTreeSet<Key>,
}

impl Circumstances {
    /// Whether the two changes may succeed together though neither does alone.
    pub fn is_related_to(&self, other: &Self) -> bool {
        let serves = |one: &Self, other: &Self| !one.offered.is_disjoint(&other.used);
        serves(self, other)
            || serves(other, self)
            || !self.rows.is_disjoint(&other.rows)
            || !self.offered.is_disjoint(&other.offered)
    }

    /// Whether the attempt would have replaced or restarted the row `id`.
    pub fn involves(&self, id: &str) -> bool {
        self.rows.contains(id)
    }

    pub(crate) fn add_use(&mut self, key: &Key) {
        self.used.insert(key.clone());
    }

    pub(super) fn add_row(&mut self, spec: &Spec) {
        self.rows.insert(spec.row.id.clone());
        self.used.extend(spec.needs.iter().cloned());
        self.offered.extend(spec.declares.iter().filter(|key| key.is_service()).cloned());
    }
}

impl State {
    /// Adds the services that those in use need in turn.
    pub(super) fn add_indirect_uses(&mut self) {
        let mut circumstances = std::mem::take(&mut self.circumstances);
        let mut pending = Vec::from_iter(circumstances.used.iter().filter(|key| key.is_service()).cloned());
        while let Some(key) = pending.pop() {
            let needs = self.declarers(&key, View::Live).flat_map(|provider| &provider.spec().needs);
            pending.extend(needs.filter(|need| circumstances.used.insert((*need).clone())).cloned());
        }
        self.circumstances = circumstances;
    }

    pub fn fingerprint(&self, circumstances: &Circumstances) -> u64 {
        let mut hasher = FxHasher::default();
        circumstances.rows.iter().for_each(|id| self.rows.get(id).hash(&mut hasher));
        for key in circumstances.used.iter().chain(&circumstances.offered) {
            self.entries(key, View::Live).for_each(|entry| entry.effect.hash(&mut hasher));
            self.declarers(key, View::Live).for_each(|record| record.fiber.uid.hash(&mut hasher));
        }
        for key in &circumstances.offered {
            let users = self.collections.get(key).into_iter().flat_map(|collection| collection.users.iter());
            let fibers = self.wanters(key).into_iter().chain(users.map(|user| user.fiber));
            let published = fibers.filter(|uid| self.fibers.get(uid).is_some_and(|record| record.is_published()));
            BTreeSet::from_iter(published).hash(&mut hasher);
        }
        hasher.finish()
    }
}
