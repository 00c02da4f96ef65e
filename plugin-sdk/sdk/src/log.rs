//! Sends the library's `tracing` events to the host, since a library has `tracing` globals of its own.

use crate::raw::library::Module;
use std::fmt::{Debug, Write};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};

struct Forwarder {
    module: Module,
    crate_name: &'static str,
}

pub(crate) fn forward_to(module: Module, crate_name: &'static str) {
    // It fails only if the plugin has set a subscriber of its own, which is then its choice.
    let _ = tracing::subscriber::set_global_default(Forwarder { module, crate_name });
}

impl Forwarder {
    /// The level, and the target unless it is the plugin's own code.
    fn describe<'a>(&self, metadata: &Metadata<'a>) -> (u32, &'a str) {
        let levels = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG];
        let level = levels.iter().position(|level| level == metadata.level()).unwrap_or(levels.len()) as u32 + 1;
        let own =
            metadata.target().split("::").next().is_some_and(|name| name == self.crate_name || name == "tenon_sdk");
        (level, if own { "" } else { metadata.target() })
    }
}

impl Subscriber for Forwarder {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if metadata.is_span() { Interest::never() } else { Interest::sometimes() }
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let (level, target) = self.describe(metadata);
        self.module.log_enabled(level, target)
    }

    fn event(&self, event: &Event<'_>) {
        let (level, target) = self.describe(event.metadata());
        let mut line = Line::default();
        event.record(&mut line);
        self.module.log(level, target, (line.message + &line.fields).trim_start());
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[derive(Default)]
struct Line {
    message: String,
    fields: String,
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        };
    }
}
