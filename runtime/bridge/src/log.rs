//! Passes a library's log records to the host's `tracing` subscriber, with the plugin's name as their target.

use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use tracing::callsite::{Callsite, Identifier};
use tracing::field::{FieldSet, Value};
use tracing::metadata::Kind;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, dispatcher};

const LEVELS: [Level; 5] = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];

/// Subscribers may keep metadata for ever, so it is made once for each plugin name and never freed.
#[derive(Clone, Copy)]
pub(crate) struct Logger(&'static [Site; 5]);

#[derive(Default)]
struct Site(OnceLock<Metadata<'static>>);

impl Callsite for Site {
    fn set_interest(&self, _: Interest) {}

    fn metadata(&self) -> &Metadata<'_> {
        self.0.get().expect("set when the site is made")
    }
}

impl Logger {
    pub fn named(plugin: &str) -> Self {
        static LOGGERS: Mutex<BTreeMap<&'static str, Logger>> = Mutex::new(BTreeMap::new());
        let mut loggers = LOGGERS.lock();
        if let Some(logger) = loggers.get(plugin) {
            return *logger;
        }
        let name: &'static str = plugin.to_owned().leak();
        let sites: &'static [Site; 5] = Box::leak(Box::default());
        for (site, level) in sites.iter().zip(LEVELS) {
            let fields = FieldSet::new(&["message", "module"], Identifier(site));
            site.0.get_or_init(|| Metadata::new("plugin", name, level, None, None, None, fields, Kind::EVENT));
        }
        loggers.insert(name, Self(sites));
        Self(sites)
    }

    fn metadata(self, level: u32) -> &'static Metadata<'static> {
        self.0[level.clamp(1, 5) as usize - 1].metadata()
    }

    pub fn enabled(self, level: u32) -> bool {
        let metadata = self.metadata(level);
        *metadata.level() <= tracing::level_filters::LevelFilter::current()
            && dispatcher::get_default(|to| to.enabled(metadata))
    }

    /// `module` is shown only for records of the plugin's dependencies.
    pub fn log(self, level: u32, module: &str, message: &str) {
        if !self.enabled(level) {
            return;
        }
        let metadata = self.metadata(level);
        let module = Some(module).filter(|module| !module.is_empty());
        let mut fields = metadata.fields().iter();
        let (Some(message_field), Some(module_field)) = (fields.next(), fields.next()) else { return };
        let message = tracing::field::display(message);
        let values = [(&message_field, Some(&message as &dyn Value)), (&module_field, Some(&module as &dyn Value))];
        Event::dispatch(metadata, &metadata.fields().value_set(&values));
    }
}
