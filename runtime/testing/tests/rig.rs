//! The rig catches what it says it does.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use tenon_harness::prelude::*;
use tenon_sdk::tokio;
use tenon_testing::{Rig, call, say};

fn panic_of(work: impl FnOnce()) -> String {
    let payload = catch_unwind(AssertUnwindSafe(work)).expect_err("it should panic");
    payload.downcast::<String>().map_or_else(|other| other.downcast::<&str>().unwrap().to_string(), |text| *text)
}

#[tenon_sdk::service(name = "feed")]
trait FeedService {
    fn endless(&self) -> Stream<u8> {
        Stream::iter(std::iter::repeat(0))
    }
}

impl FeedService for () {}

/// Dropping it ends the thread that `messy` leaves.
static THREAD: Mutex<Option<mpsc::Sender<()>>> = Mutex::new(None);

#[tenon_sdk::plugin(child)]
fn messy(ctx: Context) -> Result<()> {
    let (hold, released) = mpsc::channel();
    *THREAD.lock().unwrap() = Some(hold);
    std::thread::spawn(move || released.recv());
    tokio::spawn(std::future::pending::<()>());
    ctx.defer(|| bail!("the file is stuck")).map(drop)
}

#[tenon_sdk::plugin(child, provides(Feed))]
fn feed(ctx: Context) -> Result<()> {
    Feed::provide(&ctx, ()).map(drop)
}

#[test]
fn each_kind_of_leak_is_named() {
    let rig = Rig::new();
    rig.mount(MESSY);
    let report = panic_of(|| rig.assert_unloads_cleanly());
    THREAD.lock().unwrap().take();
    for leak in ["the file is stuck", "tasks still running: 1", "threads still running: 1"] {
        assert!(report.contains(leak), "{report}");
    }
    let rig = Rig::new();
    rig.mount(FEED);
    let _held = rig.get::<Feed>().endless().unwrap();
    assert!(panic_of(|| rig.assert_unloads_cleanly()).contains("`feed` cannot stop"));
}

fn note(text: &str) -> Result<()> {
    info!("{text}");
    Ok(())
}

#[tenon_sdk::plugin(child)]
fn timers(ctx: Context) -> Result<()> {
    ctx.interval(Duration::from_secs(60), || note("<minute>"))?;
    ctx.timeout(Duration::from_secs(90), || note("<once>"))?;
    ctx.spawn(async {
        tokio::time::sleep(Duration::from_millis(1)).await;
        note("<task>")
    })?;
    Ok(())
}

#[test]
fn a_paused_clock_moves_only_when_told_and_runs_timers_in_order() {
    let rig = Rig::paused();
    rig.mount(TIMERS);
    let fired = || String::from_iter(rig.logs().lines().filter_map(|line| Some(&line[line.find('<')?..])));
    std::thread::sleep(Duration::from_millis(20));
    assert_eq!(fired(), "");
    rig.advance(Duration::from_millis(59_999));
    assert_eq!(fired(), "<task>");
    rig.advance(Duration::from_millis(1));
    assert_eq!(fired(), "<task><minute>");
    rig.advance(Duration::from_secs(120));
    assert_eq!(fired(), "<task><minute><once><minute><minute>");
    rig.assert_unloads_cleanly();
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[tenon_sdk::plugin(child)]
fn whereabouts(tools: Tools) -> Result<()> {
    tools.register(Tool::with_call("pwd", async |Nothing {}, call: Call| {
        Ok(format!("{}\nand below", call.agent.as_ref().context("no agent")?.cwd.display()))
    }))
}

#[test]
fn a_turn_reads_the_same_in_every_run_and_uses_its_whole_script() {
    for start in [Rig::new, Rig::paused] {
        let rig = start().with_agent();
        rig.mount(WHEREABOUTS);
        let turn = rig.turn("Where?", [call("pwd", json!({})), say("Here.")]);
        assert_eq!(turn, "user: Where?\ncall: pwd {}\nresult: {{cwd}}\n  and below\nmodel: Here.\n");
        assert!(rig.last_request().tools.iter().any(|tool| tool.name == "pwd"));
        let turn = rig.turn("Again", [call("cwd", json!({}))]);
        assert!(
            turn.starts_with("user: Again\ncall: cwd {}\nUNKNOWN_TOOL: ") && turn.contains("SCRIPT_ENDED"),
            "{turn}"
        );
        assert!(panic_of(|| drop(rig.turn("Hi", [say("One"), say("Two")]))).contains("Two"));
        rig.assert_unloads_cleanly();
    }
}

#[test]
fn mistakes_in_a_test_are_explained() {
    let rig = Rig::new();
    assert!(panic_of(|| rig.mount(WHEREABOUTS)).contains("waits for `tools`"));
    assert!(rig.try_mount(TIMERS, json!({"key": 1})).unwrap_err().to_string().contains("takes no config"));
    assert!(panic_of(|| drop(rig.tool("pwd", json!({})))).contains("with_agent"));
    assert!(panic_of(|| rig.advance(Duration::ZERO)).contains("Rig::paused"));
    assert!(panic_of(|| drop(Rig::new())).contains("one rig at a time"));
}
