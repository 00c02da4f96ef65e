//! Isolation, changed by live edits. Each consumer is a note whose text is the value of the probe that it sees.

use crate::support::Sandbox;

fn sandbox() -> Sandbox {
    Sandbox::with(&["fixture-note", "fixture-probe"])
}

fn consumer(id: &str, isolate: &str) -> String {
    format!(
        "{{id: {id}, name: note, inject: [probe], optional: true, isolate: {{{isolate}}}, config: {{text: !!js ctx.probe.value}}}}"
    )
}

fn provider(id: &str, isolate: &str) -> String {
    format!("{{id: {id}, name: probe, isolate: {{{isolate}}}, config: {{value: {id}}}}}")
}

fn group(id: &str, isolate: &str, rows: &[String]) -> String {
    format!("{{id: {id}, group: true, isolate: {{{isolate}}}, config: {}}}", list(rows))
}

fn list(rows: &[String]) -> String {
    format!("[{}]", rows.join(", "))
}

#[test]
fn isolating_either_of_a_pair_parts_it_45() {
    let (sandbox, pair) = (sandbox(), |one, other| list(&[consumer("c", one), provider("p", other)]));
    let host = sandbox.host(&pair("", ""));
    for (one, other) in [("probe: true", ""), ("", "probe: true")] {
        host.edit(&pair(one, other), "c:pending p");
        host.edit(&pair("", ""), "c=p p");
    }
    host.edit(&list(&[consumer("c", "other: true"), consumer("d", ""), provider("p", "")]), "c=p d=p p");
}

#[test]
fn the_nearest_realm_wins_46() {
    let members = [provider("p", ""), consumer("a", ""), consumer("b", "probe: far"), consumer("c", "probe: true")];
    let rows = list(&[group("g", "probe: true", &members), provider("q", "probe: far")]);
    assert_eq!(sandbox().host(&rows).tree(), "a=p b=q c:pending p q");
}

#[test]
fn a_label_that_changes_nothing_restarts_nothing_47() {
    let rows = |outer, marker| {
        let inner = group("inner", "probe: x", &[provider("p", ""), consumer("c", "")]);
        list(&[group("outer", outer, &[inner]), format!("{{id: m, name: note, config: {{text: {marker}}}}}")])
    };
    let sandbox = sandbox();
    let host = sandbox.host(&rows("", 0));
    host.edit(&rows("probe: x", 1), "c=p m=1 p");
    host.edit(&rows("", 2), "c=p m=2 p");
    assert_eq!(host.starts("c"), 1);
}

#[test]
fn a_group_switches_realms_48_49() {
    let sandbox = sandbox();
    let rows =
        |realm| list(&[provider("a", "probe: a"), provider("b", "probe: b"), group("g", realm, &[consumer("c", "")])]);
    let host = sandbox.host(&rows("probe: a"));
    host.edit(&rows("probe: b"), "a b c=b");
    assert_eq!((host.starts("c"), host.log().matches("down c ").count()), (2, 1));

    let rows =
        |realm| list(&[consumer("x", "probe: a"), consumer("y", "probe: b"), group("g", realm, &[provider("p", "")])]);
    host.edit(&rows("probe: a"), "p x=p y:pending");
    host.edit(&rows("probe: b"), "p x:pending y=p");
}

#[test]
fn rows_move_in_and_out_of_a_realm_50() {
    let (sandbox, c, p) = (sandbox(), || consumer("c", ""), || provider("p", ""));
    let rows = |inside: &[String], outside: &[String]| list(&[&[group("g", "probe: true", inside)], outside].concat());
    let host = sandbox.host(&rows(&[], &[c(), p()]));
    host.edit(&rows(&[c()], &[p()]), "c:pending p");
    host.edit(&rows(&[c(), p()], &[]), "c=p p");
    host.edit(&rows(&[p()], &[c()]), "c:pending p");
    host.edit(&rows(&[], &[c(), p()]), "c=p p");
}
