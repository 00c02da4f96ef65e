//! Which fibers must not run beside their successors.

use super::transaction::Transaction;
use crate::state::{Record, Shared, State};
use crate::{Fiber, Plugin};
use std::collections::BTreeSet;
use std::sync::Arc;

impl State {
    /// Why a fiber stops before its successor starts, as far as the kernel itself knows.
    pub fn stops_first(&self, record: &Record) -> Option<&'static str> {
        if record.fiber.manifest.exclusive {
            return Some("it is declared `exclusive`");
        }
        let has_disposer = || {
            let family = self.descendants(record.fiber.uid).into_iter().chain([record.fiber.clone()]);
            family.into_iter().any(|fiber| self.record(fiber.uid).disposers > 0)
        };
        (record.is_copied_last() && has_disposer()).then_some("its disposers may change the state that it hands over")
    }

    /// A child's code is its row's, and so is what that code holds.
    fn code_of(&self, uid: u64) -> Option<Arc<dyn Plugin>> {
        let specs = self.lineage(uid).filter_map(|record| record.spec.as_ref());
        specs.last().map(|spec| spec.row.plugin.clone())
    }
}

impl Shared {
    /// Those of the fibers that cannot run beside another of their row. A plugin in another process may be slow to say;
    /// with no answer in time, all of them count.
    pub(super) async fn solitary_among(&self, fibers: impl IntoIterator<Item = u64>) -> BTreeSet<u64> {
        let (mut solitary, mut to_ask) = (BTreeSet::new(), Vec::new());
        {
            let state = self.lock();
            for (uid, record) in fibers.into_iter().filter_map(|uid| Some((uid, state.fibers.get(&uid)?))) {
                match state.stops_first(record) {
                    Some(_) => _ = solitary.insert(uid),
                    None => to_ask.extend(state.code_of(uid).map(|code| (uid, code))),
                }
            }
        }
        if !to_ask.is_empty() {
            let all = Vec::from_iter(to_ask.iter().map(|(uid, _)| *uid));
            let ask = async move { Vec::from_iter(to_ask.iter().filter(|it| it.1.stops_first()).map(|it| it.0)) };
            solitary.extend(self.executor.bounded(self.deadlines.drain, ask).await.unwrap_or(all));
        }
        solitary
    }
}

impl Transaction<'_> {
    /// The leaving fibers that must stop before anything starts.
    pub async fn in_the_way(&self) -> BTreeSet<u64> {
        let is_active = |uid: &u64| self.shared.lock().record(*uid).is_active();
        let leaving = Vec::from_iter(self.leaving.keys().copied().filter(is_active));
        if leaving.is_empty() || self.staged.is_empty() {
            return BTreeSet::new();
        }
        let puts = self.staged.iter().filter(|(_, successor)| successor.put.is_some());
        let asked = Vec::from_iter(leaving.iter().copied().chain(puts.clone().map(|(uid, _)| *uid)));
        let solitary = self.shared.solitary_among(asked).await;

        let solitary_puts = Vec::from_iter(puts.clone().filter(|(uid, _)| solitary.contains(uid)));
        let replaced_by_solitary = BTreeSet::from_iter(solitary_puts.iter().filter_map(|(_, put)| put.predecessor));
        let is_in_the_way = |uid: &u64| match self.leaving[uid].lost {
            false => solitary.contains(uid) || replaced_by_solitary.contains(uid),
            // What it holds may be what a newcomer of another name wants.
            true => solitary.contains(uid) && !solitary_puts.is_empty(),
        };
        leaving.into_iter().filter(is_in_the_way).collect()
    }

    /// The earlier fibers of `fiber`'s row that are still retiring, and that it has to wait for.
    pub async fn still_in_the_way(&self, fiber: &Arc<Fiber>) -> Vec<Arc<Fiber>> {
        let earlier: Vec<(Arc<Fiber>, bool)> = {
            let state = self.shared.lock();
            let retiring = state.retiring.range((fiber.id.clone(), 0)..=(fiber.id.clone(), u64::MAX));
            retiring.map(|(_, uid)| state.record(*uid)).map(|old| (old.fiber.clone(), old.hands_over_state)).collect()
        };
        if earlier.is_empty() {
            return Vec::new();
        }
        let asked = Vec::from_iter(earlier.iter().map(|(old, _)| old.uid).chain([fiber.uid]));
        let solitary = self.shared.solitary_among(asked).await;
        let is_in_the_way = |(old, hands_over_state): &(Arc<Fiber>, bool)| {
            (*hands_over_state && fiber.manifest.state) || solitary.contains(&fiber.uid) || solitary.contains(&old.uid)
        };
        earlier.into_iter().filter(is_in_the_way).map(|(old, _)| old).collect()
    }
}
