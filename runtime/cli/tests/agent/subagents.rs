//! Delegation.

use crate::host::{Host, Nothing, Trace};
use crate::server::Request;
use crate::support::*;
use std::fs;
use tenon_harness::approval::{ApprovalRequest, Verdict};
use tenon_harness::prelude::*;
use tenon_harness::subagent::*;
use tenon_runtime::block_on;

const ENABLED: &str = "- { id: tool-subagent, disabled: false }\n";

fn sandbox(patch: &str) -> Sandbox {
    let sandbox = Sandbox::plain(&[]);
    sandbox.patch(&format!("{ENABLED}{patch}"));
    sandbox
}

fn delegate(request: Request, prompts: &[&str]) -> Request {
    let calls = Vec::from_iter(prompts.iter().map(|prompt| json!({"description": "d", "prompt": prompt}).to_string()));
    request.call(&Vec::from_iter(calls.iter().map(|arguments| ("subagent", arguments.as_str()))))
}

#[test]
fn subagents_run_at_once_with_the_parents_model_and_report_in_order() {
    let sandbox = sandbox("");
    let run = sandbox.start(&["--model", "deepseek/chosen", "go"]);
    delegate(sandbox.model.next(), &["a", "b"]);
    let mut children = [sandbox.model.next(), sandbox.model.next()];
    children.sort_by_key(Request::last_text);
    let [a, b] = children;
    assert_eq!((&a.texts()[1..], &a.json()["model"]), (&["a".to_owned()][..], &json!("chosen")));
    b.ok(&crate::server::event(json!({"content": "Half of B"}), Some("length")));
    a.say("A is done.");
    let texts = sandbox.model.next().say("ok").texts();
    assert_eq!(run.succeeds(), "ok\n");
    assert_eq!(texts[3], "A is done.");
    ["Error: ", "MAX_TOKENS", "Half of B"].into_iter().for_each(|part| assert_contains(&texts[4], part));
    let child = &sandbox.logged("tool/result")[0]["meta"]["session"];
    assert!(sandbox.logged("subagent/started").iter().any(|it| it["session"] == *child && it["callId"] == "c0"));
    assert_eq!(sandbox.start(&["--list"]).succeeds().lines().count(), 1);
}

