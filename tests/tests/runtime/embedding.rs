//! What an application does with `tenon-runtime`. None of these tests has an async runtime of its own.

use crate::common::{count_own, is_alone};
use crate::support::*;
use fixture_puppet_api as api;
use std::sync::{Arc, Weak};
use tenon_sdk::Result;
use tenon_tests::Library;

/// The application's own `river`, which calls a closure.
struct Hosts<F>(F);

impl<F: Fn() -> Result<String> + Send + Sync + 'static> api::RiverService for Hosts<F> {
    fn run(&self, _: Steps) -> Result<String> {
        self.0()
    }

    async fn run_async(&self, _: Steps) -> Result<String> {
        self.0()
    }
}

#[test]
fn an_application_provides_watches_calls_iterates_and_hears() {
    let build = |label| puppet(label).injects(River).provides(Alpha).does([add("key")]);
    let provide = |ctx: &tenon_sdk::Context| api::River::provide(ctx, Hosts(|| Ok("host".into()))).map(drop);
    let rig = Scratch::with([build("a1")]).start(|builder| builder.setup(provide));
    let (alpha, events) = (rig.runtime.get::<api::Alpha>().unwrap(), rig.runtime.events());
    assert_eq!(alpha.run(steps![Who, who(River)]).unwrap(), "a1 host");

    rig.write(&build("a2"));
    assert_eq!(changed(vec![events.recv_timeout(PATIENCE).unwrap()]).swapped, ["a"]);
    rig.write(&build("a3").does([Fail]));
    assert_eq!(refused(vec![events.recv_timeout(PATIENCE).unwrap()]).cause, "a3 gave up");
    assert_eq!(block_on(alpha.run_async(steps![Sleep(1), Who])).unwrap(), "a2");
    assert_eq!(rig.entries(), ["key=a2"]);
}

#[test]
fn a_handle_is_valid_before_between_and_after_its_providers() {
    let Rig { runtime, scratch } = &Rig::new([]);
    let alpha = runtime.get::<api::Alpha>().unwrap();
    for label in ["a1", "a2"] {
        assert_eq!(kind_of(alpha.run(steps![Who])), ErrorKind::Unavailable);
        let file = scratch.write(&puppet(label).provides(Alpha));
        runtime.rescan();
        assert_eq!(alpha.run(steps![Who]).unwrap(), label);
        std::fs::remove_file(file).unwrap();
        runtime.rescan();
    }
}

#[test]
fn a_handle_that_outlives_its_runtime_fails() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    let (alpha, ctx) = (rig.runtime.get::<api::Alpha>().unwrap(), rig.runtime.context().clone());
    alpha.run(steps![]).unwrap();
    drop(rig);
    assert_eq!(kind_of(alpha.run(steps![Who])), ErrorKind::Disposed);
    assert_eq!(kind_of(ctx.emit(&api::Emitted(String::new()))), ErrorKind::Disposed);
    assert_eq!(kind_of(ctx.defer(|| Ok(())).map(drop)), ErrorKind::Disposed);
}

#[test]
fn a_service_that_the_application_provides_later_starts_and_stops_its_consumers() {
    let rig = Rig::new([puppet("a1").injects(River).noting()]);
    let provided = api::River::provide(rig.runtime.context(), Hosts(|| Ok("host".into()))).unwrap();
    rig.saw(&["a1 up"]);
    block_on(provided.dispose().into_future());
    assert_eq!(rig.journal(), ["a1 down"]);
}

#[test]
fn observers_that_panic_or_have_gone_hold_nothing_up_83() {
    let rig = Scratch::new().start(|builder| builder.on_status_change(|| std::panic::resume_unwind(Box::new(()))));
    drop(rig.runtime.events());
    let events = rig.runtime.events();
    for label in ["a1", "a2"] {
        rig.write(&puppet(label).provides(Alpha));
        changed(vec![events.recv_timeout(PATIENCE).unwrap()]);
        assert_eq!(rig.who(Alpha), label);
    }
}

#[test]
fn a_registry_tells_when_it_has_changed() {
    let rig = Rig::new([puppet("a1").does([add("key")])]);
    let commands = rig.runtime.registry::<api::Command>().unwrap();
    let mut change = Box::pin(commands.changed(commands.entries().unwrap().version()));
    refused(rig.put(puppet("a2").does([add("other"), Fail])));
    assert!(block_on(tenon_sdk::futures_lite::future::poll_once(&mut change)).is_none());
    rig.put(puppet("a3").does([add("key")]));
    assert_eq!(block_on(change).unwrap(), commands.entries().unwrap().version());
}

#[test]
fn with_manual_commit_a_swap_happens_only_when_the_application_says_so() {
    let rig = Scratch::with([puppet("a1").provides(Alpha)]).start(|builder| builder.manual_commit());
    assert!(rig.runtime.commit().is_empty());
    rig.write(&puppet("a2").provides(Alpha).noting());
    let events = wait_for("a commit with something to do", || {
        assert_eq!((rig.who(Alpha), rig.journal()), ("a1".into(), vec![]));
        Some(rig.runtime.commit()).filter(|events| !events.is_empty())
    });
    assert_eq!((changed(events).swapped, rig.who(Alpha)), (vec!["a".into()], "a2".into()));
}

