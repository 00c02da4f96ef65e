//! Puppets, and a runtime to put them in.

mod puppet;
mod rig;

pub use fixture_puppet_api::Mode::*;
pub use fixture_puppet_api::Step::*;
pub use fixture_puppet_api::{Keeps, Kit, Mode, Name, Role, Step, Steps};
pub use puppet::{Puppet, puppet};
pub use rig::{Rig, Scratch, answer};
pub use tenon_runtime::FiberState::{Active, Loading, Pending};
pub use tenon_runtime::{Deadlines, Event, Mount, Problem, Runtime, Stage, Summary, block_on};
pub use tenon_sdk::{CallError, ErrorKind};
pub use tenon_tests::{PATIENCE, wait_for, wait_until};

pub use Name::*;

/// `[…]` as [`Steps`].
#[macro_export]
macro_rules! steps {
    ($($step:expr),* $(,)?) => { $crate::support::Steps(vec![$($step),*]) };
}
pub use steps;

/// Makes a constructor for each step that takes a text.
macro_rules! with_text {
    ($($function:ident $step:ident),*) => {$(
        pub fn $function(text: &str) -> Step {
            $step(text.into())
        }
    )*};
}

with_text!(note Note, say Say, wait Wait, block Block, named As, dispose Dispose, dispose_and_wait DisposeAndWait);

/// A disposer that notes `text`.
pub fn undo(text: &str) -> Step {
    Defer(steps![note(text)])
}

pub fn listen(mode: Mode, steps: Steps) -> Step {
    Listen { mode, priority: 0, once: false, steps }
}

pub fn add(key: &str) -> Step {
    Add { key: key.into(), priority: 0 }
}

pub fn child(suffix: &str, steps: Steps) -> Step {
    Child(suffix.into(), Role::Plain, steps)
}

/// Says the label of the service's provider.
pub fn who(name: Name) -> Step {
    Call(name, steps![Who])
}

#[track_caller]
pub fn mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} is not all in: {text}");
}

/// The one change among `events`, which hold no failure.
#[track_caller]
pub fn changed(events: Vec<Event>) -> Summary {
    match &events[..] {
        [Event::Changed(summary)] => summary.clone(),
        _ => panic!("expected one change: {events:#?}"),
    }
}

/// The one failure among `events`, which hold no change.
#[track_caller]
pub fn refused(events: Vec<Event>) -> Problem {
    match &events[..] {
        [Event::Failed(problem)] => problem.clone(),
        _ => panic!("expected one failure: {events:#?}"),
    }
}

#[track_caller]
pub fn kind_of<T: std::fmt::Debug>(outcome: tenon_sdk::Result<T>) -> ErrorKind {
    CallError::kind_of(&outcome.unwrap_err()).expect("it is a failed call")
}

/// The lines of the process's log that mention `text`. Debug records are filtered out.
pub fn logged(text: &str) -> Vec<String> {
    String::from_utf8_lossy(&rig::LOG.lock().unwrap())
        .lines()
        .filter(|line| line.contains(text))
        .map(Into::into)
        .collect()
}
