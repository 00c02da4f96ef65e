//! Effects: things to undo.

use crate::context::Args;
use crate::error::{error, guard, panicked};
use crate::raw::codec::Encoded;
use crate::raw::handle::Handle;
use crate::raw::incoming::{Answer, Handler, Incoming};
use crate::raw::outgoing::{Method, Remote};
use crate::{Context, ErrorKind, Result};
use futures_lite::FutureExt;
use futures_lite::future::Boxed;
use serde::{Deserialize, Serialize};
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Waker;

/// A registration. Dropping this leaves it in place until its plugin goes.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// # use std::time::Duration;
/// fn poll_for_a_minute(ctx: &Context) -> Result<Effect> {
///     let polling = ctx.interval(Duration::from_secs(1), || {
///         info!("polling");
///         Ok(())
///     })?;
///     ctx.timeout(Duration::from_secs(60), move || {
///         polling.dispose();
///         Ok(())
///     })
/// }
/// ```
#[derive(Clone)]
pub struct Effect(pub(crate) Remote);

const DISPOSE: Method = Method::named("dispose");

impl Effect {
    /// Disposes it now; doing so again is harmless. Synchronous clean-up is over when this returns. Await the result
    /// to wait for the rest, which goes on either way.
    pub fn dispose(&self) -> Disposal {
        let disposal = Disposal(self.clone());
        let _ = std::pin::pin!(disposal.finished()).poll(&mut std::task::Context::from_waker(Waker::noop()));
        disposal
    }
}

/// A disposal that has begun. It can be awaited.
pub struct Disposal(Effect);

impl Disposal {
    async fn finished(&self) {
        // A disposer's failure is logged by the host, and is no failure of the disposal.
        let _: Result<()> = self.0.0.call_async(&DISPOSE, &Encoded::default()).await;
    }
}

impl IntoFuture for Disposal {
    type Output = ();
    type IntoFuture = Boxed<()>;

    fn into_future(self) -> Boxed<()> {
        Box::pin(async move { self.finished().await })
    }
}

/// A closure that is called at most once.
pub(crate) struct Once<F>(Mutex<Option<F>>);

impl<F> Once<F> {
    pub fn new(closure: F) -> Self {
        Self(Mutex::new(Some(closure)))
    }

    #[inline]
    pub fn take(&self) -> Result<F> {
        let closure = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        closure.ok_or_else(|| error(ErrorKind::Invalid, "it has already been called"))
    }
}

struct Disposer<F>(Once<F>);

impl<F, Fut> Handler for Disposer<F>
where
    F: FnOnce() -> Fut + Send + 'static,
    Fut: Future<Output = Result<()>> + Send,
{
    fn handle<'a>(&'a self, call: Incoming<'a>) -> Answer {
        call.later("", move || async move { self.0.take()?().await })
    }
}

#[derive(Deserialize)]
struct Group {
    context: Handle,
    effect: Handle,
}

impl Context {
    pub(crate) fn register(&self, method: &'static str, args: &impl Serialize) -> Result<Effect> {
        let effect = Effect(self.open(method, args)?);
        if self.is_interrupted() {
            return Err(error(ErrorKind::Disposed, "the effect is being disposed"));
        }
        Ok(effect)
    }

    /// Runs `disposer` when the plugin goes.
    pub fn defer(&self, disposer: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Effect> {
        self.defer_async(move || std::future::ready(disposer()))
    }

    /// Runs and awaits `disposer` when the plugin goes.
    pub fn defer_async<Fut>(&self, disposer: impl FnOnce() -> Fut + Send + 'static) -> Result<Effect>
    where
        Fut: Future<Output = Result<()>> + Send,
    {
        let object = self.export("a disposer", "", Disposer(Once::new(disposer)))?;
        self.register("defer", &Args { object: Some(&object), label: Some("disposer"), ..Args::default() })
    }

    /// A disposer that only ends one of the SDK's tasks, and so leaves the plugin's state as it is.
    pub(crate) fn defer_cancel<Fut>(
        &self,
        label: &str,
        disposer: impl FnOnce() -> Fut + Send + 'static,
    ) -> Result<Effect>
    where
        Fut: Future<Output = Result<()>> + Send,
    {
        let object = self.export("a disposer", "", Disposer(Once::new(disposer)))?;
        self.register("defer", &Args { object: Some(&object), label: Some(label), cancels: true, ..Args::default() })
    }

    fn group(&self, label: &str, interrupted: Option<Arc<AtomicBool>>) -> Result<(Self, Effect)> {
        let Group { context, effect } = self.ask("group", &Args { label: Some(label), ..Args::default() })?;
        Ok((
            Self::interruptible(context, self.plugin_name(), interrupted),
            Effect(Remote { context: self.clone(), handle: effect }),
        ))
    }

    /// Runs `setup` now, and makes one effect of all that it registers. If it fails or panics, that is undone.
    pub fn effect(&self, label: &str, setup: impl FnOnce(&Self) -> Result<()>) -> Result<Effect> {
        let (inner, effect) = self.group(label, None)?;
        guard(self.plugin_name(), "an effect's set-up", || setup(&inner))
            .and_then(|outcome| outcome)
            .inspect_err(|_| drop(effect.dispose()))?;
        Ok(effect)
    }

    /// Like [`effect`](Self::effect), but `setup` runs as a task. The future gives its outcome and need not be awaited.
    ///
    /// Disposing the effect meanwhile waits for `setup`: its next registration is kept but returns an error, so `?`
    /// skips the remaining steps, and then all is undone.
    pub fn effect_async<Fut>(
        &self,
        label: &str,
        setup: impl FnOnce(Self) -> Fut + Send + 'static,
    ) -> Result<(Effect, impl Future<Output = Result<()>> + Send + 'static)>
    where
        Fut: Future<Output = Result<()>> + Send + 'static,
    {
        let interrupted = Arc::new(AtomicBool::new(false));
        let (outer, effect) = self.group(label, None)?;
        let (steps, undo) = outer.group("steps", Some(interrupted.clone()))?;
        let (report, outcome) = tokio::sync::oneshot::channel();
        let (running, ended) = tokio::sync::oneshot::channel::<()>();
        let (assembled, assembly) = tokio::sync::oneshot::channel::<()>();
        let (was_interrupted, whole) = (interrupted.clone(), effect.clone());
        outer.spawn_as("set-up", async move {
            let plugin = steps.plugin_name();
            let outcome = AssertUnwindSafe(async { setup(steps).await }).catch_unwind().await;
            let outcome = outcome.unwrap_or_else(|payload| Err(panicked(plugin, &"an effect's set-up", payload)));
            let was_interrupted = was_interrupted.load(Ordering::Relaxed);
            if outcome.is_err() {
                undo.dispose().await;
                let _ = assembly.await;
                whole.dispose();
            }
            drop(running);
            // A failure that nobody waits for is logged, unless the disposal caused it.
            report.send(outcome).or_else(|outcome| if was_interrupted { Ok(()) } else { outcome })
        })?;
        outer.defer_cancel("end of set-up", async move || {
            interrupted.store(true, Ordering::Relaxed);
            let _ = ended.await;
            Ok(())
        })?;
        drop(assembled);
        Ok((effect, async {
            outcome.await.unwrap_or_else(|_| Err(error(ErrorKind::Disposed, "the effect's set-up did not finish")))
        }))
    }
}
