//! One step's calls on their way through the pipeline. Only bodies overlap; gates and the log keep the model's order.

use crate::{Catalogue, Pipeline, body, outgoing};
use futures_util::stream::FuturesOrdered;
use std::sync::Arc;
use tenon_harness::approval::{ApprovalRequest, Verdict};
use tenon_harness::message::RequestedCall;
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, ToolAnswered, ToolCalled, UserMessage};
use tenon_harness::tools::{Execute, Finished, Guard, Plan, Returned, ToolEntry};
use tenon_sdk::Found;
use tenon_sdk::tokio::sync::{Mutex, Semaphore};

type Tool = Arc<Found<ToolEntry>>;

pub struct Batch<'a> {
    pipeline: &'a Pipeline,
    agent: Option<Agent>,
    parent: Option<String>,
    events: Context,
    /// Both of these serve those that wait in the order in which they came.
    slots: Semaphore,
    gate: Mutex<()>,
}

struct Planned {
    call: ToolCall,
    written: String,
    plan: Plan,
    /// A call that is unknown or malformed has its result already, and meets no gate.
    tool: Result<Tool, Box<ToolResult>>,
}

impl<'a> Batch<'a> {
    pub fn new(pipeline: &'a Pipeline, agent: Option<Agent>, parent: Option<String>) -> Result<Self> {
        let events = Agent::view(agent.as_ref(), &pipeline.ctx)?;
        let slots = Semaphore::new(pipeline.settings.max_parallel_tool_calls.get().into());
        Ok(Self { pipeline, agent, parent, events, slots, gate: Mutex::new(()) })
    }

    fn log(&self) -> Result<Option<(&Sessions, &str)>> {
        let Some(agent) = &self.agent else { return Ok(None) };
        Ok(Some((self.pipeline.sessions.get().context("an agent's calls need `sessions`")?, &agent.session)))
    }

    pub async fn run(&self, calls: Vec<RequestedCall>) -> Result<Vec<ToolResult>> {
        let catalogue = Catalogue::seen_from(&self.events)?;
        let planned = Vec::from_iter(calls.into_iter().map(|call| self.plan(&catalogue, call)));
        drop(catalogue);
        let mut results = Vec::new();
        for group in Vec::from_iter(planned.chunk_by(|one, next| one.plan.parallel && next.plan.parallel)) {
            let mut running = FuturesOrdered::new();
            for planned in group {
                running.push_back(self.start(planned));
            }
            for planned in group {
                let result = running.next().await.context("a call was lost")??;
                results.push(self.finish(planned, result).await?);
            }
        }
        let context = Vec::from_iter(results.iter().flat_map(|result| result.context.clone()));
        if let Some((sessions, session)) = self.log()?.filter(|_| self.parent.is_none() && !context.is_empty()) {
            let records = context.into_iter().map(|message| Draft::of(&UserMessage { message }));
            sessions.append(session, records.collect::<Result<_>>()?)?;
        }
        Ok(results)
    }

    fn plan(&self, catalogue: &Catalogue, RequestedCall { id, name, arguments: written }: RequestedCall) -> Planned {
        let parsed = match written.trim() {
            "" | "null" => Ok(json!({})),
            text => serde_json::from_str::<Value>(text),
        };
        let invalid = |cause: String| ToolResult::error("INVALID_ARGS", format!("invalid arguments: {cause}"));
        let broken = |error: Error| ToolResult::error("TOOL_FAILED", error);
        let mut plan = Plan::default();
        let mut check = || -> Result<Tool, Box<ToolResult>> {
            let tool = catalogue.get(&name).map_err(broken)?.ok_or_else(|| catalogue.unknown(&name))?;
            let arguments = parsed.as_ref().map_err(|error| invalid(format!("they are not JSON: {error}")))?;
            if let Some(violations) = self.pipeline.schemas.violations(&tool.parameters, arguments).map_err(broken)? {
                return Err(invalid(violations).into());
            }
            if let Some(planner) = &tool.plan {
                plan = planner.call(arguments.clone()).map_err(|error| invalid(format!("{error:#}")))?;
            }
            Ok(Arc::new(tool))
        };
        let tool = check();
        let arguments = parsed.unwrap_or_else(|_| written.as_str().into());
        let call = ToolCall { id, name, arguments, agent: self.agent.clone(), parent: self.parent.clone() };
        Planned { call, written, plan, tool }
    }

