//! Guarantee 1: order.

use crate::support::*;

/// `z` ← `m` ← `a`, against the order of their names.
fn chain(first: Name, second: Name) -> [Puppet; 3] {
    let last_call = |name| Defer(steps![Report(steps![who(name)])]);
    [
        puppet("a1").noting().injects(second).does([last_call(second)]),
        puppet("m1").noting().injects(first).does([last_call(first)]).provides(second),
        puppet("z1").noting().provides(first),
    ]
}

#[test]
fn providers_start_first_and_stop_last() {
    let stops: [fn(&Rig); 2] = [|rig| drop(rig.remove("z")), |rig| rig.runtime.clear()];
    for (first, second) in [(Alpha, Beta), (River, Tide), (Alpha, Tide), (River, Beta)] {
        for stop in stops {
            let rig = Rig::new(chain(first, second));
            rig.saw(&["z1 up", "m1 up", "a1 up"]);
            stop(&rig);
            rig.saw(&["a1 m1", "a1 down", "m1 z1", "m1 down", "z1 down"]);
        }
    }
}

#[test]
fn a_provider_does_not_start_to_stop_before_its_consumer_has_finished() {
    let consumer = puppet("b1").injects(Alpha).does([DeferAsync(steps![wait("slow"), note("down")])]);
    let rig = Rig::new([puppet("a1").provides(Alpha).does([undo("down")]), consumer]);
    rig.remove("a");
    rig.await_note("b1 at slow");
    rig.open("slow");
    rig.saw(&["b1 at slow", "b1 down", "a1 down"]);
}

#[test]
fn listeners_and_entries_go_by_priority_then_row_then_their_order_in_the_plugin() {
    let build = |label: &str, priorities: [i32; 2]| {
        let both = |(priority, n)| {
            let key = format!("{}{n}", &label[..1]);
            [Listen { mode: Emit, priority, once: false, steps: steps![note(&key)] }, Add { key, priority }]
        };
        puppet(label).does(Steps(priorities.into_iter().zip(["y", "x"]).flat_map(both).collect()))
    };
    let rig = Rig::new([]);
    // The names of the files and the times of loading are both against the order.
    for (file, label, priorities) in
        [("1", "c1", [0, 5]), ("2", "b1", [-1, 0]), ("3", "a1", [0, 0]), ("3", "a2", [0, 0])]
    {
        rig.build(&build(label, priorities)).drop_into(rig.folder(), file);
        changed(rig.runtime.rescan());
    }
    assert_eq!(rig.entries(), ["cx=c1", "ay=a2", "ax=a2", "bx=b1", "cy=c1", "by=b1"]);
    rig.dispatch(Emit).unwrap();
    rig.saw(&["c1 cx", "a2 ay", "a2 ax", "b1 bx", "c1 cy", "b1 by"]);
}

#[test]
fn a_cycle_waits_and_is_reported_by_name() {
    let rig = Rig::new([puppet("a1").injects(Beta).provides(Alpha), puppet("b1").injects(Alpha).provides(Beta)]);
    assert_eq!(rig.states(), ["a PENDING", "b PENDING"]);
    mentions(&rig.plugin("a").waits_for[0], &["a cycle: a → b → a"]);
}

#[test]
fn a_build_that_would_close_a_cycle_is_refused() {
    for (first, second) in [(Alpha, Beta), (River, Tide), (Alpha, Tide), (River, Beta)] {
        let rig = Rig::new([puppet("a1").provides(first), puppet("b1").injects(first).provides(second)]);
        let problem = refused(rig.put(puppet("a2").injects(second).provides(first)));
        assert_eq!(problem.stage, Stage::Order);
        mentions(problem, &["cycle: a → b → a"]);
        assert_eq!(rig.ask(second, [who(first)]).unwrap(), "a1");
    }
}

#[test]
fn a_second_provider_is_reported_by_name_and_takes_over_when_the_first_goes() {
    let rig = Rig::new([puppet("b1").provides(Alpha), puppet("c1").injects(Alpha).provides(Gamma)]);
    let problem = refused(rig.put(puppet("a1").provides(Alpha)));
    assert_eq!((problem.stage, problem.plugin.as_deref()), (Stage::Order, Some("a")));
    mentions(problem, &["`alpha` is already provided by `b`"]);
    assert_eq!(rig.who(Alpha), "b1");
    rig.remove("b");
    assert_eq!(rig.ask(Gamma, [who(Alpha)]).unwrap(), "a1");
}