#[test]
fn the_provider_is_swapped_while_a_subagent_runs() {
    let sandbox = sandbox("");
    let run = sandbox.start(&["earlier"]);
    sandbox.model.next().say("Noted.");
    run.succeeds();
    let run = sandbox.start_verbose(&["--resume", "last", "go"]);
    delegate(sandbox.model.next(), &["blank"]);
    let child = sandbox.model.next();
    let fork = "- { id: subagent, config: { provider: fork } }\n- { id: subagent-spawn, disabled: true }";
    run.swap("subagent-spawn", || sandbox.patch(&format!("{ENABLED}{fork}")));
    assert_eq!(child.say("One.").texts()[1..], ["blank"]);
    assert_eq!(delegate(sandbox.model.next(), &["informed"]).last_text(), "One.");
    assert_eq!(sandbox.model.next().say("Two.").texts()[1..], ["earlier", "Noted.", "informed"]);
    let request = sandbox.model.next().call(&[("subagent", r#"{"description":"d","prompt":"p","provider":"spawn"}"#)]);
    assert_eq!(request.last_text(), "Two.");
    assert_contains(&sandbox.model.next().say("ok").last_text(), "no subagent provider `spawn` (there are: fork)");
    run.succeeds();
}

#[test]
fn depth_and_number_are_limited() {
    for (config, levels, cause) in [("", 3, "3 deep at most"), ("maxRunning: 1", 1, "1 subagents are running")] {
        let sandbox = sandbox(&format!("- {{ id: subagent, config: {{ {config} }} }}"));
        let run = sandbox.start(&["go"]);
        (0..=levels).for_each(|_| drop(delegate(sandbox.model.next(), &["deeper"])));
        assert_contains(&sandbox.model.next().say("up").last_text(), cause);
        (0..levels).for_each(|_| assert_eq!(sandbox.model.next().say("up").last_text(), "up"));
        run.succeeds();
    }
}

#[test]
fn a_signal_ends_the_subagents_turn_too() {
    let sandbox = sandbox("");
    let run = sandbox.start(&["go"]);
    delegate(sandbox.model.next(), &["wait"]);
    let _open = sandbox.model.next();
    run.signal("INT");
    run.fails(130, "ABORTED");
    assert_eq!(sandbox.logs().len(), 2);
    for log in sandbox.logs() {
        assert_contains(fs::read_to_string(log).unwrap().lines().last().unwrap(), "aborted");
    }
}

fn task(host: &Host, provider: &str) -> Delegation {
    let (parent, provider) = (host.agent.clone(), Some(provider.into()));
    Delegation { parent, call_id: None, provider, description: "d".into(), prompt: "task".into() }
}

#[test]
fn a_subagent_has_no_more_rights_than_its_parent_and_goes_with_it() -> Result<()> {
    let host = Host::replying(json!([{"calls": [{"name": "hidden"}, {"name": "risky"}]}, {"text": "done"}]));
    let (subagents, trace) = (host.ctx.get::<Subagents>()?, Trace::default());
    for name in ["hidden", "risky"] {
        host.tools.register(Tool::new(name, async |_: Nothing| Ok("ran".to_owned())))?;
    }
    let restriction = tenon_harness::tools::Restriction { allow: None, deny: vec!["hidden".into()] };
    host.agent.scope(&host.ctx, |scope| scope.get::<Tools>()?.restrict(restriction).map(drop))?;
    host.ctx.intercept(async |_: PreExecute, _| Ok(Decision::Ask("why".into())))?;
    host.ctx.intercept(async |_: ApprovalRequest, _| Ok(Verdict::AllowedOnce))?;
    let (agents, ended) = (host.agents.clone(), trace.clone());
    host.ctx.on_async(async move |start: SubagentStart| {
        agents.inject(&start.agent.session, Message::context("test", "hint"))
    })?;
    host.ctx.on(move |SubagentEnd(report)| {
        ended.note(report.output);
        Ok(())
    })?;

    let child = block_on(subagents.run(task(&host, "spawn")))?.agent.session;
    let history = host.history(&child);
    assert_eq!((&history[..2], trace.all()), (&["hint".to_owned(), "task".into()][..], vec!["done".into()]));
    assert_contains(&history[3], "there is no tool `hidden`");
    assert_contains(&history[4], "nobody to ask");

    let sessions = host.sessions.clone();
    let open = Callback::new(move |_| Ok(sessions.create(None, None)?.id));
    subagents.register_provider("orphan", SubagentProvider { open })?;
    assert_contains(&block_on(subagents.run(task(&host, "orphan"))).unwrap_err().to_string(), "not its parent's child");

    host.sessions.delete(host.id())?;
    assert!(host.sessions.describe(&child).is_err());
    Ok(())
}

#[test]
fn giving_up_on_a_task_cancels_its_subagent() -> Result<()> {
    let (host, trace) = (Host::replying(json!([{"calls": [{"name": "wait"}]}])), Trace::default());
    let (began, subagents) = (trace.clone(), host.ctx.get::<Subagents>()?);
    host.tools.register(Tool::new("wait", async move |_: Nothing| {
        began.note("waiting");
        std::future::pending::<Result<()>>().await
    }))?;
    let task = task(&host, "spawn");
    let running = host.ctx.spawn(async move { subagents.run(task).await.map(drop) })?;
    trace.wait_for("waiting");
    block_on(running.dispose().into_future());
    let child = host.sessions.last::<Delegated>(host.id())?.unwrap().session;
    let end = block_on(host.agents.when_idle(&child))?;
    assert_eq!(end, Some(tenon_harness::agent::TurnEnd::Aborted { cause: "parent".into() }));
    Ok(())
}

#[test]
fn a_background_subagent_is_a_job() {
    let sandbox = Sandbox::with(&[]);
    let run = sandbox.start(&["go"]);
    sandbox.model.next().call(&[("subagent", r#"{"description":"d","prompt":"aside","run_in_background":true}"#)]);
    let mut both = [sandbox.model.next(), sandbox.model.next()];
    both.sort_by_key(Request::last_text);
    let [parent, child] = both;
    assert_eq!(child.say("Done aside.").last_text(), "aside");
    let inputs = || fs::read_to_string(sandbox.log()).unwrap().matches("inbox/added").count();
    tenon_tests::wait_until("the notice", || inputs() == 2);
    assert_contains(&parent.call(&[("job_output", r#"{"job_id":"subagent-1"}"#)]).last_text(), "subagent-1");
    assert!(sandbox.model.next().say("ok").texts().iter().any(|text| text.starts_with("Done aside.")));
    run.succeeds();
}

#[test]
fn a_subagent_keeps_to_a_narrowed_sandbox() {
    let sandbox = Sandbox::with(&[]);
    let header = json!({"version": 1, "id": "s", "createdAt": 0, "cwd": sandbox.root.join("work")});
    let mode = json!({"type": "sandbox/mode", "seq": 0, "time": 0, "data": {"mode": "read-only"}});
    sandbox.write("home/sessions/s/log.jsonl", format!("{header}\n{mode}\n"));
    let run = sandbox.start(&["--resume", "s", "go"]);
    delegate(sandbox.model.next(), &["write"]);
    sandbox.model.next().call(&[("write", r#"{"file_path":"new","content":""}"#)]);
    assert_contains(&sandbox.model.next().say("I could not.").last_text(), "read-only");
    sandbox.model.next().say("ok");
    run.succeeds();
    assert!(!sandbox.root.join("work/new").exists());
}
