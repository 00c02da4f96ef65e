use tenon_testing::{Rig, say};

const TURN: &str = "user: What is 6 times 7?
model: 41
context: review
model: 42
";

#[test]
fn the_model_gets_a_second_look() {
    let rig = Rig::new().with_agent();
    rig.mount(crate::PLUGIN);
    assert_eq!(rig.turn("What is 6 times 7?", [say("41"), say("42")]), TURN);
    rig.assert_unloads_cleanly();
}
