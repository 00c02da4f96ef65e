use greeter_api::{Greeter, GreeterService};
use std::time::Duration;
use tenon_testing::Rig;

struct StandIn;

impl GreeterService for StandIn {
    fn greet(&self, name: &str) -> String {
        format!("Hi, {name}")
    }
}

#[test]
fn it_greets_at_once_and_then_every_two_seconds() {
    let rig = Rig::paused();
    Greeter::provide(rig.context(), StandIn).unwrap();
    rig.mount(crate::PLUGIN);
    rig.advance(Duration::from_secs(60));
    assert_eq!(rig.logs().matches("Hi, Grace").count(), 31);
    rig.assert_unloads_cleanly();
}
