use tenon_testing::{Rig, json};

#[test]
fn it_greets_by_name() {
    let rig = Rig::new().with_agent();
    rig.mount(crate::PLUGIN);
    assert_eq!(rig.tool("greet", json!({"name": "Ada"})).text, "Hello, Ada!");
    assert_eq!(rig.tool("greet", json!({})).error.as_deref(), Some("INVALID_ARGS"));
    rig.assert_unloads_cleanly();
}
