//! Puts into words what is not running as the files have it.

use super::{Reconciler, Refusal};
use crate::wanted::Code;
use crate::{Failure, FiberState, Problem, Stage};
use std::collections::BTreeSet;
use tenon_compose::Diagnostic;
use tenon_kernel::Verdict;

impl Reconciler {
    pub(super) fn problems(&self) -> Vec<Problem> {
        let strays = self.wants.catalog.strays().filter_map(|build| {
            let name = build.path.file_name()?.to_string_lossy();
            Some(Problem::about(
                format!("{name} was not loaded"),
                None,
                Some(build.path.clone()),
                build.defect.as_ref()?,
            ))
        });
        let edit = self.rejections().flat_map(|rejection| &rejection.problems);
        let configuration = self.composition.misfits.iter().chain(&self.misfit).chain(edit).cloned();
        self.unlistable.iter().cloned().chain(strays).chain(self.row_problems()).chain(configuration).collect()
    }

    pub(super) fn row_problems(&self) -> Vec<Problem> {
        self.refused.iter().filter_map(|(id, refusal)| self.describe(id, refusal)).collect()
    }

    fn describe(&self, id: &str, Refusal { wanted, verdict, .. }: &Refusal) -> Option<Problem> {
        let serving = self.running.get(id).filter(|running| !running.failed).map(|running| running.wanted.code.build());
        let (outcome, failure) = match verdict {
            Verdict::Deferred(cause) => (
                "was not reloaded yet",
                &Failure::new(Stage::State, format!("{cause}; it will be when they have ended")),
            ),
            Verdict::Failed(failure) | Verdict::Refused(failure) if serving.is_some() => ("was not reloaded", failure),
            Verdict::Failed(failure) | Verdict::Refused(failure) => ("was not loaded", failure),
            _ => return None,
        };
        let location = wanted
            .row
            .config
            .locate(&failure.path)
            .filter(|_| failure.stage == Stage::Config && !failure.path.is_empty());
        let diagnostic = match (location, &wanted.code) {
            (Some(location), _) => {
                let is_about_key = failure.message.starts_with("unknown key") || !location.exact;
                let place = if is_about_key { &location.key } else { &location.value };
                Diagnostic::error(format!("{id} {outcome}: its config does not fit")).at(place, &failure.message)
            }
            (None, Code::Missing(_)) => {
                Diagnostic::error(format!("{id} {outcome}")).at(wanted.row.origin.as_ref(), &failure.message)
            }
            (None, _) => {
                let diagnostic = Diagnostic::error(format!("{id} {outcome}: {}", failure.message));
                wanted
                    .row
                    .origin
                    .iter()
                    .filter(|_| failure.stage == Stage::Config)
                    .fold(diagnostic, |diagnostic, row| diagnostic.at(row, "in this row"))
            }
        };
        Some(Problem::new(Some(id), wanted.code.file().map(Into::into), failure, serving, diagnostic))
    }

    /// What stops a boot: a row that the configuration names, or a required plugin, that is not active and not optional.
    pub(super) fn fatal_problems(&self) -> Vec<Problem> {
        let strict = self.wants.options.strict;
        let mut fatal = Vec::new();
        for fiber in
            self.kernel.status().iter().filter(|fiber| matches!(fiber.state, FiberState::Pending | FiberState::Failed))
        {
            let Some(wanted) =
                self.running.get(&fiber.id).map(|running| &running.wanted).filter(|wanted| !wanted.row.optional)
            else {
                continue;
            };
            let required = matches!(&wanted.code, Code::File(build) if build.manifest.as_ref().is_some_and(|manifest| manifest.required));
            let failed = self.refused.get(&fiber.id).and_then(|refusal| self.describe(&fiber.id, refusal));
            if wanted.row.implicit && !required && !(strict && failed.is_some()) {
                continue;
            }
            fatal.push(failed.unwrap_or_else(|| {
                let waits: Vec<String> = fiber.waits_for.iter().map(ToString::to_string).collect();
                let failure = Failure::new(Stage::Order, format!("it waits for {}", waits.join(" and ")));
                let diagnostic = Diagnostic::error(format!("{} did not start: {}", fiber.id, failure.message));
                let diagnostic = diagnostic
                    .at(wanted.row.origin.as_ref(), "provide what it waits for, or mark its row `optional: true`");
                Problem::new(Some(&fiber.id), wanted.code.file().map(Into::into), &failure, None, diagnostic)
            }));
        }
        if strict || !fatal.is_empty() {
            // A file that did not load is often why a row waits, so it is shown with it.
            let is_optional = |problem: &Problem| {
                problem.plugin.as_ref().and_then(|id| self.running.get(id)).is_some_and(|row| row.wanted.row.optional)
            };
            let known = BTreeSet::from_iter(fatal.iter().map(|problem| &problem.text));
            let others: Vec<Problem> = self
                .problems()
                .into_iter()
                .filter(|problem| !known.contains(&problem.text) && !is_optional(problem))
                .collect();
            fatal.splice(0..0, others);
        }
        fatal
    }
}
