//! The hooks around a tool call.

use crate::dialect;
use crate::file::{Hook, Moment};
use crate::runner::{self, Occasion, Runner};
use parking_lot::Mutex;
use std::sync::{Arc, Weak};
use tenon_harness::approval::{ApprovalRequest, Verdict};
use tenon_harness::prelude::*;
use tenon_harness::tools::{Execute, Prepare, Prepared, Rewrite};

pub fn listen(runner: &Arc<Runner>) -> Result<()> {
    let (ctx, [before, asking, after]) = (&runner.ctx, [(); 3].map(|()| runner.clone()));
    if runner.has(&[Moment::PreToolUse]) {
        ctx.intercept(async move |event, next| prepare(&before, event, next).await)?;
    }
    if runner.has(&[Moment::PermissionRequest, Moment::Notification]) {
        let bodies = Bodies::default();
        let running = bodies.clone();
        ctx.intercept(async move |event: Execute, next: Next<Execute>| {
            let _running = running.begin(&event.0);
            next.run(&event).await
        })?;
        // Before a front end, which would ask the user.
        ctx.listen().priority(100).intercept(async move |event, next| permit(&asking, &bodies, event, next).await)?;
    }
    if runner.has(&[Moment::PostToolUse, Moment::PostToolUseFailure]) {
        ctx.intercept(async move |event, next| review(&after, event, next).await)?;
    }
    Ok(())
}

/// The calls whose bodies run. A question about one of those comes from the tool itself or its sandbox, not from a gate.
#[derive(Clone, Default)]
struct Bodies(Arc<Mutex<Vec<Weak<ToolCall>>>>);

impl Bodies {
    fn begin(&self, call: &ToolCall) -> Arc<ToolCall> {
        let (call, mut running) = (Arc::new(call.clone()), self.0.lock());
        running.retain(|call| call.strong_count() > 0);
        running.push(Arc::downgrade(&call));
        call
    }

    fn has(&self, call: &ToolCall) -> bool {
        self.0
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .any(|running| running.id == call.id && running.agent == call.agent)
    }
}

fn occasion(moment: Moment, call: &ToolCall) -> Occasion {
    let (names, input) = (dialect::names(&call.name), dialect::input(call, &runner::cwd(call.agent.as_ref())));
    let fields = json!({"tool_name": names[0], "tool_input": input, "tool_use_id": call.id});
    Occasion::new(moment, call.agent.as_ref(), &names, fields)
}

async fn prepare(runner: &Arc<Runner>, event: Prepare, next: Next<Prepare>) -> Result<Prepared> {
    let occasion = occasion(Moment::PreToolUse, &event.call);
    let is_judge =
        |hook: &Hook| event.rewritten_by.as_ref().is_none_or(|by| !hook.is_async && *by != runner.author(hook));
    let answers = runner.fire_some(&occasion, is_judge).await?;
    runner.stop(&occasion, &answers)?;
    let mut prepared = match answers.iter().find_map(|(_, answer)| answer.block()) {
        Some(reason) => Prepared { decision: Decision::Deny(reason.clone()), ..Prepared::default() },
        None => next.run(&event).await?,
    };
    prepared.context.splice(..0, runner.context(&occasion, &answers));
    for (hook, answer) in answers {
        prepared.decision = prepared.decision.and(answer.decision);
        if let Some(input) = answer.input.filter(|input| *input != occasion.fields["tool_input"]) {
            prepared.rewrite =
                Some(Rewrite { arguments: dialect::arguments(&event.call.name, input), by: runner.author(hook) });
        }
    }
    Ok(prepared)
}

async fn permit(
    runner: &Arc<Runner>,
    bodies: &Bodies,
    request: ApprovalRequest,
    next: Next<ApprovalRequest>,
) -> Result<Verdict> {
    let occasion = occasion(Moment::PermissionRequest, &request.call);
    let answers = runner.fire(&occasion).await?;
    runner.stop(&occasion, &answers)?;
    if let Some(reason) = answers.iter().find_map(|(_, answer)| answer.block()) {
        if let Some((agents, agent)) = runner.agents.get().zip(occasion.agent.as_ref()) {
            agents.inject(&agent.session, runner.message(&occasion, reason))?;
        }
        return Ok(Verdict::Rejected);
    }
    // A hook that allows every `Edit` was not written to let the agent out of its sandbox.
    if answers.iter().any(|(_, answer)| answer.approves) && !bodies.has(&request.call) {
        return Ok(Verdict::AllowedOnce);
    }
    let (kind, notifier) = ("permission_prompt", runner.clone());
    let fields = json!({"notification_type": kind, "message": format!("Tenon needs your permission to use {}", occasion.names[0])});
    let notification = Occasion::new(Moment::Notification, request.call.agent.as_ref(), &[kind], fields);
    runner.ctx.spawn(async move { notifier.fire(&notification).await.map(drop) })?;
    next.run(&request).await
}

async fn review(runner: &Arc<Runner>, event: PostExecute, next: Next<PostExecute>) -> Result<ToolResult> {
    let (mut result, call) = (next.run(&event).await?, &event.call);
    if matches!(result.error.as_deref(), Some("DENIED" | "INVALID_ARGS" | "PIPELINE_FAILED")) {
        return Ok(result);
    }
    let failure = dialect::failure(call, &result);
    let mut occasion = occasion(if failure.is_some() { Moment::PostToolUseFailure } else { Moment::PostToolUse }, call);
    match failure {
        Some(error) => (occasion.fields["error"], occasion.fields["is_interrupt"]) = (error.into(), false.into()),
        None => {
            occasion.fields["tool_response"] = dialect::response(call, &occasion.fields["tool_input"], &result.value)
        }
    }
    let answers = runner.fire(&occasion).await?;
    if !runner.stop(&occasion, &answers)? {
        // The tool has run, so a block is feedback beside its result.
        result
            .context
            .extend(answers.iter().filter_map(|(_, answer)| Some(runner.message(&occasion, answer.block()?))));
    }
    result.context.extend(runner.context(&occasion, &answers));
    if let Some(output) =
        answers.into_iter().rev().find_map(|(_, answer)| answer.output).filter(|_| result.error.is_none())
    {
        result.value = dialect::value(call, result.value, output);
    }
    Ok(result)
}
