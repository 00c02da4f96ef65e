use tenon_harness::prelude::*;
use tenon_testing::Rig;

#[test]
fn it_denies_only_what_is_forbidden() {
    let rig = Rig::new().with_agent();
    rig.mount(crate::PLUGIN);
    let stand_in = Tool::new("read", async |_: Value| Ok("contents"));
    rig.get::<Tools>().register(stand_in).unwrap();

    let read = |path| rig.tool("read", json!({"path": path}));
    assert_eq!(read("notes.txt").text, "contents");
    assert_eq!(read("top-secret.txt").error.as_deref(), Some("DENIED"));
    rig.assert_unloads_cleanly();
}
