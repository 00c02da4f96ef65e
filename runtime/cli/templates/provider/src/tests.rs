use tenon_testing::{Rig, json};

#[test]
fn it_answers_each_turn() {
    let rig = Rig::new().with_agent();
    rig.mount(crate::PLUGIN);
    rig.configure("llm", json!({"provider": crate::PROVIDER}));
    assert_eq!(rig.turn("Hi", []), "user: Hi\nmodel: You said: Hi\n");
    assert_eq!(rig.turn("Bye", []), "user: Bye\nmodel: You said: Bye\n");
    rig.assert_unloads_cleanly();
}
