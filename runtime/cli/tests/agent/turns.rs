//! Input, cancels, and the loop's events.

use crate::host::{Host, Nothing, Trace};
use crate::support::assert_contains;
use tenon_harness::agent::{Admission, ChooseModel, PreStep, Recovery, RequestFailed, TurnEnd, TurnStopping};
use tenon_harness::llm::{ModelSettings, Request};
use tenon_harness::prelude::*;
use tenon_harness::prompt::Assemble;
use tenon_runtime::block_on;
use tenon_sdk::futures_lite::future;

/// Adds the tool `wait`, which blocks its thread until `release` is noted.
fn waiting(host: &Host) -> Result<Trace> {
    let trace = Trace::default();
    let shared = trace.clone();
    host.tools.register(Tool::new("wait", async move |Nothing {}| {
        shared.note("waiting");
        shared.wait_for("release");
        Ok("waited")
    }))?;
    Ok(trace)
}

#[test]
fn each_kind_of_input_comes_when_it_is_due() -> Result<()> {
    let host =
        Host::replying(json!([{"calls": [{"name": "wait"}]}, {"text": "one"}, {"text": "two"}, {"text": "three"}]));
    let (trace, id) = (waiting(&host)?, host.id());
    host.agents.inject(id, Message::context("test", "injected"))?;
    assert!(host.agents.running()?.is_empty());
    host.agents.followup(id, "first")?;
    trace.wait_for("waiting");
    host.agents.followup(id, "second")?;
    host.agents.followup(id, "third")?;
    host.agents.steer(id, Message::user("steered"))?;
    trace.note("release");
    assert_eq!(host.idle(), TurnEnd::Completed);
    assert_eq!(
        host.history(id),
        ["injected", "first", "", "waited", "steered", "one", "second", "two", "third", "three"]
    );
    assert_eq!(host.logged("turn/end").len(), 3);
    Ok(())
}

#[test]
fn steering_is_never_left_waiting() -> Result<()> {
    let host = Host::replying(json!(vec![json!({"text": "ok"}); 60]));
    std::thread::scope(|threads| {
        for sender in 0..3 {
            let host = &host;
            threads.spawn(move || {
                for number in 0..20 {
                    let text = format!("{sender}.{number}");
                    host.agents.steer(host.id(), Message::user(&text)).unwrap();
                    assert_eq!(host.idle(), TurnEnd::Completed);
                    assert_eq!(host.history(host.id()).iter().filter(|seen| **seen == text).count(), 1);
                }
            });
        }
    });
    Ok(())
}

#[test]
fn a_cancel_does_not_wait_for_a_tool_that_ignores_it() -> Result<()> {
    let host = Host::replying(json!([{"calls": [{"name": "wait"}, {"name": "wait"}]}, {"text": "next"}]));
    let (trace, id) = (waiting(&host)?, host.id());
    host.agents.followup(id, "go")?;
    trace.wait_for("waiting");
    host.agents.followup(id, "discarded")?;
    assert!(host.sessions.delete(id).is_err());
    host.agents.cancel(id, "user", false)?;
    assert_eq!(host.turn("after"), TurnEnd::Completed);
    trace.note("release");
    let codes = Vec::from_iter(host.logged("tool/result").iter().map(|result| result["error"].clone()));
    assert_eq!(codes, ["ABORTED", "ABORTED_BEFORE_DISPATCH"]);
    assert_eq!(host.logged("turn/end")[0], json!({"turn": 1, "reason": "aborted", "cause": "user"}));
    assert_eq!(host.history(id)[4..], ["after", "next"]);
    Ok(())
}

