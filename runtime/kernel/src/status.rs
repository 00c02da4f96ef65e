//! The tree as people see it.

use crate::collection::{Key, View};
use crate::state::{Record, State, Visibility};
use crate::{Failure, FiberState};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::fmt;
use tenon_suggest::nearest;

/// One fiber.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FiberStatus {
    /// Its row's id; a child's is its parent's, then `/name#n`.
    pub id: String,
    /// The plugin's name.
    pub name: String,
    /// The plugin's version.
    pub version: String,
    /// The plugin's build.
    pub build: String,
    /// Its state.
    pub state: FiberState,
    /// Another plugin mounted it.
    pub child: bool,
    /// The services that it injects.
    pub inject: Vec<String>,
    /// The services that it declares.
    pub provides: Vec<String>,
    /// Why it is pending.
    pub waits_for: Vec<Wait>,
    /// Why it failed.
    pub failure: Option<Failure>,
    /// For an unloading fiber, how many calls and streams it waits for.
    pub running_calls: usize,
    /// Why a swap stops it before its successor starts. None if the two would overlap.
    #[serde(default)]
    pub stops_first: Option<String>,
    /// What it has registered, oldest first.
    pub effects: Vec<EffectStatus>,
    /// That of its [`Manifest`](crate::Manifest). It is not serialised.
    #[serde(skip)]
    pub config_schema: Option<std::sync::Arc<str>>,
}

/// One registration, with those inside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EffectStatus {
    /// What it is.
    pub label: String,
    /// What it owns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<EffectStatus>,
}

/// A service that a pending fiber lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// Its name.
    pub service: String,
    /// Its realm, if it is isolated.
    pub realm: Option<String>,
    /// The plugin that declares it, and that plugin's state.
    pub provider: Option<(String, FiberState)>,
    /// If none does, a service with a similar name.
    pub near: Option<String>,
    /// The plugins that wait for each other in a circle, starting with this one.
    pub cycle: Vec<String>,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.service)?;
        self.realm.iter().try_for_each(|realm| write!(f, " in realm `{realm}`"))?;
        match (&self.provider, &self.near, self.cycle.first()) {
            (_, _, Some(first)) => write!(f, " (a cycle: {} → {first})", self.cycle.join(" → ")),
            (Some((id, FiberState::Active)), ..) => write!(f, " (`{id}` declares it but has not provided it)"),
            (Some((id, state)), ..) => write!(f, " (`{id}` is {state})"),
            (None, Some(near), _) => write!(f, " (nothing provides it; did you mean `{near}`?)"),
            (None, None, _) => write!(f, " (nothing provides it)"),
        }
    }
}

/// The longest cycle that is spelt out. A longer one still shows, link by link.
const MAX_CYCLE: usize = 64;

impl State {
    pub fn status(&self) -> Vec<FiberStatus> {
        let shown = |record: &&Record| {
            record.spec.is_some() && (record.visibility != Visibility::Staged || record.state == FiberState::Loading)
        };
        let mut records: Vec<&Record> = self.fibers.values().filter(shown).collect();
        records.sort_by_key(|record| (&record.fiber.id, !record.is_published(), record.fiber.uid));
        records.into_iter().map(|record| self.describe(record)).collect()
    }

    fn describe(&self, record: &Record) -> FiberStatus {
        let (fiber, spec) = (&record.fiber, record.spec());
        let manifest = &fiber.manifest;
        FiberStatus {
            id: fiber.id.to_string(),
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            build: manifest.build.clone(),
            state: record.state,
            child: spec.parent.is_some(),
            inject: spec.needs.iter().map(|key| key.name.to_string()).collect(),
            provides: manifest.provides.iter().map(|service| service.name.clone()).collect(),
            waits_for: if record.state == FiberState::Pending { self.waits(record, View::Live) } else { Vec::new() },
            failure: record.failure.clone(),
            running_calls: if record.state == FiberState::Unloading { fiber.calls() } else { 0 },
            stops_first: self.stops_first(record).map(String::from),
            effects: self.effect_tree(fiber.uid),
            config_schema: manifest.config_schema.clone(),
        }
    }

    pub fn effect_tree(&self, group: u64) -> Vec<EffectStatus> {
        let members = self.effects.get(&group).into_iter().flat_map(|node| &node.members);
        members
            .map(|id| EffectStatus { label: self.effects[id].label.clone(), members: self.effect_tree(*id) })
            .collect()
    }

    pub fn missing<'a>(&'a self, record: &'a Record, view: View) -> impl Iterator<Item = &'a Key> {
        record.spec().needs.iter().filter(move |key| self.provider(key, view).is_none())
    }

    pub fn waits(&self, record: &Record, view: View) -> Vec<Wait> {
        let wait = |key: &Key| {
            let provider = self.declarers(key, view).min_by_key(|record| record.state == FiberState::Failed);
            let blocked_by = |record| self.missing(record, view).flat_map(|key| self.declarers(key, view)).collect();
            Wait {
                service: key.name.to_string(),
                realm: key.realm.as_deref().map(str::to_owned),
                provider: provider.map(|provider| (provider.fiber.id.to_string(), provider.state)),
                near: provider.is_none().then(|| nearest(&key.name, self.service_names())).flatten().map(str::to_owned),
                cycle: provider.and_then(|first| cycle(record, vec![first], MAX_CYCLE, blocked_by)).unwrap_or_default(),
            }
        };
        self.missing(record, view).map(wait).collect()
    }
}

/// The ids along the shortest way from `start`, through one of `first` and then by `next`, back to `start`.
pub(crate) fn cycle<'a>(
    start: &'a Record,
    first: Vec<&'a Record>,
    longest: usize,
    next: impl Fn(&'a Record) -> Vec<&'a Record>,
) -> Option<Vec<String>> {
    let mut came_from: FxHashMap<u64, &Record> = FxHashMap::default();
    let mut frontier: Vec<(&Record, &Record)> = first.into_iter().map(|record| (start, record)).collect();
    for _ in 0..longest {
        for (from, record) in std::mem::take(&mut frontier) {
            if record.fiber.uid == start.fiber.uid {
                let way = std::iter::successors(Some(from), |step| came_from.get(&step.fiber.uid).copied());
                let mut ids: Vec<String> = way.map(|step| step.fiber.id.to_string()).collect();
                ids.reverse();
                return Some(ids);
            }
            if record.spec.is_some() && !came_from.contains_key(&record.fiber.uid) {
                came_from.insert(record.fiber.uid, from);
                frontier.extend(next(record).into_iter().map(|further| (record, further)));
            }
        }
        if frontier.is_empty() {
            break;
        }
    }
    None
}