    async fn start(&self, Planned { call, written, plan, tool }: &Planned) -> Result<ToolResult> {
        let _slot = self.slots.acquire().await?;
        let gate = self.gate.lock().await;
        let log = self.log()?;
        if let Some((sessions, session)) = log {
            let (call_id, name, parent) = (call.id.clone(), call.name.clone(), call.parent.clone());
            let called = ToolCalled { call_id, name, arguments: written.clone(), parent, card: plan.card.clone() };
            sessions.log(session, &called)?;
        }
        let tool = match tool {
            Ok(tool) => tool,
            Err(result) => return Ok(ToolResult::clone(result)),
        };
        if let Some(refusal) = self.refusal(call).await.unwrap_or_else(|error| Some(failed_listener(error))) {
            return Ok(refusal);
        }
        log.map(|(sessions, session)| sessions.sync(session)).transpose()?;
        drop(gate);
        Ok(self.execute(tool.clone(), call).await.unwrap_or_else(failed_listener))
    }

    async fn refusal(&self, call: &ToolCall) -> Result<Option<ToolResult>> {
        let denied = |reason: String| Some(ToolResult::error("DENIED", reason));
        match self.events.waterfall(&PreExecute(call.clone()), async |_| Ok(Decision::Allow)).await? {
            Decision::Allow => {}
            Decision::Deny(reason) => return Ok(denied(reason)),
            Decision::Ask(reason) => {
                let request = ApprovalRequest { call: call.clone(), reason: reason.clone() };
                let verdict = match self.pipeline.approval.get() {
                    Some(approval) => approval.request(request).await?,
                    None => Verdict::Unavailable,
                };
                let outcome = match verdict {
                    Verdict::AllowedOnce | Verdict::AllowedForSession => None,
                    Verdict::Rejected => Some("it was refused"),
                    Verdict::Cancelled => Some("the question was withdrawn"),
                    Verdict::Unavailable => Some("there is nobody to ask"),
                };
                if let Some(outcome) = outcome {
                    return Ok(denied(format!("the call needs approval ({reason}), and {outcome}")));
                }
            }
        }
        Ok(self.events.bail(&Guard(call.clone()))?.and_then(denied))
    }

    async fn execute(&self, tool: Tool, call: &ToolCall) -> Result<ToolResult> {
        let limit = tool.timeout_ms.or(self.pipeline.settings.timeout_ms.map(Into::into));
        let (approved, schemas) = (call.clone(), self.pipeline.schemas.clone());
        let innermost = async move |_| {
            let returned = body::run(tool.clone(), approved.clone(), limit).await;
            Ok(returned
                .map_or_else(|failed| failed, |returned| body::present(&schemas, &tool, &approved.arguments, returned)))
        };
        self.events.waterfall(&Execute(call.clone()), innermost).await
    }

    async fn review(&self, tool: &Tool, call: &ToolCall, result: ToolResult) -> Result<ToolResult> {
        let before = PostExecute { call: call.clone(), result };
        let after = self.events.waterfall(&before, async |event| Ok(event.result)).await?;
        if after.error.is_some() || after.value == before.result.value {
            return Ok(after);
        }
        let ToolResult { value, context, concludes_turn, .. } = after;
        Ok(body::present(&self.pipeline.schemas, tool, &call.arguments, Returned { value, context, concludes_turn }))
    }

    async fn finish(&self, Planned { call, tool, .. }: &Planned, mut result: ToolResult) -> Result<ToolResult> {
        if let Ok(tool) = tool {
            result = self.review(tool, call, result).await.unwrap_or_else(failed_listener);
        }
        if let Some(credentials) = self.pipeline.credentials.get() {
            result = outgoing::redact(credentials, result).unwrap_or_else(failed_listener);
        }
        let (log, limit) = (self.log()?, self.pipeline.settings.spill_bytes);
        if result.text.len() > limit && !tool.as_ref().is_ok_and(|tool| tool.never_spills) {
            let folder = log.map_or_else(paths::home, |(sessions, session)| Ok(sessions.describe(session)?.folder));
            result.text = outgoing::spill(&result.text, limit, folder);
        }
        let finished = Finished { call: call.clone(), result };
        if let Err(error) = self.events.emit(&finished) {
            warn!("{error:#}");
        }
        if let Some((sessions, session)) = log {
            let ToolResult { text, error, meta, card, .. } = finished.result.clone();
            let (call_id, parent) = (call.id.clone(), call.parent.clone());
            sessions.log(session, &ToolAnswered { call_id, text, error, parent, meta, card })?;
        }
        Ok(finished.result)
    }
}

fn failed_listener(error: Error) -> ToolResult {
    ToolResult::error("PIPELINE_FAILED", error)
}
