//! The tool pipeline, and the system prompt.

use crate::host::{Host, Nothing, Trace};
use crate::support::assert_contains;
use std::time::Duration;
use tenon_harness::approval::{ApprovalRequest, Verdict};
use tenon_harness::prelude::*;
use tenon_harness::prompt::Audience;
use tenon_harness::tools::{Execute, Finished, Guard, Restriction};
use tenon_runtime::block_on;

#[derive(Deserialize, JsonSchema)]
struct Number {
    n: u8,
}

fn constant(name: &str, text: &'static str) -> Tool<Nothing, &'static str> {
    Tool::new(name, async move |Nothing {}| Ok(text))
}

fn codes(results: &[ToolResult]) -> Vec<&str> {
    results.iter().map(|result| result.error.as_deref().unwrap_or("ok")).collect()
}

#[test]
fn the_stages_come_in_order_and_malformed_calls_meet_none() -> Result<()> {
    let (host, trace) = (Host::new(), Trace::default());
    let [body, pre, ask, guard, around, post, seen] = [(); 7].map(|()| trace.clone());
    let double = Tool::new("double", async move |Number { n }| {
        body.note("body");
        Ok(n * 2)
    });
    host.tools.register(double.render(|_, value| format!("= {value}")).meta(|args, _| json!(args.n)))?;
    host.ctx.intercept(async move |_: PreExecute, _| {
        pre.note("pre");
        Ok(Decision::Ask("why".into()))
    })?;
    host.ctx.intercept(async move |request: ApprovalRequest, _| {
        ask.note(format!("ask {}", request.call.arguments));
        Ok(Verdict::AllowedForSession)
    })?;
    host.ctx.on(move |Guard(call)| {
        guard.note("guard");
        Ok((call.arguments["n"] == 13).then(|| "unlucky".into()))
    })?;
    host.ctx.intercept(async move |Execute(call), next: Next<Execute>| {
        around.note("around");
        next.run(&Execute(ToolCall { arguments: json!({"n": 100}), ..call })).await
    })?;
    host.ctx.intercept(async move |PostExecute { result, .. }, _| {
        post.note(format!("post {}", result.text));
        Ok(ToolResult { value: json!(5), ..result })
    })?;
    host.ctx.on(move |Finished { result, .. }| {
        seen.note(format!("result {}", result.error.unwrap_or(result.text)));
        Ok(())
    })?;

    host.execute(&[("double", r#"{"n":300}"#), ("double", r#"{"n":2}"#), ("double", r#"{"n":13}"#)]);
    let expected = "result INVALID_ARGS, pre, ask {\"n\":2}, guard, around, body, post = 4, result = 5, \
        pre, guard, post Error: unlucky, result DENIED";
    assert_eq!(trace.all().join(", "), expected);
    assert_eq!(host.logged("tool/result")[1], json!({"callId": "1", "text": "= 5", "meta": 2}));
    Ok(())
}

#[test]
fn a_call_is_refused_if_nobody_approves_or_a_gate_breaks() -> Result<()> {
    let host = Host::new();
    ["asked", "broken"].into_iter().try_for_each(|name| host.tools.register(constant(name, "ran")))?;
    host.ctx.intercept(async |PreExecute(call), _| match call.name.as_str() {
        "asked" => Ok(Decision::Ask("why".into())),
        _ => bail!("the gate is broken"),
    })?;
    assert_eq!(codes(&host.execute(&[("asked", ""), ("broken", "")])), ["DENIED", "PIPELINE_FAILED"]);
    assert_eq!(host.logged("approval/decided")[0]["verdict"], "unavailable");
    Ok(())
}

#[test]
fn tools_that_misbehave_give_errors() -> Result<()> {
    let (host, trace) = (Host::new(), Trace::default());
    let stuck = trace.clone();
    let blocks = Tool::new("blocks", async move |Nothing {}| {
        stuck.wait_for("release");
        Ok(())
    });
    host.tools.register(blocks.timeout(Duration::from_millis(20)))?;
    host.tools.register(Tool::<_, ()>::new("panics", async |Nothing {}| panic!("on purpose")))?;
    host.tools.register(constant("lies", "text").output(json!({"type": "integer"})))?;
    let raw = Tool::new("raw", async |args: Value| Ok(args));
    host.tools.register(raw.parameters(json!({"properties": {"a": true, "b": {"minimum": 1}}})))?;
    let results = host.execute(&[("blocks", ""), ("panics", ""), ("lies", ""), ("raw", r#"{"b":0}"#), ("raw", "")]);
    trace.note("release");
    assert_eq!(codes(&results), ["TOOL_TIMEOUT", "TOOL_PANICKED", "INVALID_TOOL_OUTPUT", "INVALID_ARGS", "ok"]);
    assert_contains(&host.tools.list(None)?[3].parameters, r#""a":{}"#);
    assert!(host.tools.register(constant("no name", "")).is_err() && host.tools.register(constant("raw", "")).is_err());
    Ok(())
}

#[test]
fn safe_calls_overlap_in_a_rolling_pool_and_others_run_alone() -> Result<()> {
    let (host, trace) = (Host::new(), Trace::default());
    let shared = trace.clone();
    let tool = Tool::with_call("work", async move |Number { n }, call: Call| {
        if n == 1 {
            shared.wait_for("3");
            call.add_context(Message::context("test", "context"));
        }
        shared.note(n.to_string());
        Ok(n)
    });
    host.tools.register(tool.parallel_if(|args| args.n != 4))?;
    let arguments = [1, 2, 3, 4, 5].map(|n| json!({"n": n}).to_string());
    host.execute(&arguments.each_ref().map(|arguments| ("work", arguments.as_str())));
    assert_eq!(trace.all(), ["2", "3", "1", "4", "5"]);
    assert_eq!(host.history(host.id()), ["1", "2", "3", "4", "5", "context"]);
    Ok(())
}

#[test]
fn long_text_goes_to_a_file() -> Result<()> {
    let (host, text) = (Host::new(), format!("start{}end", "长".repeat(1000)));
    let long = text.clone();
    host.tools.register(Tool::new("long", async move |Nothing {}| Ok(long)))?;
    let shown = host.execute(&[("long", "")]).remove(0).text;
    assert!(shown.starts_with("start") && shown.ends_with("end") && shown.len() < 1000, "{shown}");
    assert_eq!(std::fs::read_to_string(shown.split(" is in ").nth(1).unwrap().split(" …]").next().unwrap())?, text);
    Ok(())
}

#[test]
fn a_scope_shadows_restricts_is_inherited_and_ends_with_its_conversation() -> Result<()> {
    let host = Host::new();
    ["a", "b"].into_iter().try_for_each(|name| host.tools.register(constant(name, "global")))?;
    let deny = |name: &str| Restriction { allow: None, deny: vec!["a".into(), name.into()] };
    assert!(host.tools.restrict(deny("b")).is_err());
    host.agent.scope(&host.ctx, |scope| {
        let tools = scope.get::<Tools>()?;
        assert!(tools.restrict(deny("c")).is_err() && tools.restrict(Restriction::default()).is_err());
        tools.restrict(deny("b"))?;
        tools.register(constant("a", "mine"))
    })?;
    let names =
        |agent: &Agent| String::from_iter(host.tools.list(Some(agent.clone())).unwrap().into_iter().map(|it| it.name));
    let (child, stranger) = (host.sessions.create(None, Some(host.id().into()))?, host.sessions.create(None, None)?);
    assert_eq!([&host.agent, &child.agent(), &stranger.agent()].map(names), ["a", "a", "ab"]);
    let results = host.execute(&[("a", ""), ("b", "")]);
    assert_eq!((results[0].text.as_str(), codes(&results)[1]), ("mine", "UNKNOWN_TOOL"));
    host.sessions.delete(host.id())?;
    tenon_tests::wait_until("the scope to end", || names(&host.agent) == "ab");
    Ok(())
}

#[test]
fn sections_go_by_order_and_name() -> Result<()> {
    let host = Host::new();
    let prompt = host.ctx.get::<SystemPrompt>()?;
    let settings = host.ctx.get::<Llm>()?.resolve(Default::default())?;
    let assemble = || {
        block_on(prompt.assemble(Audience { agent: host.agent.clone(), settings: settings.clone(), tools: Vec::new() }))
    };
    prompt.section("z", Section::new(1, r"z \{{x}}"))?;
    prompt.section("b", Section::new(2, "b {{ model }}"))?;
    prompt.section("a", Section::new(2, "a"))?;
    prompt.section("hidden", Section::new(0, "about a tool").about_tool("absent"))?;
    assert_eq!(assemble()?, "z {{x}}\n\na\n\nb replay");
    prompt.section("typo", Section::new(3, "{{modle}}"))?;
    assert_contains(&format!("{:#}", assemble().unwrap_err()), "section `typo`: `modle`");
    prompt.section("all", Section { complete: true, ..Section::new(9, "only this") })?;
    assert_eq!(assemble()?, "only this");
    Ok(())
}
