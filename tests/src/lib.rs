//! What the end-to-end tests and benchmarks share.

mod fuzz;
mod library;
pub mod table;
pub mod vendor;

pub use fuzz::{mutated, seeds};
pub use library::{Cargo, Library, checkout};

use std::time::{Duration, Instant};

/// Long enough for a busy machine. No test measures time with it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `probe` has an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(answer) = probe() {
            return answer;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Waits until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Says that a test cannot run here, and why. Where `TENON_NO_SKIPS` is set, as in CI, that is a failure.
#[track_caller]
pub fn skip(reason: &str) {
    use std::io::Write;
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(std::env::var_os("TENON_NO_SKIPS").is_none(), "{test} cannot run: {reason}");
    // Straight to the stream, since the harness hides what a passing test prints.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {reason}");
}
