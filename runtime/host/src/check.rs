//! A boot in which no plugin is applied: the real kernel orders stand-ins that provide what the plugins declare.

use crate::reconcile::Wrap;
use crate::{BootError, Builder, Runtime};
use parking_lot::Mutex;
use std::sync::Arc;
use std::task::Waker;
use tenon_kernel::{BoxFuture, Callable, Config, Context, Failure, Fault, FaultKind, Manifest, Plugin};
use tenon_kernel::{Registration, Request, Row, Step};

pub(crate) fn dry_run(builder: Builder) -> Result<Vec<String>, BootError> {
    let order = Arc::<Mutex<Vec<String>>>::default();
    let applied = order.clone();
    let wrap: Wrap = Box::new(move |row: Row| {
        // A config that reads a service cannot be known here.
        let known = matches!(row.config, Config::Json(_));
        let config = if known { row.config } else { Config::Json("null".into()) };
        Row { plugin: Arc::new(StandIn { plugin: row.plugin, checks: known, applied: applied.clone() }), config, ..row }
    });
    for plugin in Runtime::boot(builder.strict().unwatched(), Some(wrap))?.status().plugins {
        plugin.waits_for.iter().for_each(|wait| tracing::warn!(target: "tenon", "{} would wait for {wait}", plugin.id));
    }
    Ok(std::mem::take(&mut order.lock()))
}

struct StandIn {
    plugin: Arc<dyn Plugin>,
    checks: bool,
    applied: Arc<Mutex<Vec<String>>>,
}

impl Plugin for StandIn {
    fn manifest(&self) -> &Arc<Manifest> {
        self.plugin.manifest()
    }

    fn check<'a>(&'a self, config: &'a str, state: Option<&'a [u8]>) -> BoxFuture<'a, Result<(), Failure>> {
        if self.checks { self.plugin.check(config, state) } else { Box::pin(std::future::ready(Ok(()))) }
    }

    fn apply<'a>(&'a self, context: Context, _: &'a str, _: Option<&'a [u8]>) -> BoxFuture<'a, Result<(), Fault>> {
        self.applied.lock().push(context.fiber().id().to_owned());
        let provided = self.manifest().provides.iter().try_for_each(|service| {
            context
                .register(
                    &service.name,
                    Registration::Service { object: Arc::new(Unapplied), contract: service.contract.clone() },
                )
                .map(drop)
        });
        Box::pin(std::future::ready(provided))
    }
}

struct Unapplied;

impl Callable for Unapplied {
    fn call(&self, _: &Request<'_>, _: &Waker) -> Step {
        Step::Done(Err(Fault::new(FaultKind::Unavailable, "no plugin is applied during a check")))
    }
}
