use tenon_testing::{Rig, json};

#[test]
fn it_greets_by_name() {
    let rig = Rig::new().with_agent();
    rig.mount(crate::PLUGIN);
    let result = rig.tool("my_plugin", json!({"name": "Ada"}));
    assert_eq!(result.text, "Hello, Ada!");
    rig.assert_unloads_cleanly();
}
