use greeter_api::Greeter;
use tenon_testing::{Rig, json};

#[test]
fn the_greeting_comes_from_the_config() {
    let rig = Rig::new();
    rig.mount_with(crate::PLUGIN, json!({"greeting": "Salut"}));
    assert_eq!(rig.get::<Greeter>().greet("Ada").unwrap(), "Salut, Ada!");
    rig.assert_unloads_cleanly();
}
