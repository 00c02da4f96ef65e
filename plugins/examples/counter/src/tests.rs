use crate::{Counter, PLUGIN};
use tenon_testing::Rig;

#[test]
fn the_count_survives_a_swap() {
    let rig = Rig::new();
    rig.mount(PLUGIN);
    let counter = rig.get::<Counter>();
    assert_eq!(counter.increment().unwrap(), 1);
    rig.mount(PLUGIN);
    assert!(rig.logs().contains("counting from 1"));
    assert_eq!(counter.increment().unwrap(), 2);
    rig.assert_unloads_cleanly();
}
