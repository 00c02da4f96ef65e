//! Mounting, starting and replacing fibers of libraries that are already mapped.

use crate::cordis::cordis;
use crate::library;
use serde_json::json;
use std::time::Instant;
use tenon_bench::{Even, Odd};
use tenon_runtime::{Edit, Mount, Runtime};
use tenon_sdk::Result;
use tenon_sdk::anyhow::{Context, ensure};
use tenon_tests::PATIENCE;
use tenon_tests::table::{Table, Versus};

pub fn run(table: &mut Table) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let runtime = Runtime::builder().start()?;
    let load = |name| -> Result<_> { Ok(runtime.load(library(name).drop_into(&folder, name))?) };
    let (listener, provider, links) = (load("listener")?, load("provider")?, [load("even")?, load("odd")?]);
    let settled = || runtime.settle(PATIENCE).then_some(()).context("the runtime did not settle");

    let time = table.time(1000, |times| {
        (0..times).try_for_each(|_| {
            runtime.mount(Mount::library("three", &listener).config(json!({"effects": 3})))?;
            runtime.unmount("three")?;
            settled()
        })
    })?;
    table.row("Mount and dispose a plugin with 3 effects", time, &[cordis(table, "mount").at_most(1.0 / 10.0)]);

    // Link n provides its service in realm n, and waits for the other service in realm n - 1.
    let link = |n: usize| {
        let (mount, own, before) =
            (Mount::library(&format!("link-{n}"), &links[n % 2]), n.to_string(), n.wrapping_sub(1).to_string());
        Edit::Mount(match n {
            0 => mount.isolate::<Even>(&own),
            _ if n.is_multiple_of(2) => mount.isolate::<Even>(&own).isolate::<Odd>(&before).wait_for("odd"),
            _ => mount.isolate::<Odd>(&own).isolate::<Even>(&before).wait_for("even"),
        })
    };
    let chain = |length: usize| {
        table.median(7, || {
            let start = Instant::now();
            ensure!(runtime.edit((0..length).rev().map(link))?.loaded.len() == length);
            let elapsed = start.elapsed().as_nanos() as f64;
            runtime.edit((0..length).map(|n| Edit::Unmount(format!("link-{n}"))))?;
            settled().map(|()| elapsed)
        })
    };
    let thousand = chain(1000)?;
    table.row("Start 1,000 fibers in a dependency chain", thousand, &[cordis(table, "chain").at_most(1.0 / 50.0)]);
    table.row("The same with 10,000", chain(10_000)?, &[Versus::new("ten times 1,000", 10.0 * thousand)]);

    let dependent =
        |n| Edit::Mount(Mount::library(&format!("user-{n}"), &listener).config(json!({"effects": 1})).wait_for("work"));
    runtime.edit((0..100).map(dependent).chain([Edit::Mount(Mount::library("provider", &provider))]))?;
    let time = table.time(20, |times| {
        (0..times).try_for_each(|_| {
            ensure!(runtime.mount(Mount::library("provider", &provider))?.restarted.len() == 100);
            settled()
        })
    })?;
    table.row("Replace a provider with 100 dependents", time, &[cordis(table, "replace").at_most(1.0 / 10.0)]);
    Ok(())
}
