use tenon_testing::{Rig, json};

#[test]
fn the_model_can_load_it() {
    let rig = Rig::new().with_agent();
    rig.mount(crate::PLUGIN);
    let loaded = rig.tool("skill", json!({"name": "my-plugin"}));
    assert!(loaded.text.contains("in the imperative"), "{loaded:?}");
    rig.assert_unloads_cleanly();
}
