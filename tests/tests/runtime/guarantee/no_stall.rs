//! Guarantee 4: a held call never blocks a thread that the swap is waiting for.
//!
//! A swap here may wait for as long as a test is patient, so one that stalls is refused, and the test fails.

use crate::support::{Deadlines, Keeps, Mount, PATIENCE, Rig, Runtime, Step, add, changed, mentions, puppet, steps};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use tenon_sdk::prelude::*;
use tenon_sdk::tokio;

#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "stages")]
struct Stage {
    run: Callback<(), ()>,
}

#[derive(Serialize, Deserialize, Event)]
#[event(name = "counted")]
struct Counted(u32);

#[tenon_sdk::service(name = "tally", rebindable)]
trait TallyService {
    fn add(&self) -> u64;
    async fn add_slowly(&self);
    fn add_twice(&self) -> Stream<u64>;
}

impl TallyService for State<u64> {
    fn add(&self) -> u64 {
        let mut count = self.lock();
        *count += 1;
        *count
    }

    async fn add_slowly(&self) {
        pause().await;
        self.add();
    }

    fn add_twice(&self) -> Stream<u64> {
        let state = self.clone();
        Stream::new(tenon_sdk::futures_lite::stream::iter(0..2).map(move |_| Ok(state.add())))
    }
}

async fn pause() {
    tokio::time::sleep(Duration::from_millis(5)).await;
}

#[tenon_sdk::plugin(child, name = "counter", provides(Tally))]
fn counter(ctx: Context, stages: Registry<Stage>, count: State<u64>) -> Result<()> {
    Tally::provide(&ctx, count.clone())?;
    let heard = count.clone();
    ctx.on(move |_: Counted| Ok(_ = heard.add()))?;
    let run = Callback::new_async(async move |()| {
        count.add_slowly().await;
        Ok(())
    });
    stages.add("count", Stage { run }).map(drop)
}

#[tenon_sdk::plugin(child, name = "slow")]
fn slow(stages: Registry<Stage>) -> Result<()> {
    let run = Callback::new_async(async |()| {
        pause().await;
        Ok(())
    });
    stages.add_with_priority("wait", 1, Stage { run }).map(drop)
}

/// Swaps the counter while 16 tasks of the application repeat `request`, which says how much it has added.
fn swap_under_load<F: Future<Output = Result<u64>> + Send + 'static>(request: fn(Context) -> F) {
    for mut flavour in [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()] {
        let deadlines = Deadlines { drain: PATIENCE, ..Deadlines::default() };
        let runtime = Runtime::builder().deadlines(deadlines).start().unwrap();
        runtime.mount(Mount::linked("counter", COUNTER)).unwrap();
        runtime.mount(Mount::linked("slow", SLOW)).unwrap();
        let (added, is_done) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(false)));
        let clients = Vec::from_iter((0..16).map(|_| {
            let (ctx, added, is_done) = (runtime.context().clone(), added.clone(), is_done.clone());
            async move {
                while !is_done.load(SeqCst) {
                    added.fetch_add(request(ctx.clone()).await.unwrap(), SeqCst);
                }
            }
        }));
        let application = flavour.worker_threads(2).enable_time().build().unwrap();
        let server = std::thread::spawn(move || {
            let tasks = Vec::from_iter(clients.into_iter().map(|client| application.spawn(client)));
            tasks.into_iter().for_each(|task| application.block_on(task).unwrap());
        });
        for _ in 0..10 {
            let before = added.load(SeqCst);
            tenon_tests::wait_until("a request", || added.load(SeqCst) > before);
            let summary = runtime.mount(Mount::linked("counter", COUNTER)).unwrap();
            assert!(summary.swapped == ["counter"] && summary.to_string().contains("with calls held for"), "{summary}");
        }
        is_done.store(true, SeqCst);
        server.join().unwrap();
        assert_eq!(runtime.get::<Tally>().unwrap().add().unwrap(), added.load(SeqCst) + 1);
    }
}

#[test]
fn a_pipeline_of_entries_goes_on() {
    swap_under_load(|ctx| async move {
        for stage in ctx.registry::<Stage>()?.entries()? {
            stage.run.call_async(()).await?;
        }
        Ok(1)
    });
}

#[test]
fn sync_calls_and_events_go_on_beside_async_calls() {
    swap_under_load(|ctx| async move {
        let tally = ctx.get::<Tally>()?;
        tally.add()?;
        tally.add_slowly().await?;
        ctx.emit(&Counted(1))?;
        pause().await;
        Ok(3)
    });
}

#[test]
fn sync_calls_go_on_beside_a_stream_that_is_being_read() {
    let runtime = Runtime::builder().deadlines(Deadlines { drain: PATIENCE, ..Deadlines::default() }).start().unwrap();
    runtime.mount(Mount::linked("counter", COUNTER)).unwrap();
    let tally = runtime.get::<Tally>().unwrap();
    let stream = tally.add_twice().unwrap();
    std::thread::scope(|scope| {
        let swap = scope.spawn(|| runtime.mount(Mount::linked("counter", COUNTER)));
        let is_draining = || {
            let mut call = std::pin::pin!(tally.add_slowly());
            let mut poll = || tenon_sdk::block_on(tenon_sdk::futures_lite::future::poll_once(&mut call));
            poll();
            std::thread::sleep(Duration::from_millis(200));
            poll().is_none()
        };
        tenon_tests::wait_until("the swap to hold calls", is_draining);
        let before = tally.add().unwrap();
        assert_eq!(tenon_sdk::block_on(stream.try_collect::<_, _, Vec<_>>()).unwrap(), [before + 1, before + 2]);
        swap.join().unwrap().unwrap();
    });
}

#[test]
fn an_entry_that_was_read_before_a_pausing_swap_calls_the_new_build() {
    let kinds = [puppet("a1").exclusive(), puppet("a1").keeps(Keeps::Count)];
    for (old, new) in kinds.into_iter().zip([puppet("a2"), puppet("a2").keeps(Keeps::Count)]) {
        let rig = Rig::new([old.does([add("kept"), add("dropped")])]);
        let entries = rig.runtime.registry::<fixture_puppet_api::Command>().unwrap().entries().unwrap();
        changed(rig.put(new.does([add("kept")])));
        assert_eq!(entries[0].0.call(()).unwrap(), "a2");
        mentions(entries[1].0.call(()).unwrap_err(), &["no longer has `dropped`"]);
        rig.settle();
        assert_eq!(rig.mapped(), 1);
    }
}

#[test]
fn a_worker_that_blocks_in_another_library_still_runs_its_own_timers() {
    let twice = Step::Spawn(steps![Step::Report(steps![Step::TwiceSlowly])]);
    let rig = Rig::new([puppet("b1").provides_kit()]);
    rig.put(puppet("a1").declaring("inject=kit").does([twice]));
    rig.await_note("a1 2");
}
