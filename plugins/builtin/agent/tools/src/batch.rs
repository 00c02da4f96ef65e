//! One step's calls on their way through the pipeline. Only bodies overlap; gates and the log keep the model's order.

use crate::catalogue::{self, Catalogue};
use crate::gates::Passage;
use crate::view::View;
use crate::{Pipeline, body, outgoing};
use futures_util::stream::FuturesOrdered;
use std::sync::Arc;
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, ToolAnswered, ToolCalled, UserMessage};
use tenon_harness::tools::{Discover, Execute, Finished, Plan, RUN_CODE, Returned, ToolEntry};
use tenon_sdk::Found;
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::sync::{Mutex, RwLock, Semaphore};

pub type Tool = Arc<Found<ToolEntry>>;

pub struct Batch<'a> {
    pub pipeline: &'a Pipeline,
    agent: Option<Agent>,
    parent: Option<String>,
    pub view: Arc<View>,
    /// Both of these serve those that wait in the order in which they came.
    slots: Semaphore,
    gate: Mutex<()>,
    /// A rewrite can make a call unsafe beside others after its group has been formed.
    bodies: RwLock<()>,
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
        let view = pipeline.views.of(agent.as_ref())?;
        let slots = Semaphore::new(pipeline.settings.max_parallel_tool_calls.get().into());
        Ok(Self { pipeline, agent, parent, view, slots, gate: Mutex::new(()), bodies: RwLock::new(()) })
    }

    pub fn log(&self) -> Result<Option<(&Sessions, &str)>> {
        let Some(agent) = &self.agent else { return Ok(None) };
        Ok(Some((self.pipeline.sessions.get().context("an agent's calls need `sessions`")?, &agent.session)))
    }

    pub async fn run(&self, calls: Vec<RequestedCall>) -> Result<Vec<ToolResult>> {
        let mut planned = Vec::new();
        for call in calls {
            planned.push(self.plan(call).await?);
        }
        let mut results = Vec::new();
        for group in Vec::from_iter(planned.chunk_by(|one, next| one.plan.parallel && next.plan.parallel)) {
            if !results.is_empty() {
                // A cancel that a listener of the last group asked for takes effect before the next body starts.
                future::yield_now().await;
            }
            let mut running = FuturesOrdered::new();
            for planned in group {
                running.push_back(self.start(planned));
            }
            for planned in group {
                let (passage, result) = running.next().await.context("a call was lost")??;
                results.push(self.finish(planned, passage, result).await?);
            }
        }
        let context = Vec::from_iter(results.iter().flat_map(|result| result.context.clone()));
        if let Some((sessions, session)) = self.log()?.filter(|_| self.parent.is_none() && !context.is_empty()) {
            let records = context.into_iter().map(|message| Draft::of(&UserMessage { message }));
            sessions.append(session, records.collect::<Result<_>>()?)?;
        }
        Ok(results)
    }

    async fn find(&self, name: &str) -> Result<Result<Found<ToolEntry>, ToolResult>> {
        let mode = self.pipeline.settings.mode;
        let get = || Catalogue::seen_from(&self.view, mode).map(|catalogue| catalogue.get(name));
        let mut found = get()?;
        if matches!(found, Ok(None)) {
            if let Err(error) = self.view.events.parallel(&Discover { name: Some(name.into()) }).await {
                warn!("{error:#}");
            }
            found = get()?;
        }
        let misplaced = |advice: String| ToolResult::error("UNKNOWN_TOOL", advice);
        Ok(match found {
            Ok(Some(_)) if self.parent.is_some() && name == RUN_CODE => {
                Err(misplaced(format!("`{RUN_CODE}` cannot be called from inside a call")))
            }
            Ok(Some(_)) if self.parent.is_none() && !mode.offers(name, self.agent.as_ref()) => {
                Err(misplaced(format!("`{name}` can only be called from inside `{RUN_CODE}`")))
            }
            Ok(Some(tool)) => Ok(tool),
            Ok(None) => {
                Err(catalogue::unknown(name, &self.pipeline.listing(self.agent.as_ref()).unwrap_or_default().tools))
            }
            Err(error) => Err(ToolResult::error("TOOL_FAILED", error)),
        })
    }

    async fn plan(&self, RequestedCall { id, name, arguments: written }: RequestedCall) -> Result<Planned> {
        let parsed = match written.trim() {
            "" | "null" => Ok(json!({})),
            text => tenon_harness::json::parse::<Value>(text.as_bytes()),
        };
        let mut plan = Plan::default();
        let tool = self.find(&name).await?.map_err(Box::new).and_then(|tool| {
            let arguments = parsed.as_ref().map_err(|error| {
                let what = if error.is_data() { "" } else { "they are not JSON: " };
                ToolResult::error("INVALID_ARGS", format!("invalid arguments: {what}{error}"))
            })?;
            plan = self.validate(&tool, arguments, "")?;
            Ok(Arc::new(tool))
        });
        let arguments = parsed.unwrap_or_else(|_| written.as_str().into());
        let call = ToolCall { id, name, arguments, agent: self.agent.clone(), parent: self.parent.clone() };
        Ok(Planned { call, written, plan, tool })
    }

    async fn start(&self, Planned { call, written, plan, tool }: &Planned) -> Result<(Passage, ToolResult)> {
        let _slot = self.slots.acquire().await?;
        let gate = self.gate.lock().await;
        let log = self.log()?;
        if let Some((sessions, session)) = log {
            let (call_id, name, parent) = (call.id.clone(), call.name.clone(), call.parent.clone());
            let called = ToolCalled { call_id, name, arguments: written.clone(), parent, card: plan.card.clone() };
            sessions.log(session, &called)?;
        }
        let mut passage = Passage { call: call.clone(), parallel: plan.parallel, context: Vec::new() };
        let tool = match tool {
            Ok(tool) => tool,
            Err(result) => return Ok((passage, ToolResult::clone(result))),
        };
        if let Some(refusal) = self.refusal(tool, &mut passage).await.unwrap_or_else(|it| Some(failed_listener(it))) {
            return Ok((passage, refusal));
        }
        let _beside = if passage.parallel { Some(self.bodies.read().await) } else { None };
        let _alone = if passage.parallel { None } else { Some(self.bodies.write().await) };
        log.map(|(sessions, session)| sessions.sync(session)).transpose()?;
        drop(gate);
        let result = self.execute(tool.clone(), &passage.call).await.unwrap_or_else(failed_listener);
        Ok((passage, result))
    }

    async fn execute(&self, tool: Tool, call: &ToolCall) -> Result<ToolResult> {
        let limit = tool.timeout_ms.or(self.pipeline.settings.timeout_ms.map(Into::into));
        let (approved, schemas) = (call.clone(), self.pipeline.schemas.clone());
        let innermost = async move {
            let arguments = tool.present.as_ref().map(|_| approved.arguments.clone()).unwrap_or_default();
            let returned = body::run(tool.clone(), approved, limit).await;
            Ok(returned.map_or_else(|failed| failed, |returned| body::present(&schemas, &tool, &arguments, returned)))
        };
        if !self.view.hears::<Execute>().await? {
            return innermost.await;
        }
        self.view.events.waterfall(&Execute(call.clone()), |_| innermost).await
    }

    async fn review(&self, tool: &Tool, call: &ToolCall, result: ToolResult) -> Result<ToolResult> {
        if !self.view.hears::<PostExecute>().await? {
            return Ok(result);
        }
        let before = PostExecute { call: call.clone(), result };
        let after = self.view.events.waterfall(&before, async |event| Ok(event.result)).await?;
        if after.error.is_some() || after.value == before.result.value {
            return Ok(after);
        }
        let ToolResult { value, context, concludes_turn, .. } = after;
        Ok(body::present(
            &self.pipeline.schemas,
            tool,
            &call.arguments,
            Returned { value, failure: None, context, concludes_turn },
        ))
    }

    async fn finish(
        &self,
        Planned { tool, .. }: &Planned,
        passage: Passage,
        mut result: ToolResult,
    ) -> Result<ToolResult> {
        let call = &passage.call;
        result.context.splice(..0, passage.context);
        if let Ok(tool) = tool {
            result = self.review(tool, call, result).await.unwrap_or_else(failed_listener);
        }
        if let Some(credentials) = self.pipeline.credentials.get() {
            result = outgoing::redact(credentials, result).unwrap_or_else(failed_listener);
        }
        let (log, limit) = (self.log()?, self.pipeline.settings.spill_bytes);
        // Only a model's context needs sparing. A program that calls gets the whole text.
        let is_too_long = result.text.len() > limit && !tool.as_ref().is_ok_and(|tool| tool.never_spills);
        if let Some((sessions, session)) = log.filter(|_| is_too_long) {
            let folder = sessions.describe(session).map(|described| described.folder);
            result.text = outgoing::spill(&result.text, limit, folder);
        }
        let finished = Finished { call: passage.call, result };
        if self.view.hears::<Finished>().await.unwrap_or(true)
            && let Err(error) = self.view.events.emit(&finished)
        {
            warn!("{error:#}");
        }
        if let Some((sessions, session)) = log {
            let ToolResult { text, error, meta, card, .. } = finished.result.clone();
            let (call_id, parent) = (finished.call.id, finished.call.parent);
            sessions.log(session, &ToolAnswered { call_id, text, error, parent, meta, card })?;
        }
        Ok(finished.result)
    }
}

fn failed_listener(error: Error) -> ToolResult {
    ToolResult::error("PIPELINE_FAILED", error)
}
