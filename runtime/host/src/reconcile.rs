//! Brings the kernel in line with the files, and remembers what it refused so as to try that again.
//!
//! Libraries are independent: each goes live or not by itself, though those that need each other are tried together.
//! An edit of the configuration is one transaction.

mod edits;
mod mounts;
mod problems;
mod retries;
mod rows;
mod swaps;

use crate::builder::Options;
use crate::catalog::{self, Build};
use crate::mapper::Mapper;
use crate::wanted::{Composition, Wanted, Wants};
use crate::{BootError, Event, Problem, Summary};
use edits::{Edit, Rejection};
use retries::Refusal;
use rows::RowMaker;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use swaps::Running;
use tenon_compose::Environment;
use tenon_kernel::{FiberState, Kernel, Report, Verdict};
use tenon_loader::{Change, Targets};

pub(crate) use rows::Wrap;

pub(crate) struct Reconciler {
    wants: Wants,
    kernel: Arc<Kernel>,
    maker: RowMaker,
    composition: Composition,
    edit: Option<Edit>,
    /// By plugin, the builds that were refused together with their bundled patches.
    upgrades: BTreeMap<String, (Arc<Build>, Box<Rejection>)>,
    running: BTreeMap<String, Running>,
    refused: BTreeMap<String, Refusal>,
    /// Why the libraries that are there now do not compose with the layers in effect.
    misfit: Option<Problem>,
    unlistable: Vec<Problem>,
    /// The texts of the problems that have been announced and still hold.
    announced: BTreeSet<String>,
    report: Report,
    /// When the changes that are waiting for [`sync`](Self::sync) were first noticed.
    noticed: Option<Instant>,
    /// When the change that is waiting for calls to end was first noticed.
    deferred_since: Option<Instant>,
    /// Every file has been read again, at someone's request.
    is_rescan: bool,
}

/// What a status shows of the files.
#[derive(Clone, Default)]
pub(crate) struct Overview {
    pub running: BTreeMap<String, Wanted>,
    pub disabled: Vec<String>,
    pub disabled_rows: Vec<crate::DisabledRow>,
    pub refused_edit: Vec<Problem>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

impl Reconciler {
    pub fn new(options: Options, kernel: Arc<Kernel>, mapper: Arc<Mapper>, wrap: Option<Wrap>) -> Self {
        let environment = Environment::of_process(options.home.clone());
        let wants = Wants::new(options, environment);
        let maker = RowMaker::new(&wants, mapper, wrap);
        let (composition, edit, upgrades, running, refused, misfit, unlistable, announced, report, noticed) =
            Default::default();
        Self {
            wants,
            kernel,
            maker,
            composition,
            edit,
            upgrades,
            running,
            refused,
            misfit,
            unlistable,
            announced,
            report,
            noticed,
            deferred_since: None,
            is_rescan: false,
        }
    }

    fn manages(&self, id: &str) -> bool {
        self.running.contains_key(id)
    }

    /// The kernel has been emptied. Nothing is loaded again before a rescan.
    pub fn forget(&mut self) {
        (self.wants.catalog, self.wants.held, self.upgrades, self.unlistable) = Default::default();
        (self.composition, self.edit, self.running, self.refused, self.misfit) = Default::default();
    }

    /// No file was read before this for the changes that are waiting.
    pub fn noticed(&self) -> Instant {
        self.noticed.unwrap_or_else(Instant::now)
    }

    pub fn targets(&mut self) -> Targets {
        let rejected = self.rejections().flat_map(|rejection| &rejection.composition);
        let compositions = Vec::from_iter(rejected.chain([&self.composition]).map(|each| each.files.clone()));
        self.wants.targets(&compositions)
    }

    /// The files that have to change together.
    pub fn groups(&self) -> Vec<Vec<PathBuf>> {
        self.wants.catalog.groups().collect()
    }

    /// Reads everything for the first time. `watch` starts to follow its targets, and returns the files among them.
    pub fn boot(
        &mut self,
        watch: impl FnOnce(Targets) -> Result<Vec<PathBuf>, BootError>,
    ) -> Result<Vec<Event>, BootError> {
        self.noticed = Some(Instant::now());
        // The first reading only finds the files to watch, so that no edit can fall between reading and watching.
        drop(self.wants.read_layers());
        let found = watch(self.targets())?;
        self.read_all(&found);
        let composed = self.wants.read_layers().and_then(|layers| self.wants.compose_after(&self.composition, layers));
        self.composition = composed.map_err(|error| Problem::of_configuration(error.into()))?;
        self.load_libraries(&BTreeSet::new());
        let fatal = self.fatal_problems();
        if !fatal.is_empty() {
            return Err(BootError { problems: fatal });
        }
        Ok(self.conclude())
    }

