//! Warnings of hooks that nothing here would set off.

use crate::dialect;
use crate::file::Hook;
use std::collections::BTreeSet;
use std::path::Path;
use tenon_harness::prelude::*;

/// For the events that are not about a tool.
pub fn warn_of_events(hooks: &[Hook], file: &Path) {
    let mut problems = BTreeSet::new();
    for Hook { moment, matcher, condition, .. } in hooks.iter().filter(|hook| !hook.moment.is_about_a_tool()) {
        let (event, subjects) = (moment.name(), moment.subjects());
        if condition.is_some() {
            problems.insert(format!("a `{event}` hook never runs, since only an event about a tool can have an `if`"));
        }
        if !subjects.is_empty() && !subjects.iter().any(|subject| matcher.accepts(&[subject])) {
            problems.insert(format!("a `{event}` hook never runs: its matcher is none of {}", subjects.join(", ")));
        }
    }
    report(problems, file);
}

/// `tools` are the names of those that there are now.
pub fn warn_of_tools(hooks: &[Hook], tools: &[String], file: &Path) {
    let tools = Vec::from_iter(tools.iter().map(|tool| dialect::names(tool)));
    let names = || tools.iter().flatten().copied();
    let mut problems = BTreeSet::new();
    for Hook { moment, matcher, condition, .. } in hooks.iter().filter(|hook| hook.moment.is_about_a_tool()) {
        let mut unmatched = matcher.unmatched(&tools);
        let idle_rule = condition.as_ref().filter(|rule| !names().any(|name| rule.is_for(name)));
        unmatched.extend(idle_rule.map(|rule| rule.tool.as_str()));
        for wanted in unmatched {
            let hint = tenon_suggest::did_you_mean(wanted, names());
            problems.insert(format!("a `{}` hook is for `{wanted}`, which matches no tool here{hint}", moment.name()));
        }
    }
    report(problems, file);
}

fn report(problems: BTreeSet<String>, file: &Path) {
    for problem in problems {
        warn!("in {}: {problem}", file.display());
    }
}
