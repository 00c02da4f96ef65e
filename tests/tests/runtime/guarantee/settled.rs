//! Guarantee 7: the settled state depends only on what is wanted. See also `random_changes`.

use crate::support::*;

fn provider(label: &str) -> Puppet {
    puppet(label).provides_kit()
}

fn consumer(label: &str) -> Puppet {
    puppet(label).declaring("inject=kit").provides(Beta)
}

fn warns_of_restart(rig: &Rig) -> bool {
    rig.runtime.status().warnings.iter().any(|warning| warning.contains("would not survive a restart"))
}

#[test]
fn files_that_need_each_other_go_live_together_in_any_order_of_arrival() {
    let new = [provider("a2").turned(), consumer("b2").turned()];
    for [first, second] in [[0, 1], [1, 0]] {
        let rig = Rig::new([provider("a1"), consumer("b1")]);
        assert_eq!(refused(rig.put(new[first].clone())).stage, Stage::Contract);
        assert!(warns_of_restart(&rig));
        assert_eq!(changed(rig.put(new[second].clone())).swapped, ["a", "b"]);
        assert!(!warns_of_restart(&rig));
    }
}

#[test]
fn the_watcher_settles_on_files_that_land_together() {
    let rig = Scratch::with([provider("a1"), consumer("b1")]).start(|builder| builder);
    rig.write(&consumer("b2").turned());
    rig.write(&provider("a2").turned());
    wait_until("the new set", || rig.who(Beta) == "b2");
    rig.settle();
    assert_eq!(rig.runtime.status().problems, []);
}

#[test]
fn a_service_can_move_from_one_plugin_to_another() {
    for service in [Alpha, River] {
        let rig =
            Rig::new([puppet("a1").provides(service), puppet("b1"), puppet("c1").injects(service).provides(Gamma)]);
        refused(rig.put(puppet("b2").provides(service)));
        assert_eq!(changed(rig.put(puppet("a2"))).swapped, ["a", "b"]);
        assert_eq!(rig.ask(Gamma, [who(service)]).unwrap(), "b2");
    }
}

#[test]
fn one_bad_file_does_not_hold_up_those_that_land_with_it() {
    let rig = Rig::new([provider("a1"), consumer("b1"), puppet("c1").provides(Gamma)]);
    rig.put_all([provider("a2").turned(), consumer("b2").turned(), puppet("c2").provides(Gamma).does([Fail])]);
    assert_eq!([rig.who(Beta), rig.who(Gamma)], ["b2", "c1"]);
}

#[test]
fn a_refused_build_is_tried_again_only_when_something_that_it_used_has_changed() {
    for is_watched in [true, false] {
        let user = |label| puppet(label).provides(Alpha).injects(River).keeps(Keeps::Count);
        let scratch = Scratch::with([user("a1"), puppet("p1").provides(River)]);
        let rig = scratch.start(|builder| if is_watched { builder } else { builder.unwatched() });
        let put = |build: Puppet| if is_watched { drop(rig.write(&build)) } else { drop(rig.put(build)) };
        put(user("a2").does([note("tried"), Call(River, steps![IfLabel("p1".into(), steps![Fail])])]));
        wait_until("the refusal", || warns_of_restart(&rig));
        put(puppet("other1").injects(River).provides(Beta).does([add("key")]));
        wait_until("the unrelated plugin", || rig.ask(Beta, [Who]).is_ok());
        rig.saw(&["a2 tried"]);
        put(puppet("p2").provides(River));
        wait_until("the second try", || rig.who(Alpha) == "a2");
    }
}

#[test]
fn a_build_whose_key_was_taken_is_tried_again_when_that_is_free() {
    let rig = Rig::new([puppet("a1").provides(Alpha), puppet("b1").does([add("key")])]);
    refused(rig.put(puppet("a2").provides(Alpha).does([add("key")])));
    rig.remove("b");
    assert_eq!(rig.entries(), ["key=a2"]);
}

#[test]
fn a_rescan_that_finds_nothing_new_tries_again_what_was_refused() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    rig.open("broken");
    refused(rig.put(puppet("a2").provides(Alpha).does([IfOpen("broken".into(), steps![Fail])])));
    rig.close("broken");
    assert_eq!(changed(rig.runtime.rescan()).swapped, ["a"]);
}

#[test]
fn putting_the_running_build_back_ends_the_warning_and_restarts_nothing() {
    let rig = Rig::new([puppet("a1").noting()]);
    refused(rig.put(puppet("a2").does([Fail])));
    assert!(warns_of_restart(&rig));
    assert!(rig.put(puppet("a1").noting()).is_empty());
    assert!(!warns_of_restart(&rig));
    rig.saw(&["a1 up"]);
}

#[test]
fn a_refused_edit_is_not_tried_again_for_an_unrelated_library() {
    let picky = puppet("a1").keeps(Keeps::Count).does([IfOpen("broken".into(), steps![note("tried"), Fail])]);
    let scratch = Scratch::with([picky]);
    let patch = scratch.path("patch.yml");
    let rig = scratch.start(|builder| builder.optional_patch_file(&patch));
    rig.open("broken");
    std::fs::write(&patch, "- {id: a, config: {word: new}}").unwrap();
    wait_until("the refusal", || warns_of_restart(&rig));
    rig.write(&puppet("other1").provides(Beta));
    wait_until("the unrelated plugin", || rig.ask(Beta, [Who]).is_ok());
    rig.saw(&["a1 tried"]);
}
