//! Tasks that end with their plugin.

use crate::error::guard;
use crate::raw::runtime;
use crate::{Context, Effect, Result};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, ready};
use tenon_abi::Work;
use tokio::task::JoinHandle;

impl Context {
    /// Runs `task` on the library's tokio runtime until it ends or the plugin goes. Its error or panic is logged.
    ///
    /// Unlike one from `tokio::spawn`, which ends only with the library, it is held while state is handed over.
    ///
    /// ```
    /// # use tenon_sdk::prelude::*;
    /// fn warm_up(ctx: &Context) -> Result<Effect> {
    ///     ctx.spawn(async {
    ///         tenon_sdk::tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    ///         info!("warm");
    ///         Ok(())
    ///     })
    /// }
    /// ```
    pub fn spawn(&self, task: impl Future<Output = Result<()>> + Send + 'static) -> Result<Effect> {
        self.spawn_as("task", task)
    }

    pub(crate) fn spawn_as(
        &self,
        label: &str,
        task: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<Effect> {
        self.spawn_boxed(label, Box::pin(task))
    }

    fn spawn_boxed(&self, label: &str, mut task: futures_lite::future::Boxed<Result<()>>) -> Result<Effect> {
        let tokio = guard(self.plugin_name(), "`spawn`", runtime::handle)?;
        let running = Arc::new(Mutex::new(None::<JoinHandle<()>>));
        let take = {
            let running = running.clone();
            move || running.lock().unwrap_or_else(PoisonError::into_inner).take()
        };
        // Locked until the task is stored, so that neither its disposer nor its own end can come too early.
        let mut slot = running.lock().unwrap_or_else(PoisonError::into_inner);
        let take_to_cancel = take.clone();
        let effect = self.defer_cancel(label, async move || {
            if let Some(task) = take_to_cancel() {
                task.abort();
                let _ = task.await;
            }
            Ok(())
        })?;
        let (context, own_effect) = (self.clone(), effect.clone());
        *slot = Some(tokio.spawn(async move {
            let step = |cx: &mut std::task::Context<'_>| {
                let waker = cx.waker();
                match ready!(context.enter(Work::TASK, waker, "a task", || task.as_mut().poll(cx))) {
                    Some(Ok(poll)) => poll,
                    Some(Err(panicked)) => Poll::Ready(Err(panicked)),
                    None => Poll::Ready(Ok(())),
                }
            };
            if let Err(error) = std::future::poll_fn(step).await {
                context.report("a task", &error);
            }
            drop(task);
            if take().is_some() {
                own_effect.dispose();
            }
        }));
        Ok(effect)
    }

    /// Logs a failure that has nobody to be returned to.
    pub(crate) fn report(&self, what: &str, error: &anyhow::Error) {
        tracing::error!("{what} of `{}` failed: {error:#}", self.plugin_name());
    }
}
