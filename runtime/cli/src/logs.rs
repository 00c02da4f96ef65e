//! Logs, on stderr. A plugin's records have its name as their target, and the host's have `tenon`.

use crate::agent;
use crate::output::Usage;
use std::fmt;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

/// `default` holds for the targets that `TENON_LOG` says nothing about.
pub fn install(default: Level) -> anyhow::Result<()> {
    let written = std::env::var("TENON_LOG").unwrap_or_default();
    let directives = Vec::from_iter(written.split(',').map(str::trim).filter(|directive| !directive.is_empty()));
    let filter = if directives.is_empty() { Ok(Targets::new()) } else { directives.join(",").parse() };
    let filter = filter.map_err(|error| Usage(format!("TENON_LOG={written} is no filter: {error}")))?;
    let filter = if filter.default_level().is_some() { filter } else { with_defaults(filter, default) };
    let most = filter.iter().map(|(_, level)| level).chain(filter.default_level()).max().unwrap_or(LevelFilter::OFF);
    let filter = filter_fn(move |record| filter.would_enable(author(record), record.level())).with_max_level_hint(most);
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false).event_format(Line);
    let subscriber = tracing_subscriber::registry().with(filter).with(lines.with_writer(std::io::stderr));
    Ok(tracing::subscriber::set_global_default(subscriber)?)
}

/// The MCP library reports each connection and each request over HTTP at `info`.
fn with_defaults(written: Targets, default: Level) -> Targets {
    Targets::new().with_default(default).with_target("rmcp", Level::WARN).with_targets(written)
}

/// Code that is linked in logs under the path of its module, and a built-in plugin's crate is `tenon-` and its name.
fn author<'a>(record: &Metadata<'a>) -> &'a str {
    let path = record.target().strip_prefix("tenon").filter(|_| record.module_path().is_some());
    let Some(path) = path else { return record.target() };
    let package = path.split("::").next().unwrap_or(path).trim_start_matches('_').replace('_', "-");
    agent::linked_plugins().iter().map(|plugin| plugin.name()).find(|name| *name == package).unwrap_or("tenon")
}

struct Line;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Line {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut line: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        line.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "",
            Level::DEBUG => "debug: ",
            Level::TRACE => "trace: ",
        })?;
        let author = author(event.metadata());
        if author != "tenon" {
            write!(line, "[{author}] ")?;
        }
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
