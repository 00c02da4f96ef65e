//! The tools `job_output`, `job_kill` and `job_list`.

use tenon_harness::jobs::{JobInfo, JobOutput, Jobs};
use tenon_harness::prelude::*;

const DEFAULT_WAIT_MS: u64 = 30_000;
const MAX_WAIT_MS: u64 = 600_000;

/// Get what a background job has printed since you last asked, and its status.
#[derive(Deserialize, JsonSchema)]
struct Output {
    /// The job.
    job_id: String,
    /// First wait for it to end.
    wait: Option<bool>,
    /// How long to wait, in milliseconds: by default 30000, and at most 600000. After that the job goes on.
    timeout_ms: Option<u64>,
}

/// Stop a background job.
#[derive(Deserialize, JsonSchema)]
struct Kill {
    /// The job.
    job_id: String,
    /// Why.
    reason: Option<String>,
}

/// List your background jobs.
#[derive(Deserialize, JsonSchema)]
struct List {}

#[tenon_sdk::plugin(name = "tool-jobs")]
fn apply(tools: Tools, jobs: Jobs) -> Result<()> {
    let (for_output, for_kill) = (jobs.clone(), jobs.clone());
    let output = Tool::with_call("job_output", async move |Output { job_id, wait, timeout_ms }, call: Call| {
        let wait_ms = if wait == Some(true) { timeout_ms.unwrap_or(DEFAULT_WAIT_MS).min(MAX_WAIT_MS) } else { 0 };
        for_output.read(owner(&call), job_id, wait_ms).await
    });
    let output = output.call_card(|output| Card::titled(format!("Output of {}", output.job_id)));
    let output = output.meta(|_, output| json!({"outputOf": output.job.id}));
    tools.register(output.render(|_, output| render(output)).parallel())?;

    let kill = Tool::with_call("job_kill", async move |Kill { job_id, reason }, call: Call| {
        Ok(if for_kill.kill(owner(&call), job_id, reason)? { "cancellation-requested" } else { "already-finished" })
    });
    tools.register(kill.call_card(|kill| Card::titled(format!("Kill {}", kill.job_id))))?;

    let list = Tool::with_call("job_list", async move |List {}, call: Call| jobs.list(owner(&call)));
    let line = |job: &JobInfo| format!("{} [{}] {}", job.id, job.status(), job.label);
    let list = list.render(move |_, jobs| match jobs.is_empty() {
        true => "(no jobs)".into(),
        false => Vec::from_iter(jobs.iter().map(line)).join("\n"),
    });
    tools.register(list.parallel())
}

fn owner(call: &Call) -> Option<String> {
    call.agent.as_ref().map(|agent| agent.session.clone())
}

fn render(JobOutput { job, text, dropped_bytes }: &JobOutput) -> String {
    let dropped =
        if *dropped_bytes > 0 { format!("[… {dropped_bytes} bytes left out …]\n") } else { String::new() };
    let text = if text.is_empty() { "(no new output)" } else { text.strip_suffix('\n').unwrap_or(text) };
    format!("{dropped}{text}\n[status: {}]", job.status())
}
