//! QuickJS, with limits and with nothing to do IO through.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rquickjs::{CatchResultExt, CaughtError, Context, Function, Runtime};
use serde_json::Value as Json;

use crate::limits;

pub(super) enum Step {
    Done(Option<Json>),
    Wants { service: String, field: String },
}

pub(super) struct Engine {
    context: Context,
    /// Service → field → value.
    fields: Json,
    deadline: Rc<Cell<Instant>>,
    time_left: Duration,
}

impl Engine {
    pub fn start(facts: &Json) -> Result<Self, String> {
        let runtime = Runtime::new().map_err(|error| error.to_string())?;
        runtime.set_memory_limit(limits::EXPRESSION_HEAP_BYTES);
        runtime.set_max_stack_size(limits::EXPRESSION_STACK_BYTES);
        let context = Context::full(&runtime).map_err(|error| error.to_string())?;
        context.with(|js| {
            let install = js.eval::<Function, _>(include_str!("globals.js"));
            install.and_then(|install| install.call::<_, ()>((facts.to_string(),))).catch(&js).map_err(describe)
        })?;
        let deadline = Rc::new(Cell::new(Instant::now()));
        let watched = deadline.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() >= watched.get())));
        Ok(Self { context, fields: Json::Object(Default::default()), deadline, time_left: limits::EXPRESSION_TIME })
    }

    pub fn learn(&mut self, service: &str, field: &str, value: Json) {
        self.fields[service][field] = value;
    }

    pub fn run(&mut self, code: &str, as_condition: bool) -> Result<Step, String> {
        self.deadline.set(Instant::now() + self.time_left);
        let reply = self.context.with(|js| {
            let evaluate = js.globals().get::<_, Function>("$evaluate");
            let arguments = (code, self.fields.to_string(), as_condition);
            evaluate.and_then(|evaluate| evaluate.call::<_, String>(arguments)).catch(&js).map_err(describe)
        });
        self.time_left = self.deadline.get().saturating_duration_since(Instant::now());
        if self.time_left.is_zero() {
            return Err(format!("it ran past the time limit of {:?}", limits::EXPRESSION_TIME));
        }
        let mut reply: Json =
            serde_json::from_str(&reply?).map_err(|error| format!("its result is unusable: {error}"))?;
        Ok(match (reply["service"].as_str(), reply["field"].as_str()) {
            (Some(service), Some(field)) => Step::Wants { service: service.to_owned(), field: field.to_owned() },
            _ => Step::Done(reply.get_mut("value").map(Json::take)),
        })
    }
}

fn describe(error: CaughtError<'_>) -> String {
    let out_of_memory = || format!("it ran past the memory limit of {} MiB", limits::EXPRESSION_HEAP_BYTES >> 20);
    match error {
        CaughtError::Exception(exception) => match exception.message() {
            Some(message) if message != "out of memory" => message,
            _ => out_of_memory(),
        },
        // QuickJS throws null when it has no memory left for an error.
        CaughtError::Value(value) if value.is_null() => out_of_memory(),
        CaughtError::Value(value) => match value.as_string().and_then(|text| text.to_string().ok()) {
            Some(text) => text,
            None => format!("it threw a value of type {}", value.type_name()),
        },
        CaughtError::Error(error) => error.to_string(),
    }
}
