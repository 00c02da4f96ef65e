//! Makes a request again if it failed for a passing reason, after a wait that doubles each time.

use std::time::Duration;
use tenon_harness::agent::{Recovery, RequestFailed};
use tenon_harness::prelude::*;
use tenon_harness::record::Retrying;

const PASSING: [&str; 7] =
    ["EMPTY_RESPONSE", "INSUFFICIENT_SYSTEM_RESOURCE", "RATE_LIMIT", "SERVER", "STREAM_CLOSED", "TIMEOUT", "TRANSPORT"];

/// Most limits count by the minute. With the default settings, waits this much longer add up to more than one.
const RATE_LIMIT_STRETCH: u64 = 5;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// How often one step's request is repeated.
    max_retries: u32,
    /// The first wait.
    initial_delay_ms: u64,
    /// The longest wait, unless the provider asks for more.
    max_delay_ms: u64,
    /// The longest wait that the provider can ask for.
    max_retry_after_ms: u64,
    /// Repeats after any failure, without end.
    always: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_retries: 5, initial_delay_ms: 500, max_delay_ms: 10_000, max_retry_after_ms: 300_000, always: false }
    }
}

#[tenon_sdk::plugin(name = "llm-retry")]
fn apply(ctx: Context, sessions: Sessions, Config(settings): Config<Settings>) -> Result<()> {
    // Last, so that a listener that can cure the failure comes first.
    ctx.listen().priority(-100).on_async(async move |RequestFailed { agent, attempt, failure }| {
        if !settings.always && (attempt > settings.max_retries || !PASSING.contains(&failure.code.as_str())) {
            return Ok(None);
        }
        let doubled = settings.initial_delay_ms.saturating_mul(2_u64.saturating_pow(attempt.saturating_sub(1)));
        let mut backoff = doubled.min(settings.max_delay_ms);
        if failure.code == "RATE_LIMIT" && failure.retry_after_ms.is_none() {
            backoff = backoff.saturating_mul(RATE_LIMIT_STRETCH);
        }
        let backoff = (backoff as f64 * (0.9 + 0.2 * fastrand::f64())) as u64;
        let delay_ms = backoff.max(failure.retry_after_ms.unwrap_or(0).min(settings.max_retry_after_ms));
        sessions.log(&agent.session, &Retrying { attempt, delay_ms, failure })?;
        tenon_sdk::tokio::time::sleep(Duration::from_millis(delay_ms)).await;
        Ok(Some(Recovery::Retry))
    })?;
    Ok(())
}
