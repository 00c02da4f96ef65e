use tenon_testing::Rig;

#[test]
fn it_says_hello() {
    let rig = Rig::new();
    rig.mount(crate::PLUGIN);
    assert!(rig.logs().contains("Hello from a plugin!"));
    rig.assert_unloads_cleanly();
}
