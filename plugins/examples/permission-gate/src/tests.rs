use tenon_harness::prelude::*;
use tenon_testing::Rig;

#[test]
fn only_the_named_tools_are_denied() {
    let rig = Rig::new().with_agent();
    for name in ["read", "erase"] {
        rig.get::<Tools>().register(Tool::new(name, async |_: Value| Ok("done"))).unwrap();
    }
    rig.mount_with(crate::PLUGIN, json!({"deny": ["erase"]}));
    assert_eq!(rig.tool("read", json!({})).text, "done");
    assert_eq!(rig.tool("erase", json!({})).error.as_deref(), Some("DENIED"));
    rig.assert_unloads_cleanly();
}
