//! Calls into and out of a plugin in C.

use crate::library;
use crate::sizes::{SIZES, host, order_of};
use std::process::Command;
use tenon_bench::{Relay, Work};
use tenon_runtime::Mount;
use tenon_sdk::Result;
use tenon_sdk::anyhow::ensure;
use tenon_tests::checkout;
use tenon_tests::table::{Table, Versus};

pub fn run(table: &mut Table) -> Result<()> {
    let (runtime, folder) = host(library)?;
    let file = folder.path().join("relay.so");
    let arguments = "-O2 -shared -fPIC -I plugin-sdk/abi/include tests/bench/relay.c -o".split(' ');
    ensure!(Command::new("cc").current_dir(checkout()).args(arguments).arg(&file).status()?.success());
    let library = runtime.load(&file)?;
    runtime.mount(Mount::library("relay", &library))?;
    let (relay, work) = (runtime.get::<Relay>()?, runtime.get::<Work>()?);

    let time = table.time(1_000_000, |times| (0..times).try_for_each(|n| work.add(n, 1).map(drop)))?;
    table.row("Sync call from the application into Rust", time, &[]);
    let time = table.time(50_000, |times| (0..times).try_for_each(|_| relay.measure("Ada").map(drop)))?;
    table.row("Call into C, which reads JSON", time, &[]);
    table.row("Call from C into Rust, with JSON", table.time(50_000, |times| relay.add(times))?, &[]);
    for (size, length) in SIZES {
        let (text, calls) = (order_of(length).item, ((16 << 20) / length as u64).min(2000));
        let floor = table.time(calls, |times| Ok((0..times).try_for_each(|_| serde_json::to_vec(&text).map(drop))?))?;
        let time = table.time(calls, |times| (0..times).try_for_each(|_| relay.measure(&text).map(drop)))?;
        table.row(&format!("{size} of text into C"), time, &[Versus::new("writing it as JSON", floor)]);
    }
    let time = table.median(15, || {
        let start = std::time::Instant::now();
        runtime.mount(Mount::library("relay", &runtime.load(&file)?))?;
        Ok(start.elapsed().as_nanos() as f64)
    })?;
    table.row("Load a library in C and swap it in", time, &[]);
    Ok(())
}
