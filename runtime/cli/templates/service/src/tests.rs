use crate::Tally;
use tenon_testing::Rig;

#[test]
fn the_total_survives_a_swap() {
    let rig = Rig::new();
    rig.mount(crate::PLUGIN);
    let tally = rig.get::<Tally>();
    assert_eq!(tally.add(2).unwrap(), 2);
    rig.mount(crate::PLUGIN);
    assert_eq!(tally.add(3).unwrap(), 5);
    rig.assert_unloads_cleanly();
}
