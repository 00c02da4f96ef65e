//! Natural things to write that must neither hang nor go wrong in silence.

use std::sync::mpsc;
use std::time::Duration;
use tenon_runtime::{Mount, Runtime};
use tenon_sdk::prelude::*;
use tenon_sdk::{CallError, ErrorKind, block_on, tokio};
use tenon_tests::PATIENCE;

#[derive(Serialize, Deserialize, Event)]
#[event(name = "asked", waterfall = Option<u8>)]
struct Asked;

#[derive(Serialize, Deserialize, Event)]
#[event(name = "asked")]
struct Told;

#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "feeds")]
struct Feed(Option<Stream<u8>>);

#[test]
fn a_listener_in_another_mode_does_not_cut_a_waterfall_short() -> Result<()> {
    let runtime = Runtime::builder().start()?;
    runtime.context().on(|_: Told| Ok(()))?;
    let error = block_on(runtime.context().waterfall(&Asked, async |_| Ok(Some(1)))).unwrap_err();
    assert_eq!(error.to_string(), "`asked` is a waterfall, but the host listens to it in another mode");
    Ok(())
}

#[test]
fn a_task_can_block_on_an_async_callback_of_its_own_runtime() -> Result<()> {
    let runtime = Runtime::builder().start()?;
    let nap = Callback::new_async(async |()| {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Ok(())
    });
    let (done, naps) = mpsc::channel();
    let more_than_workers = 2 * std::thread::available_parallelism()?.get();
    for (nap, done) in std::iter::repeat_n((nap, done), more_than_workers) {
        runtime.context().spawn(async move { Ok(done.send(nap.call(()).is_ok())?) })?;
    }
    assert!((0..more_than_workers).all(|_| naps.recv_timeout(PATIENCE) == Ok(true)));
    Ok(())
}

#[test]
fn an_entry_cannot_hold_a_stream() -> Result<()> {
    let runtime = Runtime::builder().start()?;
    let error = runtime.registry()?.add("one", Feed(Some(Stream::iter([1])))).err().context("it was added")?;
    assert!(error.to_string().contains("cannot hold a stream"), "{error}");
    Ok(())
}

#[tenon_sdk::plugin(child)]
fn feeder(feeds: Registry<Feed>, _: State<u8>) -> Result<()> {
    feeds.add("one", Feed(None)).map(drop)
}

#[test]
fn holding_entries_while_waiting_for_a_change_does_not_block_a_hand_over() -> Result<()> {
    let runtime = Runtime::builder().start()?;
    runtime.mount(Mount::linked("feeder", FEEDER))?;
    let feeds = runtime.registry::<Feed>()?;
    let entries = feeds.entries()?;
    let watcher = std::thread::spawn(move || block_on(feeds.changed(entries.version())).map(|_| drop(entries)));
    assert_eq!(runtime.mount(Mount::linked("feeder", FEEDER))?.swapped, ["feeder"]);
    watcher.join().unwrap()
}

#[test]
fn a_set_up_that_panics_is_undone() -> Result<()> {
    let runtime = Runtime::builder().start()?;
    let set_up = |ctx: &Context| -> Result<()> {
        ctx.on(|_: Told| Ok(()))?;
        panic!("halfway")
    };
    let sync = runtime.context().effect("sync", set_up).err().context("it succeeded")?;
    let later = block_on(runtime.context().effect_async("async", async move |ctx| set_up(&ctx))?.1).unwrap_err();
    assert_eq!([sync, later].map(|error| CallError::kind_of(&error)), [Some(ErrorKind::Panicked); 2]);
    tenon_tests::wait_until("both to be undone", || runtime.status().host.is_empty());
    Ok(())
}
