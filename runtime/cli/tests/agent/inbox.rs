//! Queued input that is withdrawn, or held after a cancel.

use crate::host::{Host, Nothing, Trace};
use crate::support::assert_contains;
use tenon_harness::agent::TurnEnd;
use tenon_harness::prelude::*;
use tenon_harness::record::{InboxAdded, Logged};

/// Queues a prompt, and gives the number of its record.
fn queue(host: &Host, text: &str) -> Result<u64> {
    host.agents.followup(host.id(), text)?;
    Ok(host.sessions.latest(host.id(), InboxAdded::TYPE)?.unwrap().seq)
}

#[test]
fn input_is_withdrawn_once_and_only_before_a_turn_takes_it() -> Result<()> {
    let (host, trace) = (Host::replying(json!([{"calls": [{"name": "wait"}]}, {"text": "next"}])), Trace::default());
    let in_tool = trace.clone();
    host.tools.register(Tool::new("wait", async move |Nothing {}| {
        in_tool.note("waiting");
        std::future::pending::<Result<()>>().await
    }))?;
    let taken = queue(&host, "taken")?;
    trace.wait_for("waiting");
    let (withdrawn, held) = (queue(&host, "withdrawn")?, queue(&host, "held")?);
    host.agents.withdraw(host.id(), withdrawn)?;
    host.agents.cancel(host.id(), "user", false)?;
    host.idle();
    assert_eq!(host.logged("inbox/held"), [json!({"seqs": [held]})]);
    assert_eq!(host.turn("after"), TurnEnd::Completed);
    assert!(!host.history(host.id()).iter().any(|text| text == "withdrawn" || text == "held"));

    let fork = host.sessions.fork(host.id(), None, None)?.id;
    let refusal = |session: &str, seq| format!("{:#}", host.agents.withdraw(session, seq).unwrap_err());
    assert_contains(&refusal(&fork, held), "no input of this conversation");
    assert_contains(&refusal(host.id(), taken + 1), "no input of this conversation");
    assert_contains(&refusal(host.id(), taken), "already taken");
    assert_contains(&refusal(host.id(), withdrawn), "already withdrawn");
    host.agents.withdraw(host.id(), held)
}

#[test]
fn a_withdrawal_that_races_with_a_turn_either_fails_or_keeps_the_input_from_the_model() -> Result<()> {
    let host = Host::replying(json!(vec![json!({"text": "ok"}); 100]));
    for round in 0..100 {
        let text = format!("prompt {round}");
        let seq = queue(&host, &text)?;
        std::thread::sleep(std::time::Duration::from_micros(round * 10));
        let is_withdrawn = host.agents.withdraw(host.id(), seq).is_ok();
        tenon_runtime::block_on(host.agents.when_idle(host.id()))?;
        assert_eq!(host.history(host.id()).contains(&text), !is_withdrawn, "{text}");
    }
    Ok(())
}
