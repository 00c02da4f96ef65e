//! Timers that end with their plugin.
//!
//! A new build's timers do not fire before it is live, and the old build's never after, so a swap neither doubles them
//! nor lets one run on state that has been handed over.

use crate::error::error;
use crate::{Context, Effect, ErrorKind, Result};
use std::time::{Duration, Instant};
use tenon_abi::Work;
use tokio::sync::{mpsc, oneshot};
use tokio::time::MissedTickBehavior;

impl Context {
    /// Calls `callback` once, after `delay`.
    pub fn timeout(&self, delay: Duration, callback: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Effect> {
        let (context, mut callback) = (self.clone(), Some(callback));
        self.spawn_as(&format!("timeout {delay:?}"), async move {
            tokio::time::sleep(delay).await;
            context.fire(&mut move || callback.take().map_or(Ok(()), |callback| callback())).await;
            Ok(())
        })
    }

    /// Calls `callback` every `period`, first after one period. An error or panic is logged, and it goes on.
    pub fn interval(
        &self,
        period: Duration,
        mut callback: impl FnMut() -> Result<()> + Send + 'static,
    ) -> Result<Effect> {
        if period.is_zero() {
            return Err(error(ErrorKind::Invalid, "an interval's period must be more than zero"));
        }
        let context = self.clone();
        self.spawn_as(&format!("interval {period:?}"), async move {
            let mut ticks = tokio::time::interval(period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks.tick().await;
            loop {
                ticks.tick().await;
                if !context.fire(&mut callback).await {
                    return Ok(());
                }
            }
        })
    }

    /// Says whether the timer may go on.
    async fn fire(&self, callback: &mut (dyn FnMut() -> Result<()> + Send)) -> bool {
        let outcome = std::future::poll_fn(|cx| self.enter(Work::TIMER, cx.waker(), "a timer", &mut *callback)).await;
        if let Some(Err(error) | Ok(Err(error))) = &outcome {
            self.report("a timer", error);
        }
        outcome.is_some()
    }

    /// Waits for `duration`, and fails if the plugin is disposed first.
    pub async fn sleep(&self, duration: Duration) -> Result<()> {
        let (mut elapsed, wait) = oneshot::channel();
        self.spawn_as(&format!("sleep {duration:?}"), async move {
            if tokio::time::timeout(duration, elapsed.closed()).await.is_err() {
                let _ = elapsed.send(());
            }
            Ok(())
        })?;
        wait.await.map_err(|_| error(ErrorKind::Disposed, "the sleep was ended by a disposal"))
    }

    /// An interval to await, for periodic work that is async. Ticks that nobody waits for are dropped.
    pub fn ticks(&self, period: Duration) -> Result<Ticks> {
        let (sender, receiver) = mpsc::channel(1);
        let effect = self.interval(period, move || {
            let _ = sender.try_send(Instant::now());
            Ok(())
        })?;
        Ok(Ticks { receiver, effect, closed: false })
    }
}

/// The ticks of [`Context::ticks`]. Dropping it stops them.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// async fn refresh_hourly(ctx: Context) -> Result<()> {
///     let mut ticks = ctx.ticks(std::time::Duration::from_secs(3600))?;
///     while ticks.next().await?.is_some() {
///         info!("refreshing");
///     }
///     Ok(())
/// }
/// ```
pub struct Ticks {
    receiver: mpsc::Receiver<Instant>,
    effect: Effect,
    closed: bool,
}

impl Ticks {
    /// The next tick; `None` after [`close`](Self::close), and an error once the effect or its plugin is disposed.
    pub async fn next(&mut self) -> Result<Option<Instant>> {
        if self.closed {
            return Ok(None);
        }
        let _ = self.receiver.try_recv();
        self.receiver
            .recv()
            .await
            .map(Some)
            .ok_or_else(|| error(ErrorKind::Disposed, "the ticks were ended by a disposal"))
    }

    /// Ends the ticks without an error.
    pub fn close(&mut self) {
        self.closed = true;
        self.effect.dispose();
    }

    /// The interval behind them.
    pub fn effect(&self) -> Effect {
        self.effect.clone()
    }
}

impl Drop for Ticks {
    fn drop(&mut self) {
        self.close();
    }
}
