//! Runs a tool's body so that it can be given up on.

use std::sync::Arc;
use std::time::Duration;
use tenon_harness::prelude::*;
use tenon_harness::tools::{Presentation, Returned, ToolEntry};
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::sync::oneshot;
use tenon_sdk::tokio::{task, time};
use tenon_sdk::{CallError, ErrorKind, Found};

use crate::schema::Schemas;

/// The body gets a thread of its own, so one that blocks holds up neither its timeout nor a cancel. Its future is
/// dropped as soon as it yields, and its plugin stays loaded until then.
pub async fn run(tool: Arc<Found<ToolEntry>>, call: ToolCall, limit_ms: Option<u64>) -> Result<Returned, ToolResult> {
    let (_waiting, abandoned) = oneshot::channel::<()>();
    let thread = task::spawn_blocking(move || {
        let given_up = async { abandoned.await.map(|()| Returned::default()).context("the call was cancelled") };
        tenon_sdk::block_on(future::or(given_up, tool.execute.call_async(call)))
    });
    let joined = match limit_ms {
        Some(limit) => time::timeout(Duration::from_millis(limit), thread)
            .await
            .map_err(|_| ToolResult::error("TOOL_TIMEOUT", format!("the tool did not finish within {limit} ms")))?,
        None => thread.await,
    };
    joined.map_err(Error::from).and_then(|outcome| outcome).map_err(|error| {
        let panicked = CallError::kind_of(&error) == Some(ErrorKind::Panicked);
        ToolResult::error(if panicked { "TOOL_PANICKED" } else { "TOOL_FAILED" }, error)
    })
}

/// Checks a value against the tool's output schema, and makes its text, meta and card.
pub fn present(schemas: &Schemas, tool: &ToolEntry, arguments: &Value, returned: Returned) -> ToolResult {
    let Returned { value, failure, context, concludes_turn } = returned;
    if let Some((code, message)) = failure {
        return ToolResult { context, concludes_turn, ..ToolResult::error(&code, message) };
    }
    let presented = || {
        if let Some(schema) = &tool.output
            && let Some(violations) = schemas.violations(schema, &value)?
        {
            bail!("the tool's value breaks its schema: {violations}");
        }
        tool.present.as_ref().map(|present| present.call((arguments.clone(), value.clone()))).transpose()
    };
    match presented().map(Option::unwrap_or_default) {
        Ok(Presentation { text, meta, card }) => {
            let text = text.unwrap_or_else(|| value.as_str().map_or_else(|| value.to_string(), Into::into));
            ToolResult { text, value, error: None, meta, card, context, concludes_turn }
        }
        Err(error) => ToolResult::error("INVALID_TOOL_OUTPUT", error),
    }
}
