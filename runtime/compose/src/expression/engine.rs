//! QuickJS, with limits and with nothing to do IO through.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use rquickjs::{CatchResultExt, CaughtError, Context, Function, Runtime};
use serde_json::Value as Json;

use crate::limits;

pub(super) enum Step {
    Done(Option<Json>),
    Wants { service: String, field: String },
}

/// QuickJS cannot be interrupted inside some of its built-ins, such as `reverse` on a huge sparse array. So it has a
/// thread of its own, which the caller stops waiting for at the deadline, and which ends when that built-in does.
pub(super) struct Engine {
    requests: Sender<Request>,
    replies: Receiver<Result<String, String>>,
    /// Service → field → value.
    fields: Json,
    time_left: Duration,
}

struct Request {
    code: String,
    fields: String,
    as_condition: bool,
    deadline: Instant,
}

impl Engine {
    pub fn start(facts: &Json) -> Result<Self, String> {
        let ((requests, inbox), (outbox, replies)) = (channel(), channel());
        let facts = facts.to_string();
        thread::Builder::new()
            .name("tenon-js".to_owned())
            .stack_size(limits::EXPRESSION_STACK_BYTES * 4)
            .spawn(move || serve(&facts, &inbox, &outbox).or_else(|reason| outbox.send(Err(reason))))
            .map_err(|error| format!("the engine did not start: {error}"))?;
        Ok(Self { requests, replies, fields: Json::Object(Default::default()), time_left: limits::EXPRESSION_TIME })
    }

    pub fn learn(&mut self, service: &str, field: &str, value: Json) {
        self.fields[service][field] = value;
    }

    pub fn run(&mut self, code: &str, as_condition: bool) -> Result<Step, String> {
        let deadline = Instant::now() + self.time_left;
        // If the thread has ended, its reason is among the replies.
        let _ =
            self.requests.send(Request { code: code.into(), fields: self.fields.to_string(), as_condition, deadline });
        let reply = self.replies.recv_timeout(self.time_left);
        self.time_left = deadline.saturating_duration_since(Instant::now());
        let reply = match reply {
            Ok(reply) if !self.time_left.is_zero() => reply?,
            Err(RecvTimeoutError::Disconnected) => return Err("the engine stopped".to_owned()),
            _ => return Err(format!("it ran past the time limit of {:?}", limits::EXPRESSION_TIME)),
        };
        let mut reply: Json =
            serde_json::from_str(&reply).map_err(|error| format!("its result is unusable: {error}"))?;
        Ok(match (reply["service"].as_str(), reply["field"].as_str()) {
            (Some(service), Some(field)) => Step::Wants { service: service.to_owned(), field: field.to_owned() },
            _ => Step::Done(reply.get_mut("value").map(Json::take)),
        })
    }
}

/// Answers requests until the [`Engine`] is dropped.
fn serve(facts: &str, inbox: &Receiver<Request>, outbox: &Sender<Result<String, String>>) -> Result<(), String> {
    let runtime = Runtime::new().map_err(|error| error.to_string())?;
    runtime.set_memory_limit(limits::EXPRESSION_HEAP_BYTES);
    runtime.set_max_stack_size(limits::EXPRESSION_STACK_BYTES);
    let context = Context::full(&runtime).map_err(|error| error.to_string())?;
    context.with(|js| {
        let install = js.eval::<Function, _>(include_str!("globals.js"));
        install.and_then(|install| install.call::<_, ()>((facts,))).catch(&js).map_err(describe)
    })?;
    for Request { code, fields, as_condition, deadline } in inbox {
        runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() >= deadline)));
        let reply = context.with(|js| {
            let evaluate = js.globals().get::<_, Function>("$evaluate");
            evaluate.and_then(|evaluate| evaluate.call((code, fields, as_condition))).catch(&js).map_err(describe)
        });
        if outbox.send(reply).is_err() {
            break;
        }
    }
    Ok(())
}

fn describe(error: CaughtError<'_>) -> String {
    let out_of_memory = || format!("it ran past the memory limit of {} MiB", limits::EXPRESSION_HEAP_BYTES >> 20);
    match error {
        CaughtError::Exception(exception) => match exception.message() {
            Some(message) if message.is_empty() => "it threw an error".to_owned(),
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
