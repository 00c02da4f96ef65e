use tenon_harness::prelude::*;
use tenon_testing::{Rig, call, say};

const TURN: &str = "user: Are you there?
call: ping {}
result: pong
model: Yes.
";

#[test]
fn it_runs_tools_until_the_model_is_done() {
    let rig = Rig::new().with_agent();
    rig.mount(crate::PLUGIN);
    assert!(rig.runtime().status().plugin("agent-loop").is_none());
    let stand_in = Tool::new("ping", async |_: Value| Ok("pong"));
    rig.get::<Tools>().register(stand_in).unwrap();

    let replies = [call("ping", json!({})), say("Yes.")];
    assert_eq!(rig.turn("Are you there?", replies), TURN);
    rig.assert_unloads_cleanly();
}
