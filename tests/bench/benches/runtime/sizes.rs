//! Large arguments, long streams and many listeners. Each is shown beside a smaller job, scaled up.

use crate::{built, library};
use std::hint::black_box;
use tenon_bench::{Driver, Order, Work};
use tenon_runtime::{Edit, Mount, Runtime, block_on};
use tenon_sdk::anyhow::ensure;
use tenon_sdk::prelude::*;
use tenon_tests::Library;
use tenon_tests::table::{Table, Versus};

pub fn run(table: &mut Table) -> Result<()> {
    let (runtime, folder) = host(library)?;
    let (work, driver) = (runtime.get::<Work>()?, runtime.get::<Driver>()?);
    arguments(table, &work, "by value")?;
    as_json(table, &runtime)?;
    stream(table, &work, "from a library", 1_000_000)?;

    let listener = runtime.load(library("listener").drop_into(&folder, "listener"))?;
    let mut times = Vec::new();
    for count in [100, 1000, 10_000] {
        runtime.edit((0..table.scale(count)).map(|n| {
            Edit::Mount(
                Mount::library(&format!("listener-{n}"), &listener).config(serde_json::json!({"only_ticks": true})),
            )
        }))?;
        times.push(table.time(1_000_000 / count, |times| driver.emit(times))?);
    }
    table.row("Emit to 1,000 listeners", times[1], &[Versus::new("ten times 100", 10.0 * times[0])]);
    table.row("Emit to 10,000", times[2], &[Versus::new("ten times 1,000", 10.0 * times[1])]);

    let (runtime, _folder) = host(|name| built(name, "dev"))?;
    let driver = runtime.get::<Driver>()?;
    table.row("Sync call between debug builds", table.time(200_000, |times| driver.add(times))?, &[]);
    table.row("Async call between debug builds", table.time(10_000, |times| block_on(driver.place(times)))?, &[]);
    Ok(())
}

pub fn host(library: fn(&str) -> Library) -> Result<(Runtime, tempfile::TempDir)> {
    let folder = tempfile::tempdir()?;
    let runtime = Runtime::builder().start()?;
    for name in ["provider", "driver"] {
        runtime.mount(Mount::library(name, &runtime.load(library(name).drop_into(&folder, name))?))?;
    }
    Ok((runtime, folder))
}

pub const SIZES: [(&str, usize); 3] = [("1 KiB", 1 << 10), ("1 MiB", 1 << 20), ("16 MiB", 16 << 20)];

pub fn order_of(length: usize) -> Order {
    Order { item: "木榫 tenon, ".repeat(length / 14), ..Order::numbered(7) }
}

pub fn arguments(table: &Table, work: &Work, how: &str) -> Result<()> {
    for (size, length) in SIZES {
        let (order, calls) = (order_of(length), ((32 << 20) / length as u64).min(2000));
        let copy = table.time(calls, |times| (0..times).try_for_each(|_| black_box(Ok(order.clone())).map(drop)))?;
        let time =
            table.time(calls, |times| (0..times).try_for_each(|_| block_on(work.place(order.clone())).map(drop)))?;
        table.row(&format!("{size} of text {how}, with the caller's copy"), time, &[Versus::new("that copy", copy)]);
    }
    Ok(())
}

fn as_json(table: &Table, runtime: &Runtime) -> Result<()> {
    for (size, length) in SIZES {
        let json = serde_json::json!({"order": order_of(length)}).to_string();
        let calls = ((16 << 20) / length as u64).min(2000);
        let parse = |_| serde_json::from_str::<serde_json::Value>(&json).map(drop);
        let floor = table.time(calls, |times| Ok((0..times).try_for_each(parse)?))?;
        let call = |_| block_on(runtime.call_json("work", "place", &json, |_| false)).map(drop);
        let time = table.time(calls, |times| (0..times).try_for_each(call))?;
        table.row(&format!("{size} of text as JSON by name"), time, &[Versus::new("parsing it", floor)]);
    }
    Ok(())
}

pub fn stream(table: &Table, work: &Work, whence: &str, length: u64) -> Result<()> {
    let each = |length: u64| {
        let length = table.scale(length);
        table.median(3, || {
            let start = std::time::Instant::now();
            ensure!(block_on(work.count_to(length)?.try_fold(0, |count, _| Ok(count + 1)))? == length);
            Ok(start.elapsed().as_nanos() as f64 / length as f64)
        })
    };
    let (long, short) = (each(length)?, each(length / 10)?);
    table.row(&format!("An item of a stream of {length} {whence}"), long, &[Versus::new("of a tenth as many", short)]);
    Ok(())
}
