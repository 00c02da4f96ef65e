//! Calls and events from one library into others.

use crate::cordis::cordis;
use crate::library;
use hot_lib_reloader::LibReloader;
use std::env::consts::DLL_PREFIX;
use std::hint::black_box;
use std::sync::RwLock;
use tenon_bench::Driver;
use tenon_runtime::{Mount, Runtime, block_on};
use tenon_sdk::Result;
use tenon_sdk::anyhow::ensure;
use tenon_tests::table::{Table, Versus};

type Add = unsafe extern "C" fn(u64, u64) -> u64;
const LISTENERS: u64 = 10;

fn on_two_threads(work: impl Fn() -> Result<()> + Sync) -> Result<()> {
    std::thread::scope(|scope| {
        let other = scope.spawn(&work);
        work().and(other.join().expect("a benchmark does not panic"))
    })
}

pub fn run(table: &mut Table) -> Result<()> {
    let (folder, elsewhere) = (tempfile::tempdir()?, tempfile::tempdir()?);
    library("provider").drop_into(&folder, "provider");
    library("driver").drop_into(&folder, "driver");
    let runtime = Runtime::builder().folder(&folder).strict().start()?;
    let listener = library("listener").drop_into(&elsewhere, "listener");
    let shared = runtime.load(&listener)?;
    for index in 0..LISTENERS {
        runtime.mount(Mount::library(&format!("listener-{index}"), &shared))?;
    }
    let driver = runtime.get::<Driver>()?;

    let bare = library("provider").drop_into(&elsewhere, &format!("{DLL_PREFIX}bare"));
    // SAFETY: this is the benchmarks' own plugin, whose `bare_add` has that type; it is never unloaded.
    let add: Add = unsafe { *Box::leak(Box::new(libloading::Library::new(&bare)?)).get(b"bare_add")? };
    let raw_calls = |times| {
        // SAFETY: as above.
        ensure!((0..times).fold(0, |sum, _| unsafe { black_box(add)(sum, 1) }) == times);
        Ok(())
    };
    // What its `hot_module` attribute expands a call to.
    let reloader = RwLock::new(LibReloader::new(&elsewhere, "bare", None, None)?);
    let peer = table.time(200_000, |times| {
        // SAFETY: as above.
        (0..times)
            .try_fold(0, |sum, _| unsafe {
                Ok(reloader.read().expect("nothing panics").get_symbol::<Add>(b"bare_add\0")?(sum, 1))
            })
            .map(drop)
    })?;

    let floor = |time| Versus::new("raw pointer", time).at_most(3.0);
    let [own, raw] = table.time_in_turns(5_000_000, [&|times| driver.add(times), &raw_calls])?;
    let others = [floor(raw), Versus::new("hot-lib-reloader", peer), cordis(table, "sync")];
    table.row("Sync call, plain arguments", own, &others);
    let [own, raw] = table.time_in_turns(5_000_000, [&|times| driver.length(times), &raw_calls])?;
    table.row("The same with a 1 MiB slice", own, &[floor(raw)]);
    let (calls, raw) = (|times| on_two_threads(|| driver.add(times)), |times| on_two_threads(|| raw_calls(times)));
    let [own, raw] = table.time_in_turns(5_000_000, [&calls, &raw])?;
    table.row("The same from 2 threads at once", own, &[floor(raw)]);

    let time = table.time(100_000, |times| block_on(driver.place(times)))?;
    table.row("Async call with a five-field struct", time, &[cordis(table, "async").at_most(1.0 / 12.0)]);
    let events = |table: &Table, listeners: &str, targets: [Option<f64>; 2]| -> Result<()> {
        let time = table.time(200_000, |times| driver.emit(times))?;
        table.row(
            &format!("Emit an integer to {listeners}"),
            time,
            &[Versus { target: targets[0], ..cordis(table, "emit") }],
        );
        let time = table.time(20_000, |times| block_on(driver.waterfall(times, LISTENERS)))?;
        table.row(
            &format!("Async waterfall through {listeners}"),
            time,
            &[Versus { target: targets[1], ..cordis(table, "waterfall") }],
        );
        Ok(())
    };
    events(table, "10 plugins of one library", [Some(1.0 / 100.0), Some(1.0 / 15.0)])?;
    for index in 0..LISTENERS {
        runtime.mount(Mount::library(&format!("listener-{index}"), &runtime.load(&listener)?))?;
    }
    events(table, "10 libraries", [None, None])
}
