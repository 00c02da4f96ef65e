//! One run, from outside the engine: its calls, its clock and its report.

use crate::engine::{Engine, Failure, Settled, Step};
use crate::{Limits, Output};
use std::time::{Duration, Instant};
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_harness::tools::RUN_CODE;
use tenon_sdk::tokio::time::timeout;

/// Results wait outside the heap until all are there, so their size is looked at after this many.
const BATCH: usize = 64;

pub async fn run(tools: &Tools, call: &Call, code: String, limits: Limits) -> Result<Output> {
    call.fail_as("CODE_RUN_FAILED");
    let mut names = tools.names(call.agent.clone())?;
    names.retain(|name| name != RUN_CODE);
    let mut engine = Engine::start(code.clone(), names, limits)?;
    let outcome = drive(&mut engine, tools, call, limits).await;
    let logs = engine.into_logs();
    match outcome {
        Ok(result) => Ok(Output { logs, result }),
        Err(error) => {
            let mut report = format!("{error:#}");
            for &line in error.downcast_ref::<Failure>().iter().flat_map(|failure| &failure.lines) {
                // An error at the end of the input lies in the wrapper, a line further.
                if let Some((index, text)) = code.lines().enumerate().take(line).last() {
                    report +=
                        &format!("\n  at line {}: {}", index + 1, String::from_iter(text.trim().chars().take(200)));
                }
            }
            if !logs.is_empty() {
                report += &format!("\nIt had printed:\n{}", logs.join("\n"));
            }
            Err(anyhow!(report))
        }
    }
}

/// The calls that the code makes before it has to wait go to the pipeline together, like a model's.
async fn drive(engine: &mut Engine, tools: &Tools, call: &Call, limits: Limits) -> Result<Option<Value>> {
    let (mut time_left, mut made) = (Duration::from_millis(limits.compute_ms.get()), 0);
    loop {
        let began = Instant::now();
        let step = timeout(time_left, engine.next()).await;
        let step =
            step.map_err(|_| anyhow!("the code computed for more than its limit of {} ms", limits.compute_ms))?;
        time_left = time_left.saturating_sub(began.elapsed());
        let wanted = match step? {
            Step::Calls(wanted) => wanted,
            Step::Done(json) => {
                return json.map(|it| serde_json::from_str(&it)).transpose().context("its result is unusable");
            }
        };
        ensure!(
            made + wanted.len() <= limits.max_calls.get() as usize,
            "the code would make more than its limit of {} calls",
            limits.max_calls
        );
        let request = |(name, arguments)| {
            made += 1;
            RequestedCall { id: format!("{}:code:{made}", call.id), name, arguments }
        };
        let (requests, mut settled, mut bytes) = (Vec::from_iter(wanted.into_iter().map(request)), Vec::new(), 0);
        for batch in requests.chunks(BATCH) {
            let results = tools.execute(batch.into(), call.agent.clone(), Some(call.id.clone())).await?;
            settled.extend(results.into_iter().map(|result| settle(call, result)).inspect(|it| bytes += it.text.len()));
            ensure!(bytes <= limits.memory_bytes, limits.out_of_memory());
        }
        engine.resume(settled);
    }
}

fn settle(call: &Call, result: ToolResult) -> Settled {
    result.context.into_iter().for_each(|message| call.add_context(message));
    if result.concludes_turn {
        call.conclude_turn();
    }
    match result.error {
        None => Settled { error: None, text: result.value.to_string() },
        error => Settled { error, text: result.text.strip_prefix("Error: ").unwrap_or(&result.text).into() },
    }
}
