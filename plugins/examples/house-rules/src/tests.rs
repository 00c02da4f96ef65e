use tenon_testing::{Rig, call, json, say};

const TURN: &str = r#"user: Commit this
call: house_rule_check {"message":"Fix it"}
result: {"ok":false,"reason":"the message names no issue, such as #123"}
call: house_rule_check {"message":"Fix #7"}
result: {"ok":true}
model: Committed.
"#;

#[test]
fn the_model_is_told_the_rule_and_can_check_it() {
    let rig = Rig::new().with_agent();
    rig.mount(crate::PLUGIN);
    let check = |message| call("house_rule_check", json!({"message": message}));
    assert_eq!(rig.turn("Commit this", [check("Fix it"), check("Fix #7"), say("Committed.")]), TURN);
    assert!(rig.last_request().system.contains(crate::RULE));
    rig.assert_unloads_cleanly();
}