#[test]
fn a_change_that_is_asked_for_from_inside_a_call_is_queued() {
    let build = |label| puppet(label).keeps(Keeps::Count).injects(River).provides(Alpha);
    let rig = Arc::new(Rig::new([build("a1")]));
    let (weak, events): (Weak<Rig>, _) = (Arc::downgrade(&rig), rig.runtime.events());
    let rescan = move || Ok(format!("{} events", weak.upgrade().unwrap().runtime.rescan().len()));
    api::River::provide(rig.runtime.context(), Hosts(rescan)).unwrap();
    assert_eq!(changed(vec![events.recv_timeout(PATIENCE).unwrap()]).started, ["a"]);

    rig.write(&build("a2"));
    assert_eq!(rig.ask(Alpha, [who(River), Who, Count]).unwrap(), "0 events a1 1");
    assert_eq!(changed(vec![events.recv_timeout(PATIENCE).unwrap()]).swapped, ["a"]);
    assert_eq!(rig.ask(Alpha, [Who, Count]).unwrap(), "a2 2");
}

#[test]
fn a_linked_plugin_gives_way_to_a_library_and_comes_back() {
    #[tenon_sdk::plugin(name = "a", provides(api::River))]
    fn apply(ctx: tenon_sdk::Context) -> Result<()> {
        api::River::provide(&ctx, Hosts(|| Ok("linked".into()))).map(drop)
    }
    let rig = Scratch::new().start(|builder| builder.unwatched().plugin(PLUGIN));
    assert_eq!(rig.who(River), "linked");
    rig.put(puppet("a1").provides(River));
    assert_eq!(rig.who(River), "a1");
    rig.remove("a");
    assert_eq!(rig.who(River), "linked");
}

#[test]
fn the_examples_work_together() {
    let rig = Rig::new([]);
    for package in ["hello", "doorman", "greeter", "counter"] {
        Library::of(package).drop_into(rig.folder(), package);
    }
    assert_eq!(changed(rig.runtime.rescan()).loaded, ["counter", "doorman", "greeter", "hello"]);
    let call =
        |service, method, args| block_on(rig.runtime.call_json(service, method, args, |_| true)).unwrap().unwrap();
    assert_eq!(call("greeter", "greet", r#"{"name":"Ada"}"#), r#""Hello, Ada!""#);
    assert!(!logged("doorman: Hello, Grace!").is_empty());
    assert_eq!(call("counter", "increment", "{}"), "1");
    Library::of("counter").patched("counting from", "Counting from").drop_into(rig.folder(), "counter");
    assert_eq!(changed(rig.runtime.rescan()).swapped, ["counter"]);
    assert_eq!(call("counter", "increment", "{}"), "2");
}

#[test]
fn a_runtime_is_a_guest_that_leaves_nothing_behind() {
    if !is_alone(&[]) {
        return;
    }
    let caught_signals = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status.lines().find(|line| line.starts_with("SigCgt")).unwrap().to_owned()
    };
    let busy = |label| puppet(label).noting().provides(Alpha).does([Interval(1, steps![ThreadLocal])]);
    let scratch = Scratch::with([busy("a1")]);
    let before = (count_own("task"), count_own("fd"), caught_signals());
    let runtime = scratch.builder().start().unwrap();
    scratch.write(&busy("a2"));
    wait_until("the swap", || answer(&runtime, Alpha, [Who]).unwrap() == "a2");
    assert!(!tracing::dispatcher::has_been_set());
    drop(runtime);

    assert!(scratch.journal().contains(&"a2 down".into()));
    wait_until("all to be as before", || (count_own("task"), count_own("fd"), caught_signals()) == before);
    assert_eq!((scratch.mapped(), std::fs::read_dir(scratch.path("copies")).unwrap().count()), (0, 0));
}

#[test]
fn a_stream_that_is_never_dropped_does_not_hold_up_the_end() {
    let plugins = [puppet("a1").provides_kit().noting()];
    let rig = Rig::impatient(plugins, |deadlines| deadlines.drain = std::time::Duration::from_millis(50));
    let mut stream = rig.runtime.get::<Kit>().unwrap().stream(steps![Who]).unwrap();
    rig.runtime.clear();
    assert_eq!(rig.journal(), ["a1 up", "a1 down"]);
    assert_eq!(kind_of(block_on(tenon_sdk::futures_lite::StreamExt::next(&mut stream)).unwrap()), ErrorKind::Disposed);
}

#[test]
fn deadlines_may_be_endless() {
    let never = std::time::Duration::MAX;
    let deadlines = Deadlines { apply: never, dispose: never, drain: never };
    let rig = Scratch::with([puppet("a1").provides(Alpha)]).start(|builder| builder.unwatched().deadlines(deadlines));
    changed(rig.put(puppet("a2").provides(Alpha)));
    assert!(rig.runtime.settle(never));
}
