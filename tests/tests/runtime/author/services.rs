//! Providing, injecting and looking up services.

use crate::support::*;

#[test]
fn a_consumer_waits_until_its_provider_has_finished_applying() {
    let rig = Rig::new([puppet("b1").injects(Alpha).noting()]);
    let provider = puppet("a1").provides(Alpha).does([wait("init")]).noting();
    rig.during(
        || rig.put(provider),
        "a1 at init",
        || {
            assert_eq!(rig.states(), ["a LOADING", "b PENDING"]);
            assert_eq!(kind_of(rig.ask(Alpha, [Who])), ErrorKind::Unavailable);
        },
    );
    rig.saw(&["a1 at init", "a1 up", "b1 up"]);
}

#[test]
fn plugins_that_come_in_the_wrong_order_each_apply_once_in_the_right_one() {
    let rig = Rig::new([]);
    rig.put(puppet("a1").injects(Gamma).provides(Alpha).noting());
    rig.put(puppet("b1").injects(Alpha).injects(Gamma).noting());
    rig.put(puppet("c1").provides(Gamma).noting());
    rig.saw(&["c1 up", "a1 up", "b1 up"]);
}

#[test]
fn a_consumer_cleans_up_and_waits_when_its_provider_goes() {
    for service in [Alpha, River] {
        let rig = Rig::new([puppet("a1").provides(service), puppet("b1").injects(service).noting()]);
        assert_eq!(changed(rig.remove("a")).waiting, ["b"]);
        rig.saw(&["b1 up", "b1 down"]);
        assert_eq!(rig.states(), ["b PENDING"]);
    }
}

#[test]
fn a_service_that_is_withdrawn_and_comes_back_restarts_its_consumer() {
    for service in [Alpha, River] {
        let consumer = puppet("b1").injects(service).does([note("up"), Defer(steps![Report(steps![who(service)])])]);
        let rig = Rig::new([puppet("a1").provides(service).does([named("it"), Obey]), consumer]);
        rig.tell("a1", [dispose_and_wait("it")]).unwrap();
        rig.saw(&["b1 up", "b1 a1"]);
        mentions(&rig.plugin("b").waits_for[0], &["`a` declares it but has not provided it"]);
        rig.tell("a1", [Provide(service)]).unwrap();
        rig.saw(&["b1 up"]);
    }
}

#[test]
fn a_plugin_uses_only_what_it_injects_and_provides_only_what_it_declares() {
    let rig = Rig::new([puppet("a1").provides(Alpha), puppet("b1").may_provide(Beta).does([Obey])]);
    mentions(rig.tell("b1", [who(Alpha)]).unwrap_err(), &["`b` does not inject `alpha`"]);
    mentions(rig.tell("b1", [Provide(Gamma)]).unwrap_err(), &["`b` may not provide `gamma`"]);
    mentions(rig.tell("b1", [listen(Waterfall, steps![])]).unwrap_err(), &["`b` may not intercept `wrapped`"]);
    assert_eq!(rig.tell("b1", [Provide(Beta), who(Beta)]).unwrap(), "b1");
}

#[test]
fn providing_a_name_again_fails_and_names_its_owner() {
    let rig = Rig::new([puppet("a1").provides(Alpha).does([Obey])]);
    mentions(rig.tell("a1", [Provide(Alpha)]).unwrap_err(), &["`alpha` is already provided by `a`"]);
}

#[test]
fn a_disposed_consumer_can_no_longer_reach_its_service() {
    let late = Thread(steps![block("late"), Report(steps![who(Alpha)]), Report(steps![Retain(Alpha)])]);
    let rig =
        Rig::new([puppet("a1").provides(Alpha), puppet("b1").injects(Alpha).does([Retain(Alpha), who(Alpha), late])]);
    rig.await_note("b1 at late");
    rig.remove("b");
    wait_until("b to be disposed", || rig.states() == ["a ACTIVE"]);
    rig.open("late");
    rig.saw(&["b1 at late", "b1 error: `b` has been disposed", "b1 error: `b` has been disposed"]);
}

#[test]
fn an_inner_block_runs_while_its_service_is_there() {
    let rig =
        Rig::new([puppet("b1").noting().does([Inject(Alpha, steps![Report(steps![who(Alpha)]), undo("undone")])])]);
    rig.saw(&["b1 up"]);
    rig.put(puppet("a1").provides(Alpha));
    rig.saw(&["b1 a1"]);
    rig.put(puppet("a2").provides(Alpha));
    rig.saw(&["b1 a2", "b1 undone"]);
    rig.remove("a");
    rig.saw(&["b1 undone"]);
    assert_eq!(rig.states(), ["b ACTIVE", "b/inject#1 PENDING"]);
}

#[test]
fn an_inner_block_may_provide_what_its_plugin_declares() {
    let block = Inject(Alpha, steps![Provide(Beta), Report(steps![Provide(Gamma)])]);
    let rig = Rig::new([puppet("a1").provides(Alpha), puppet("b1").may_provide(Beta).does([block])]);
    assert_eq!(rig.who(Beta), "b1");
    mentions(&rig.journal()[0], &["`b` may not provide `gamma`"]);
    rig.remove("a");
    assert_eq!(kind_of(rig.ask(Beta, [Who])), ErrorKind::Unavailable);
}

#[test]
fn what_a_method_registers_for_its_caller_goes_with_that_caller() {
    let consumer = puppet("b1").declaring("inject=kit").does([ThroughKit(steps![undo("undone for b")])]);
    let rig = Rig::new([puppet("a1").provides_kit(), consumer]);
    block_on(rig.runtime.get::<Kit>().unwrap().for_caller(steps![undo("undone for the host")])).unwrap();
    assert_eq!(rig.effects("b"), ["disposer"]);
    rig.remove("b");
    rig.saw(&["a1 undone for b"]);
    rig.runtime.clear();
    rig.saw(&["a1 undone for the host"]);
}

#[test]
fn an_optional_service_is_neither_waited_for_nor_restarted_with() {
    let rig = Rig::new([puppet("b1").noting().does([Obey])]);
    let found = || rig.tell("b1", [CallOptional(Alpha)]).unwrap();
    assert_eq!(found(), "none");
    rig.put(puppet("a1").provides(Alpha));
    assert_eq!(found(), "a1");
    rig.put(puppet("a2").provides(Alpha));
    assert_eq!(found(), "a2");
    rig.remove("a");
    assert_eq!(found(), "none");
    rig.saw(&["b1 up"]);
}

#[test]
fn a_registrys_entries_go_with_their_owners_and_outlast_its_readers() {
    let rig = Rig::new([puppet("a1").does([add("x"), Obey]), puppet("b1").does([add("y")]), puppet("r1").does([Obey])]);
    assert_eq!(rig.tell("r1", [List]).unwrap(), "x=a1 y=b1");
    mentions(rig.tell("a1", [add("y")]).unwrap_err(), &["already has an entry `y`, from `b`"]);
    rig.put_all([puppet("r2").does([Obey]), puppet("b2").does([add("y"), add("z")])]);
    assert_eq!(rig.tell("r2", [List]).unwrap(), "x=a1 y=b2 z=b2");
    rig.remove("a");
    assert_eq!(rig.tell("r2", [List]).unwrap(), "y=b2 z=b2");
}
