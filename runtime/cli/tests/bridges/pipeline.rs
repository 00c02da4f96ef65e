//! What the bridges need of the tool pipeline.

use crate::host::{Host, Nothing, Trace};
use crate::support::assert_contains;
use tenon_harness::approval::{ApprovalRequest, Verdict};
use tenon_harness::prelude::*;
use tenon_harness::tools::{Guard, Prepare, Prepared, Rewrite, ToolEntry, ToolsChanged};

#[derive(Deserialize, JsonSchema)]
struct Number {
    n: u8,
}

/// Multiplies every `n` by ten, once.
fn rewrite(host: &Host, decision: Decision) -> Result<Effect> {
    host.ctx.intercept(async move |Prepare { call, .. }, _| {
        let arguments = json!({"n": call.arguments["n"].as_u64().map(|n| n * 10)});
        Ok(Prepared { rewrite: Some(Rewrite { arguments, by: "tenfold".into() }), decision, context: Vec::new() })
    })
}

#[test]
fn rewritten_arguments_are_validated_and_are_what_every_gate_sees() -> Result<()> {
    let (host, trace) = (Host::new(), Trace::default());
    let [gate, user, guard] = [(); 3].map(|()| trace.clone());
    host.tools.register(Tool::new("echo", async |Number { n }| Ok(n)))?;
    rewrite(&host, Decision::Ask("one".into()))?;
    host.ctx.intercept(async move |PreExecute(call), _| {
        gate.note(format!("gate {}", call.arguments["n"]));
        Ok(if call.arguments["n"] == 20 { Decision::Deny("no".into()) } else { Decision::Ask("two".into()) })
    })?;
    host.ctx.intercept(async move |ApprovalRequest { call, reason }, _| {
        user.note(format!("ask {} ({reason})", call.arguments["n"]));
        Ok(Verdict::AllowedOnce)
    })?;
    host.ctx.on(move |Guard(call)| {
        guard.note(format!("guard {}", call.arguments["n"]));
        Ok(None)
    })?;
    let results = host.execute(&[("echo", r#"{"n":1}"#), ("echo", r#"{"n":2}"#), ("echo", r#"{"n":30}"#)]);
    assert_eq!([&results[0].text, &results[1].text], ["10", "Error: no"]);
    assert_contains(&results[2].text, "invalid arguments after a rewrite by tenfold: /n");
    assert_eq!(trace.all(), ["gate 10", "ask 10 (one; two)", "guard 10", "gate 20"]);
    assert_eq!(host.logged("tool/rewritten")[0], json!({"callId": "0", "arguments": {"n": 10}, "by": "tenfold"}));
    Ok(())
}

#[test]
fn a_call_that_a_rewrite_makes_unsafe_runs_alone() -> Result<()> {
    let (host, trace) = (Host::new(), Trace::default());
    let (body, gate) = (trace.clone(), trace.clone());
    let tool = Tool::new("work", async move |Number { n }| {
        body.note(format!("{n} began"));
        body.wait_for("20 passed");
        // Time for a body that is wrongly let in to begin.
        std::thread::sleep(std::time::Duration::from_millis(30));
        body.note(format!("{n} ended"));
        Ok(())
    });
    host.tools.register(tool.parallel_if(|args| args.n != 20))?;
    rewrite(&host, Decision::Allow)?;
    host.ctx.on(move |Guard(call)| {
        gate.note(format!("{} passed", call.arguments["n"]));
        Ok(None)
    })?;
    host.execute(&[("work", r#"{"n":1}"#), ("work", r#"{"n":2}"#), ("work", r#"{"n":3}"#)]);
    let bodies = Vec::from_iter(trace.all().into_iter().filter(|note| !note.ends_with("passed")));
    assert_eq!(bodies.join(", "), "10 began, 10 ended, 20 began, 20 ended, 30 began, 30 ended");
    Ok(())
}

#[test]
fn a_change_is_announced_and_is_in_the_very_next_list() -> Result<()> {
    let (host, trace) = (Host::new(), Trace::default());
    let (heard, names) = (trace.clone(), || host.tools.names(Some(host.agent.clone())).unwrap());
    host.ctx.on(move |ToolsChanged| {
        heard.note("changed");
        Ok(())
    })?;
    for _ in 0..50 {
        assert!(names().is_empty());
        let (name, entry) = Tool::new("new", async |Nothing {}| Ok(())).into_entry()?;
        let added = host.ctx.registry::<ToolEntry>()?.add(&name, entry)?;
        assert_eq!(names(), ["new"]);
        added.dispose();
    }
    trace.wait_for("changed");
    Ok(())
}
