//! What the kernel is given to run: plugins, and the rows that mount them.

use crate::collection::Key;
use crate::{BoxFuture, Context, Contract, Fault, FiberState};
use event_listener::Event;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// One build of a plugin.
pub trait Plugin: Send + Sync {
    /// What it declares.
    fn manifest(&self) -> &Arc<Manifest>;
    /// Says whether `apply` could read this config (JSON) and this state, without applying anything.
    fn check<'a>(&'a self, config: &'a str, state: Option<&'a [u8]>) -> BoxFuture<'a, Result<(), Failure>>;
    /// Makes its registrations through `context`.
    fn apply<'a>(
        &'a self,
        context: Context,
        config: &'a str,
        state: Option<&'a [u8]>,
    ) -> BoxFuture<'a, Result<(), Fault>>;
    /// Whether its code holds something, or may, that two of its fibers cannot have at once. This may block.
    fn stops_first(&self) -> bool {
        false
    }
    /// The folder of its file.
    fn folder(&self) -> Option<std::path::PathBuf> {
        None
    }
}

/// What a plugin declares.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// The plugin's name.
    pub name: String,
    /// The plugin's version.
    pub version: String,
    /// Tells this build from others, for people.
    pub build: String,
    /// The services that must be active for it to run.
    pub inject: Vec<Service>,
    /// The services that it or its children may provide.
    pub provides: Vec<Service>,
    /// The waterfalls that it or its children may intercept.
    pub intercepts: Vec<String>,
    /// A host does not boot without it.
    pub required: bool,
    /// It must stop before its successor starts.
    pub exclusive: bool,
    /// It hands state to its successor.
    pub state: bool,
    /// The JSON Schema of its config, in a form that only its loader reads.
    pub config_schema: Option<Arc<str>>,
}

/// A service as one plugin knows it.
#[derive(Clone, Debug)]
pub struct Service {
    /// Its name.
    pub name: String,
    /// Its methods, if the plugin describes them.
    pub contract: Option<Arc<Contract>>,
}

/// The realm of each isolated service. Only plugins in one realm share that service.
pub type Realms = BTreeMap<String, String>;

/// The realm that everyone who uses `label` shares.
pub fn shared_realm(label: &str) -> String {
    format!("shared:{label}")
}

/// A row's config, as JSON.
#[derive(Clone)]
pub enum Config {
    /// Known in advance.
    Json(Arc<str>),
    /// Computed at each activation from the injected services, so the row restarts with any of them.
    Computed(Arc<ComputeConfig>),
}

type ComputeConfig = dyn Fn(&Context) -> Result<String, Failure> + Send + Sync;

/// One wanted instance of a plugin.
#[derive(Clone)]
pub struct Row {
    /// Its identity across swaps, and its place in the order of listeners and entries.
    pub id: Arc<str>,
    /// What to run.
    pub plugin: Arc<dyn Plugin>,
    /// What to run it with.
    pub config: Config,
    /// Its isolated services.
    pub realms: Arc<Realms>,
    /// Services to wait for besides the plugin's own.
    pub inject: Vec<String>,
    /// Its waterfalls go on without it, and its failure does not undo an atomic batch.
    pub optional: bool,
}

impl Row {
    /// A row with no config.
    pub fn new(id: &str, plugin: Arc<dyn Plugin>) -> Self {
        let config = Config::Json("null".into());
        Self { id: id.into(), plugin, config, realms: Arc::default(), inject: Vec::new(), optional: false }
    }
}

/// Where on its way to being live a plugin was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Deciding whether it may be loaded at all.
    Trust,
    /// Reading and verifying it.
    Read,
    /// Mapping it, and asking it to describe itself.
    Load,
    /// Checking its config.
    Config,
    /// Comparing its services with their users' and providers'.
    Contract,
    /// Finding its place among providers and consumers.
    Order,
    /// Handing its state over.
    State,
    /// Running `apply`.
    Apply,
    /// Running, after it went live.
    Run,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Why a plugin is not live.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Where it was stopped.
    pub stage: Stage,
    /// The cause.
    pub message: String,
    /// For a config, the keys and indices that lead to the fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
    /// It ran out of time, so trying it again would stall other changes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hung: bool,
    /// There was no room for it beside the builds that were mapped, so it is tried again when one has gone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacked_room: bool,
}

impl Failure {
    /// A failure at `stage`.
    pub fn new(stage: Stage, message: impl Into<String>) -> Self {
        Self { stage, message: message.into(), path: Vec::new(), hung: false, lacked_room: false }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.stage, self.message)
    }
}

impl std::error::Error for Failure {}

/// A row or a child, as all its successive fibers share it.
pub(crate) struct Spec {
    pub row: Row,
    /// The fiber that mounted this child.
    pub parent: Option<u64>,
    /// The tag that this child inherits.
    pub tag: Arc<str>,
    /// Why it can never start.
    pub defect: Option<Failure>,
    pub needs: Vec<Key>,
    pub declares: Vec<Key>,
    pub unmounted: AtomicBool,
    /// Its fibers that are not yet forgotten.
    pub fibers: Mutex<Vec<u64>>,
    /// How its latest fiber settled, for whoever waits on `settled`.
    pub outcome: Mutex<Option<Result<FiberState, Failure>>>,
    pub settled: Arc<Event>,
}

impl Spec {
    pub fn new(row: Row, parent: Option<u64>, tag: Arc<str>, defect: Option<Failure>) -> Arc<Self> {
        let manifest = row.plugin.manifest();
        let injected = manifest.inject.iter().map(|service| &service.name).chain(&row.inject);
        let mut needs: Vec<Key> = injected.map(|name| Key::service(name, &row.realms)).collect();
        needs.sort();
        needs.dedup();
        let provided = manifest.provides.iter().map(|service| Key::service(&service.name, &row.realms));
        let declares = provided.chain(manifest.intercepts.iter().map(|name| Key::event(name))).collect();
        let (unmounted, fibers, outcome, settled) = Default::default();
        Arc::new(Self { row, parent, tag, defect, needs, declares, unmounted, fibers, outcome, settled })
    }

    pub fn manifest(&self) -> &Arc<Manifest> {
        self.row.plugin.manifest()
    }

    pub fn is_unmounted(&self) -> bool {
        self.unmounted.load(Ordering::Relaxed)
    }
}

impl Service {
    pub(crate) fn contract_in<'a>(services: &'a [Self], name: &str) -> Option<&'a Arc<Contract>> {
        services.iter().find(|service| service.name == name)?.contract.as_ref()
    }
}
