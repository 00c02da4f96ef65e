//! `!!js`: what expressions see, and how they come by services' fields.

#[cfg(feature = "js")]
mod engine;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::{ErrorKind, Position, limits};

/// Answers `ctx.SERVICE.FIELD`, or says why not, for example because the row does not inject that service.
pub type ServiceFields<'a> = dyn Fn(&str, &str) -> std::result::Result<Json, String> + 'a;

/// (Code, whether only its truthiness is wanted) → its value.
type Results = HashMap<(String, bool), Option<Json>>;

/// All that expressions see of the outside. It is fixed, so it remembers the results that came from no service;
/// keep one for the life of the host, and recomposing or restarting a row starts no engine for those.
#[derive(Default)]
pub struct Environment {
    #[cfg_attr(not(feature = "js"), expect(dead_code, reason = "only the engine reads it"))]
    facts: Json,
    results: Mutex<Results>,
}

impl Environment {
    /// `home` is Tenon's home folder. Without one, the functions for it throw.
    pub fn new(variables: BTreeMap<String, String>, working_directory: PathBuf, home: Option<PathBuf>) -> Self {
        let platform = match std::env::consts::OS {
            "windows" => "win32",
            "macos" => "darwin",
            other => other,
        };
        let facts = serde_json::json!({
            "env": variables,
            "platform": platform,
            "cwd": working_directory.to_string_lossy(),
            "home": home.as_ref().map(|home| home.to_string_lossy()),
        });
        Self { facts, results: Mutex::default() }
    }

    /// This process's variables and working directory, as they are now.
    pub fn of_process(home: Option<PathBuf>) -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        Self::new(variables, std::env::current_dir().unwrap_or_default(), home)
    }

    pub(crate) fn condition(&self, code: &str, position: &Position) -> Result<bool> {
        let refuse = |_: &str, _: &str| Err("`disabled` is decided before any service starts".to_owned());
        Ok(Evaluator::new(self, Some(&refuse)).recall_or_run(code, position, true)? == Some(Json::Bool(true)))
    }

    fn results(&self) -> MutexGuard<'_, Results> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Evaluates the expressions of one config, on an engine that starts with the first of them.
pub(crate) struct Evaluator<'a> {
    environment: &'a Environment,
    #[cfg_attr(not(feature = "js"), expect(dead_code, reason = "only the engine reads it"))]
    services: Option<&'a ServiceFields<'a>>,
    has_read_a_service: bool,
    /// The memory that its results have taken. Aliases can repeat one that was computed only once.
    result_bytes: usize,
    #[cfg(feature = "js")]
    engine: Option<engine::Engine>,
}

impl<'a> Evaluator<'a> {
    pub fn new(environment: &'a Environment, services: Option<&'a ServiceFields<'a>>) -> Self {
        Self {
            environment,
            services,
            has_read_a_service: false,
            result_bytes: 0,
            #[cfg(feature = "js")]
            engine: None,
        }
    }

    /// `None` is `undefined`.
    pub fn value(&mut self, code: &str, position: &Position) -> Result<Option<Json>> {
        self.recall_or_run(code, position, false)
    }

    fn recall_or_run(&mut self, code: &str, position: &Position, as_condition: bool) -> Result<Option<Json>> {
        let key = (code.to_owned(), as_condition);
        if let Some(known) = self.environment.results().get(&key) {
            self.spend(known.as_ref(), position)?;
            return Ok(known.clone());
        }
        let value = self.run(code, position, as_condition)?;
        self.spend(value.as_ref(), position)?;
        if !self.has_read_a_service {
            self.environment.results().insert(key, value.clone());
        }
        Ok(value)
    }

    fn spend(&mut self, result: Option<&Json>, position: &Position) -> Result<()> {
        self.result_bytes += result.map_or(0, bytes_in_memory);
        if self.result_bytes > limits::EXPRESSION_HEAP_BYTES {
            let limit = limits::EXPRESSION_HEAP_BYTES >> 20;
            return Err(failure(position, &format!("the results pass the memory limit of {limit} MiB")));
        }
        Ok(())
    }

    #[cfg(not(feature = "js"))]
    fn run(&mut self, _: &str, position: &Position, _: bool) -> Result<Option<Json>> {
        Err(failure(position, "this build has no JavaScript engine")
            .note("write a plain value, or build with the cargo feature `js`"))
    }

    /// An expression has no effects, so one that stops at an unknown field is simply run again once that is fetched.
    /// That keeps the host's callback off the engine's stack and clock.
    #[cfg(feature = "js")]
    fn run(&mut self, code: &str, position: &Position, as_condition: bool) -> Result<Option<Json>> {
        let fail = |reason: String| failure(position, &reason);
        let engine = match &mut self.engine {
            Some(engine) => engine,
            idle => idle.insert(engine::Engine::start(&self.environment.facts).map_err(fail)?),
        };
        loop {
            let (service, field) = match engine.run(code, as_condition).map_err(fail)? {
                engine::Step::Done(value) => return Ok(value),
                engine::Step::Wants { service, field } => (service, field),
            };
            let Some(services) = self.services else {
                let error = fail(format!("it needs the service `{service}`"));
                return Err(error.of_kind(ErrorKind::NeedsService(service)));
            };
            let value = services(&service, &field)
                .map_err(|reason| fail(format!("cannot read `ctx.{service}.{field}`: {reason}")))?;
            engine.learn(&service, &field, value);
            self.has_read_a_service = true;
        }
    }
}

/// An estimate.
fn bytes_in_memory(json: &Json) -> usize {
    /// A B-tree allocates room for eleven entries at once.
    const OBJECT_BYTES: usize = 640;
    let contents = match json {
        Json::String(text) => text.len(),
        Json::Array(items) => items.iter().map(bytes_in_memory).sum(),
        Json::Object(fields) => {
            OBJECT_BYTES + fields.iter().map(|(key, value)| key.len() + bytes_in_memory(value)).sum::<usize>()
        }
        _ => 0,
    };
    size_of::<Json>() + contents
}

fn failure(position: &Position, reason: &str) -> Error {
    Error::at(position, "cannot evaluate a `!!js` expression", reason).of_kind(ErrorKind::Expression)
}
