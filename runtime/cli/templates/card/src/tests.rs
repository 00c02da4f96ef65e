use tenon_testing::{Rig, call, json, say};

const TURN: &str = r#"user: Greet Ada
call: my_plugin {"name":"Ada"}
result: Hello, Ada!
model: There she is.
"#;

#[test]
fn the_model_gets_a_line_and_the_view_gets_data() {
    let rig = Rig::new().with_agent();
    rig.mount(crate::PLUGIN);
    let ada = json!({"name": "Ada"});
    let meta = rig.tool("my_plugin", ada.clone()).meta;
    assert_eq!(meta, Some(json!({"name": "Ada", "letters": 3})));

    let replies = [call("my_plugin", ada), say("There she is.")];
    let turn = rig.turn("Greet Ada", replies);
    assert!(turn.ends_with(TURN), "{turn}");
    assert!(rig.last_request().system.contains(crate::GUIDANCE));
    rig.assert_unloads_cleanly();
}
