//! Guarantee 3: a swap is a transaction.

use crate::support::*;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use tenon_runtime::Edit;

#[test]
fn a_swap_cleans_up_the_old_build_and_leaves_other_plugins_alone() {
    let rig = Rig::new([puppet("a1").noting(), puppet("b1").noting()]);
    rig.skip_journal();
    assert_eq!(changed(rig.put(puppet("a2").noting())).swapped, ["a"]);
    rig.saw(&["a2 up", "a1 down"]);
    assert_eq!(changed(rig.put_all([puppet("a3"), puppet("b3")])).swapped, ["a", "b"]);
}

#[test]
fn a_swap_keeps_the_id_and_changes_the_service_and_the_listeners() {
    let first = || puppet("a1").provides(Alpha).does([listen(Emit, steps![note("emit")])]);
    let rig = Rig::new([first()]);
    for (build, heard) in
        [(puppet("a2").provides(Alpha).does([listen(Bail, steps![note("bail")])]), "a2 bail"), (first(), "a1 emit")]
    {
        rig.put(build.clone());
        rig.dispatch(Emit).and(rig.dispatch(Bail)).unwrap();
        rig.saw(&[heard]);
        assert_eq!((rig.who(Alpha), rig.states()), (build.label().into(), vec!["a ACTIVE".into()]));
    }
}

#[test]
fn a_pinned_consumer_restarts_and_a_rebindable_one_follows() {
    let provider = |label| puppet(label).noting().provides(Alpha).provides(River);
    let pinned = puppet("b1").noting().injects(Alpha).provides(Beta).does([Retain(Alpha)]);
    let rig =
        Rig::new([provider("a1"), pinned, puppet("c1").noting().injects(River).provides(Gamma).does([Retain(River)])]);
    assert_eq!(rig.ask(Gamma, [who(River)]).unwrap(), "a1");
    rig.skip_journal();
    assert_eq!(changed(rig.put(provider("a2"))).restarted, ["b"]);
    rig.saw(&["a2 up", "b1 up", "b1 down", "a1 down"]);
    assert_eq!([rig.ask(Beta, [who(Alpha)]).unwrap(), rig.ask(Gamma, [who(River)]).unwrap()], ["a2", "a2"]);
}

