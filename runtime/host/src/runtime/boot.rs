//! Starts a runtime's parts, and then its plugins.

use super::Runtime;
use super::engine::Engine;
use super::errands::Errands;
use crate::reconcile::Wrap;
use crate::{BootError, Builder, Failure, Problem, Stage, mapper};
use std::fmt::Display;
use std::sync::Arc;
use std::thread;
use std::time::Instant;
use tenon_kernel::Kernel;

impl Runtime {
    pub(crate) fn boot(Builder { options, setup }: Builder, wrap: Option<Wrap>) -> Result<Self, BootError> {
        let (errands, clerk) = Errands::new();
        let notices = errands.clone();
        let observer = move |notice| {
            let at = Instant::now();
            notices.send(move |engine: &Engine| engine.hear(notice, at));
        };
        let kernel = Kernel::start(options.deadlines, observer).map_err(no_start)?;
        let context = mapper::host_context(kernel.root())
            .ok_or_else(|| no_start("a plugin's library cannot host a runtime of its own"))?;
        let is_watched = !options.unwatched;
        let engine = Arc::new(Engine::new(options, kernel, errands, wrap));

        let employer = engine.clone();
        let clerk = thread::Builder::new().name("tenon-clerk".into()).spawn(move || clerk.serve(&employer));
        // From here on, a failure drops the runtime, which disposes what has started.
        let runtime = Self { engine, context, clerk: Some(clerk.map_err(no_start)?) };
        setup.into_iter().try_for_each(|setup| setup(&runtime.context)).map_err(no_start)?;
        runtime.engine.boot(is_watched)?;
        Ok(runtime)
    }
}

pub(super) fn no_start(cause: impl Display) -> BootError {
    Problem::about("the runtime did not start", None, None, &Failure::new(Stage::Load, format!("{cause:#}"))).into()
}