#[test]
fn listeners_reject_choose_recover_and_prolong() -> Result<()> {
    let host = Host::replying(json!([{"text": "one"}, {"calls": [{"name": "conclude"}]}]));
    host.tools.register(Tool::with_call("conclude", async |Nothing {}, call: Call| {
        call.conclude_turn();
        Ok("concluded")
    }))?;
    host.ctx.intercept(async |step: PreStep, next: Next<PreStep>| match step.messages[0].text().as_str() {
        "forbidden" => Ok(Admission::Reject("no".into())),
        "breaks" => bail!("broken"),
        _ => next.run(&step).await,
    })?;
    host.ctx.intercept(async |ChooseModel { attempt, settings, .. }, _| {
        Ok(if attempt == 1 { ModelSettings { provider: "absent".into(), ..settings } } else { settings })
    })?;
    host.ctx
        .on_async(async |failed: RequestFailed| Ok((failed.failure.code == "NO_ADAPTER").then_some(Recovery::Retry)))?;
    let agents = host.agents.clone();
    host.ctx.on_async(async move |TurnStopping { agent, continuations, .. }| {
        (continuations == 0).then(|| agents.steer(&agent.session, Message::user("go on"))).transpose().map(drop)
    })?;
    assert_eq!(host.turn("forbidden"), TurnEnd::Blocked { message: "no".into() });
    assert!(matches!(host.turn("breaks"), TurnEnd::Error(failure) if failure.message.contains("broken")));
    assert_eq!(host.turn("go"), TurnEnd::Completed);
    assert_eq!(host.history(host.id()), ["go", "one", "go on", "", "concluded"]);
    Ok(())
}

#[test]
fn a_cancel_stops_a_turn_that_never_has_to_wait() {
    let host = Host::replying(json!(vec![json!({"calls": [{"name": "unknown"}]}); 3]));
    let (agents, session) = (host.agents.clone(), host.id().to_owned());
    host.ctx.on(move |_: tenon_harness::tools::Finished| agents.cancel(&session, "hook", false)).unwrap();
    assert_eq!(host.turn("go"), TurnEnd::Aborted { cause: "hook".into() });
    assert_eq!(host.logged("step/start").len(), 1);
}

#[test]
fn work_between_turns_holds_input_back_and_can_be_cancelled() -> Result<()> {
    let host = Host::replying(json!([{"text": "one"}, {"text": "two"}]));
    let (agents, id) = (&host.agents, host.id());
    let endless = || Callback::new_async(async |()| std::future::pending().await);
    for (prompt, is_cancelled) in [("first", true), ("second", false)] {
        let (turns, mut work) = (host.logged("turn/start").len(), Box::pin(agents.between_turns(id, endless())));
        assert!(block_on(future::poll_once(&mut work)).is_none());
        agents.followup(id, prompt)?;
        assert_contains(&block_on(agents.between_turns(id, endless())).unwrap_err().to_string(), "is running");
        assert_eq!((agents.running()?, host.logged("turn/start").len()), (vec![id.to_owned()], turns));
        if is_cancelled {
            agents.cancel(id, "user", true)?;
            assert_contains(&block_on(&mut work).unwrap_err().to_string(), "cancelled");
        }
        drop(work);
        assert_eq!(host.idle(), TurnEnd::Completed);
    }
    block_on(agents.between_turns(id, Callback::new(|()| Ok(()))))?;
    assert!(agents.running()?.is_empty());
    assert_eq!(host.history(id), ["first", "one", "second", "two"]);
    Ok(())
}

#[test]
fn listeners_that_come_later_shape_the_prompt_and_read_the_request() -> Result<()> {
    let (host, trace) = (Host::replying(json!([{"text": "one"}, {"text": "two"}])), Trace::default());
    host.tools.register(Tool::new("idle", async |Nothing {}| Ok(())))?;
    host.turn("first");
    host.ctx.get::<SystemPrompt>()?.section("late", Section::new(1, "Late."))?;
    host.ctx.intercept(async |Assemble { mut sections, .. }, _| {
        sections.push(("model".into(), Section::new(0, "You are {{model}}.")));
        Ok(sections)
    })?;
    let (sessions, seen) = (host.sessions.clone(), trace.clone());
    host.ctx.intercept(async move |request: Request, next: Next<Request>| {
        let header = request.header(&sessions)?;
        seen.note(format!("{} {}", header.system, header.tools[0].name));
        next.run(&request).await
    })?;
    assert_eq!(host.turn("second"), TurnEnd::Completed);
    assert_eq!(trace.all(), ["Late.\n\nYou are replay. idle"]);
    Ok(())
}