#[test]
fn a_successor_and_its_dependents_are_hidden_until_one_commit() {
    let provider = |label| puppet(label).provides(Alpha).gate().does([add(label)]);
    let consumer = puppet("b1").injects(Alpha).provides(Beta).does([IfOpen("armed".into(), steps![wait("commit")])]);
    let rig = Rig::new([provider("a1"), consumer]);
    let view = || {
        format!(
            "{} {} {} {:?}",
            rig.who(Alpha),
            rig.ask(Beta, [who(Alpha)]).unwrap(),
            rig.dispatch(Waterfall).unwrap(),
            rig.entries()
        )
    };
    rig.open("armed");
    rig.during(|| rig.put(provider("a2")), "b1 at commit", || assert_eq!(view(), r#"a1 a1 a1(default) ["a1=a1"]"#));
    assert_eq!(view(), r#"a2 a2 a2(default) ["a2=a2"]"#);
}

#[test]
fn a_failed_apply_leaves_the_very_same_instances_running() {
    let rig = Rig::new([puppet("a1").noting().provides(Alpha), puppet("b1").noting().injects(Alpha)]);
    rig.skip_journal();
    refused(rig.put(puppet("a2").noting().provides(Alpha).does([Fail])));
    rig.saw(&["a2 up", "a2 down"]);
    assert_eq!((rig.who(Alpha), rig.mapped()), ("a1".into(), 2));
}

#[test]
fn a_build_that_no_longer_provides_what_is_needed_is_refused() {
    for service in [Alpha, River] {
        for build in [puppet("a2"), puppet("a3").may_provide(service)] {
            let rig = Rig::new([puppet("a1").provides(service), puppet("b1").injects(service)]);
            mentions(refused(rig.put(build)), &["`b`", "still serving"]);
            assert_eq!(rig.who(service), "a1");
        }
    }
}

#[test]
fn a_build_that_would_have_to_wait_is_refused_until_its_service_comes() {
    let rig = Rig::new([puppet("b1").provides(Beta)]);
    mentions(refused(rig.put(puppet("b2").injects(Alpha).provides(Beta))), &["it would wait for `alpha`"]);
    assert_eq!(rig.who(Beta), "b1");
    rig.put(puppet("a1").provides(Alpha));
    assert_eq!(rig.who(Beta), "b2");
}

#[test]
fn a_removal_is_not_undone_by_a_failure_that_lands_with_it() {
    let rig = Rig::new([puppet("a1").provides(Alpha), puppet("b1").provides(Beta)]);
    rig.write(&puppet("b2").does([Fail]));
    rig.remove("a");
    rig.settle();
    assert_eq!((rig.states(), rig.who(Beta)), (vec!["b ACTIVE".into()], "b1".into()));
}

#[test]
fn an_edit_of_several_rows_takes_effect_whole_or_not_at_all() {
    let rig = Rig::new([]);
    let mount = |id, puppet| Edit::Mount(Mount::library(id, &rig.load(puppet)));
    rig.runtime.edit([mount("a", puppet("a1").provides(Alpha))]).unwrap();
    let edit = |last| {
        rig.runtime
            .edit([mount("a", puppet("a2").provides(Alpha)), mount("b", puppet("b1")), mount("c", last)])
            .map_err(Box::new)
    };
    assert_eq!(edit(puppet("c1").does([Fail])).unwrap_err().plugin.unwrap(), "c");
    assert_eq!((rig.who(Alpha), rig.states()), ("a1".into(), vec!["a ACTIVE".into()]));
    assert_eq!(edit(puppet("c2")).unwrap().loaded, ["b", "c"]);
}

/// A port outside the range that the system hands out, so that no other test gets it while it is free.
fn free_port() -> u16 {
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(20_000..30_000)).find(is_free).unwrap()
}

fn server(label: &str, port: u16) -> Puppet {
    puppet(label).noting().does([Bind(port)]).provides(Alpha)
}

#[test]
fn a_plugin_that_holds_a_port_stops_first_by_itself() {
    for bind in [Bind, BindForGood] {
        let port = free_port();
        let build = |label| puppet(label).noting().provides(Alpha).does([bind(port)]);
        let rig = Rig::new([build("a1")]);
        assert_eq!(changed(rig.put(build("a2"))).swapped, ["a"]);
        rig.put(build("a3").does([Fail]));
        rig.saw(&["a1 up", "a1 down", "a2 up", "a2 down", "a3 up", "a3 down", "a2 up"]);
        assert_eq!((rig.who(Alpha), rig.mapped()), ("a2".into(), 1));
        TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    }
}

#[test]
fn an_exclusive_plugin_stops_first_after_its_consumers() {
    let port = free_port();
    let rig = Rig::new([server("a1", port).exclusive(), puppet("b1").noting().injects(Alpha)]);
    rig.skip_journal();
    changed(rig.put(server("a2", port).exclusive()));
    rig.saw(&["b1 down", "a1 down", "a2 up", "b1 up"]);
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
}

#[test]
fn an_exclusive_plugin_rolls_back_by_applying_the_old_build_with_its_state() {
    let port = free_port();
    let build = |label| server(label, port).exclusive().keeps(Keeps::Count);
    let rig = Rig::new([build("a1"), puppet("b1").noting().injects(Alpha)]);
    assert_eq!(rig.ask(Alpha, [Count]).unwrap(), "1");
    rig.skip_journal();
    let events = rig.put(build("a2").does([Count, Fail]));
    assert!(
        events.iter().any(|event| matches!(event, Event::Failed(problem) if problem.serving.is_some())),
        "{events:?}"
    );
    rig.saw(&["b1 down", "a1 down", "a2 up", "a2 down", "a1 up", "b1 up"]);
    assert_eq!(rig.ask(Alpha, [Who, Count]).unwrap(), "a1 2");
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
}

#[test]
fn an_exclusive_plugin_that_cannot_roll_back_has_failed_and_keeps_its_state() {
    for service in [Alpha, River] {
        let build = |label| puppet(label).exclusive().keeps(Keeps::Count).provides(service);
        let rig = Rig::new([build("a1").does([InitOnce]), puppet("b1").injects(service)]);
        rig.ask(service, [Count]).unwrap();
        rig.put(build("a2").does([Fail]));
        rig.settle();
        assert_eq!(rig.states(), ["a FAILED", "b PENDING"]);
        assert!(rig.runtime.status().problems.iter().all(|problem| problem.serving.is_none()));
        rig.put(build("a3"));
        assert_eq!(rig.states(), ["a ACTIVE", "b ACTIVE"]);
        assert_eq!(rig.ask(service, [Who, Count]).unwrap(), "a3 2");
    }
}

#[test]
fn all_that_can_be_checked_is_checked_before_an_exclusive_plugin_stops() {
    let build = |label| puppet(label).noting().exclusive().provides(Alpha).provides_kit();
    let rig =
        Rig::new([build("a1").keeps(Keeps::Count), puppet("k1").declaring("inject=kit").does([ThroughKit(steps![])])]);
    rig.skip_journal();
    for (stage, successor) in [
        (Stage::State, build("a2").keeps(Keeps::Text)),
        (Stage::State, build("a3")),
        (Stage::Contract, build("a4").keeps(Keeps::Count).turned()),
        (Stage::Order, build("a5").keeps(Keeps::Count).injects(Gamma)),
        (Stage::Order, puppet("a6").noting().exclusive().keeps(Keeps::Count)),
    ] {
        assert_eq!(refused(rig.put(successor)).stage, stage);
        rig.saw(&[]);
    }
}

mod staged_reading {
    use crate::support::Rig;
    use std::sync::{Mutex, OnceLock};
    use tenon_runtime::Mount;
    use tenon_sdk::prelude::*;

    #[derive(Serialize, Deserialize, Entry)]
    #[entry(registry = "marks")]
    struct Mark(u8);

    static HOSTS_MARKS: OnceLock<Registry<Mark>> = OnceLock::new();
    static SEEN: Mutex<(u64, usize)> = Mutex::new((0, 0));

    #[tenon_sdk::plugin(child)]
    fn good(marks: Registry<Mark>, _: State<u8>) -> Result<()> {
        marks.add("mark", Mark(1)).map(drop)
    }

    #[tenon_sdk::plugin(child)]
    fn bad(_: State<u8>) -> Result<()> {
        let marks = HOSTS_MARKS.get().unwrap().entries()?;
        *SEEN.lock().unwrap() = (marks.version(), marks.len());
        bail!("no")
    }

    #[test]
    fn is_out_of_date_after_a_rollback() {
        let rig = Rig::new([]);
        let marks = HOSTS_MARKS.get_or_init(|| rig.runtime.registry().unwrap());
        rig.runtime.mount(Mount::linked("a", GOOD)).unwrap();
        rig.runtime.mount(Mount::linked("a", BAD)).unwrap_err();
        let (now, (version, count)) = (marks.entries().unwrap(), *SEEN.lock().unwrap());
        assert_eq!((count, now.len()), (0, 1));
        assert_ne!(now.version(), version);
    }
}