    pub fn note(&mut self, changes: &[Change]) {
        self.noticed.get_or_insert_with(Instant::now);
        let edited = self.wants.note(changes);
        // A folder that has been locked looks as if its files had been removed.
        if !self.unlistable.is_empty() || changes.iter().any(|it| matches!(it, Change::Removed(_))) {
            self.unlistable = catalog::unlistable(&self.wants.options.folders);
        }
        for change in changes {
            // A file that is written again is answered again, also if it is wrong in the same way.
            let file = change.path().display().to_string();
            self.announced.retain(|text| !text.contains(&file));
        }
        if edited {
            self.announced.retain(|text| !text.ends_with(edits::NOT_IN_EFFECT));
            self.read_edit();
            self.edit.take_if(|_| self.wants.layer_files.were_being_saved());
        }
    }

    /// Reads every file again.
    pub fn note_all(&mut self) {
        self.noticed.get_or_insert_with(Instant::now);
        self.is_rescan = true;
        let found = tenon_loader::scan(&self.targets());
        self.read_all(&found);
        self.read_edit();
    }

    fn read_all(&mut self, found: &[PathBuf]) {
        self.wants.read_all(found);
        self.unlistable = catalog::unlistable(&self.wants.options.folders);
    }

    /// Makes the changes that have been noted, and tries again what was refused and may now succeed.
    pub fn sync(&mut self) -> Vec<Event> {
        self.hold_back_new_patches();
        let refreshed = self.wants.refresh(&mut self.composition);
        self.misfit = refreshed.err().map(|error| Problem::of_configuration(error.into()));
        self.load_libraries(&BTreeSet::new());
        let is_edited = self.apply_edit();
        let is_upgraded = self.upgrade();
        let has_news = is_edited || is_upgraded || self.refused.values().any(|refusal| refusal.is_fresh);
        let is_asked_for = std::mem::take(&mut self.is_rescan) && !has_news && self.report.rows.is_empty();
        let retries = self.due_retries(is_asked_for);
        if is_edited || is_upgraded || !retries.is_empty() {
            self.load_libraries(&retries);
        }
        self.conclude()
    }

    /// Takes in what happened in the kernel without a file changing.
    pub fn absorb(&mut self, report: Report, began: Instant) -> Vec<Event> {
        self.note_failed(&report.failed);
        self.note_recovered(&report);
        self.report.absorb(report);
        let waiting = self.noticed.replace(began);
        let events = self.conclude();
        self.noticed = waiting;
        events
    }

    /// The news since the last conclusion.
    fn conclude(&mut self) -> Vec<Event> {
        self.wants.catalog.release_bytes();
        let report = std::mem::take(&mut self.report);
        self.refused.values_mut().for_each(|refusal| refusal.is_fresh = false);
        let mut began = self.noticed.take().unwrap_or_else(Instant::now);
        if self.refused.values().any(|refusal| matches!(refusal.verdict, Verdict::Deferred(_))) {
            self.deferred_since.get_or_insert(began);
        } else {
            began = self.deferred_since.take().unwrap_or(began);
        }
        let mut summary = summarise(&report, began);
        let build = |id: &String| Some((id.clone(), self.running.get(id)?.wanted.code.build()));
        summary.builds = summary.loaded.iter().chain(&summary.swapped).filter_map(build).collect();
        let others = report.failed.iter().filter(|(id, _)| !self.manages(id));
        let others =
            Vec::from_iter(others.map(|(id, failure)| Problem::about(format!("{id} failed"), Some(id), None, failure)));

        let problems = self.problems();
        let known =
            std::mem::replace(&mut self.announced, problems.iter().map(|problem| problem.text.clone()).collect());
        let news = problems.into_iter().filter(|problem| !known.contains(&problem.text)).chain(others);
        (!summary.is_empty()).then_some(Event::Changed(summary)).into_iter().chain(news.map(Event::Failed)).collect()
    }

    pub fn overview(&self) -> Overview {
        let Composition { disabled, warnings, .. } = &self.composition;
        Overview {
            running: self.running.iter().map(|(id, running)| (id.clone(), running.wanted.clone())).collect(),
            disabled: disabled.clone(),
            disabled_rows: self.composition.disabled_rows.clone(),
            refused_edit: self.refused_edit(),
            problems: self.problems(),
            warnings: warnings.clone(),
        }
    }
}

fn summarise(report: &Report, began: Instant) -> Summary {
    let mut summary = Summary { elapsed: began.elapsed(), paused: report.paused, ..Summary::default() };
    for row in &report.rows {
        match row.verdict {
            Verdict::Added(FiberState::Active) => &mut summary.loaded,
            Verdict::Swapped(FiberState::Active) => &mut summary.swapped,
            Verdict::Added(_) | Verdict::Swapped(_) => &mut summary.waiting,
            Verdict::Removed => &mut summary.removed,
            _ => continue,
        }
        .push(row.id.to_string());
    }
    let names = |ids: &[Arc<str>]| Vec::from_iter(ids.iter().map(ToString::to_string).collect::<BTreeSet<_>>());
    (summary.restarted, summary.started) = (names(&report.restarted), names(&report.started));
    summary.waiting.extend(names(&report.stopped));
    summary
}
