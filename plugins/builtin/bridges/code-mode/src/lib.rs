//! The tool `run_code`, which runs the model's TypeScript against the other tools. The `mode` of `tools` shows it.

mod declare;
mod engine;
mod run;
mod strip;

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;
use tenon_harness::prelude::*;
use tenon_harness::tools::{RUN_CODE, ToolEntry};

const MAX_CODE_KIB: usize = 256;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Limits {
    /// How long the code itself may compute.
    compute_ms: NonZeroU64,
    /// How long a run may take, with its calls and their approvals.
    timeout_ms: NonZeroU64,
    /// The size of its heap.
    memory_bytes: usize,
    /// The size of its logs and result together.
    output_bytes: usize,
    /// How many calls it may make.
    max_calls: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            compute_ms: const { NonZeroU64::new(60_000).unwrap() },
            timeout_ms: const { NonZeroU64::new(600_000).unwrap() },
            memory_bytes: 256 << 20,
            output_bytes: 4 << 20,
            max_calls: const { NonZeroU32::new(10_000).unwrap() },
        }
    }
}

impl Limits {
    fn out_of_memory(&self) -> String {
        format!("the code used more than its {} bytes of memory", self.memory_bytes)
    }
}

/// Run TypeScript or JavaScript as the body of an async function, in which each tool is `await tools.NAME(args)`.
/// Use it to chain, loop over or filter tool calls: you see only what it prints with `console.log` and what it returns.
/// Calls under one `Promise.all` overlap where that is safe. A call that fails throws a `ToolCallError` with `toolName`,
/// `code` and `message`. There are no imports, timers, files or network but the tools, and nothing is kept between runs.
/// Types are erased, not checked, so do not use `enum`, `namespace` or parameter properties.
#[derive(Deserialize, JsonSchema)]
struct RunCode {
    /// The function's body.
    code: String,
    /// What it does, in a few words, for the user.
    description: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Output {
    logs: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
}

impl Output {
    fn text(&self) -> String {
        let result = self.result.as_ref().map(|result| result.as_str().map_or_else(|| result.to_string(), Into::into));
        let lines = Vec::from_iter(self.logs.iter().map(String::as_str).chain(result.as_deref()));
        if lines.is_empty() { "(it printed and returned nothing)".into() } else { lines.join("\n") }
    }
}

#[tenon_sdk::plugin(name = "code-mode")]
fn apply(tools: Tools, registry: Registry<ToolEntry>, Config(limits): Config<Limits>) -> Result<()> {
    ensure!(limits.memory_bytes >= 1 << 20, "`memoryBytes` must be at least 1048576");
    let tool =
        Tool::with_call(RUN_CODE, async move |args: RunCode, call| run::run(&tools, &call, args.code, limits).await)
            .validate(|args| {
                ensure!(args.code.len() <= MAX_CODE_KIB << 10, "`code` may be {MAX_CODE_KIB} KiB at most");
                Ok(())
            })
            .call_card(|args| Card::Generic {
                title: args.description.clone().unwrap_or_else(|| "Run code".into()),
                kind: Some("execute".into()),
                content: Some(args.code.clone()),
            })
            .render(|_, output| output.text())
            .timeout(Duration::from_millis(limits.timeout_ms.get()));
    let (name, entry) = tool.into_entry()?;
    let describe = Callback::new(|tools: Vec<_>| Ok(format!("\n\n```ts\n{}```", declare::tools(&tools))));
    registry.add(&name, ToolEntry { describe: Some(describe), ..entry }).map(drop)
}
