//! The manual's table, in Markdown.

use crate::case::Case;
use crate::host::Outcome;
use std::time::Duration;

pub const HEAD: &str = "\
| Plugin | Overlapped | Unmapped | Calls | Swap, ms | Pause, ms | Memory, KiB | Threads | Descriptors |
|---|---|---|--:|--:|--:|--:|--:|--:|";

pub fn row(case: &Case, outcome: &Outcome) -> String {
    let Outcome::Swapped(report) = outcome else {
        return format!("| `{}` | refused | | | | | | | |", case.name);
    };
    let cells = [
        yes_unless(&report.stops_first),
        yes_unless(&report.stays_mapped),
        report.calls.to_string(),
        milliseconds(report.elapsed),
        milliseconds(report.paused),
        growth(report.cost.kibibytes, 1.0),
        growth(report.cost.threads, 0.1),
        growth(report.cost.descriptors, 0.1),
    ];
    format!("| `{}` | {} |", case.name, cells.join(" | "))
}

/// What the runtime gives as its reasons, a line each.
pub fn reasons(case: &Case, outcome: &Outcome) -> Vec<String> {
    let reasons = match outcome {
        Outcome::Refused(error) => vec![("is refused", error.lines().next())],
        Outcome::Swapped(report) => {
            vec![("stops first", report.stops_first.as_deref()), ("stays mapped", report.stays_mapped.as_deref())]
        }
    };
    reasons.into_iter().filter_map(|(verdict, reason)| Some(format!("{} {verdict}: {}", case.name, reason?))).collect()
}

fn yes_unless(reason: &Option<String>) -> String {
    if reason.is_none() { "yes" } else { "no" }.to_owned()
}

fn milliseconds(time: Duration) -> String {
    format!("{:.1}", time.as_secs_f64() * 1e3)
}

/// Rounds to a multiple of `step`.
fn growth(amount: f64, step: f64) -> String {
    let steps = (amount / step).round() as i64;
    (steps as f64 / step.recip()).to_string()
}
