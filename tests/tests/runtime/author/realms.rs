//! Isolated services.

use crate::support::*;

fn consumer(suffix: &str) -> Step {
    Child(suffix.into(), Role::InjectsAlpha, steps![Report(steps![who(Alpha)]), undo("down")])
}

fn provider(suffix: &str) -> Step {
    Child(suffix.into(), Role::ProvidesAlpha, steps![Provide(Alpha)])
}

#[test]
fn a_private_realm_has_only_its_own_provider() {
    let in_private_realm = |label| puppet(label).does([Isolate(Alpha, None, steps![consumer("c"), Obey])]);
    let rig = Rig::new([in_private_realm("a1"), in_private_realm("b1"), puppet("r1").does([consumer("c")])]);
    rig.put(puppet("p1").provides(Alpha));
    rig.saw(&["r1.c p1"]);
    rig.tell("a1", [provider("p")]).unwrap();
    rig.saw(&["a1.c a1.p"]);
    rig.remove("p");
    rig.saw(&["r1.c down"]);
    rig.tell("a1", [dispose("child")]).unwrap();
    rig.saw(&["a1.c down"]);
    mentions(&rig.plugin("b/consumer#1").waits_for[0], &["`alpha` in realm"]);
}

#[test]
fn contexts_and_rows_with_one_label_share_a_realm() {
    let in_realm = |label| puppet(label).does([Isolate(Alpha, Some("team".into()), steps![consumer("c")])]);
    let rig =
        Rig::new([in_realm("a1"), in_realm("b1"), puppet("r1").does([consumer("c")]), puppet("p1").provides(Alpha)]);
    rig.saw(&["r1.c p1"]);
    let library = rig.load(puppet("q1").provides(Alpha));
    rig.runtime.mount(Mount::library("q", &library).isolate_named("alpha", "team")).unwrap();
    rig.saw(&["a1.c q1", "b1.c q1"]);
    rig.runtime.unmount("q").unwrap();
    rig.settle();
    assert_eq!(std::collections::BTreeSet::from_iter(rig.journal()), ["a1.c down".into(), "b1.c down".into()].into());
}

#[test]
fn a_service_can_emit_to_its_own_realm_only() {
    let hear = |place| listen(Emit, steps![note(place)]);
    let rig = Rig::new([puppet("a1").does([hear("outside"), Isolate(Alpha, None, steps![hear("inside"), Obey])])]);
    rig.tell("a1", [OnlyRealm(Alpha, steps![Dispatch(Emit)])]).unwrap();
    rig.saw(&["a1 inside"]);
    rig.tell("a1", [Dispatch(Emit)]).unwrap();
    rig.saw(&["a1 outside", "a1 inside"]);
}

#[test]
fn a_plugin_with_a_private_realm_swaps_whole() {
    let build = |label| puppet(label).does([Isolate(Alpha, None, steps![consumer("c"), provider("p")])]);
    let rig = Rig::new([build("a1")]);
    assert_eq!(changed(rig.put(build("a2"))).swapped, ["a"]);
    rig.saw(&["a1.c a1.p", "a2.c a2.p", "a1.c down"]);
}
