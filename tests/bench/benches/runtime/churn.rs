//! What callers notice of swaps, and what a host does when nothing happens.

use crate::{library, small_library};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tenon_bench::Work;
use tenon_runtime::Runtime;
use tenon_sdk::Result;
use tenon_sdk::anyhow::{Context, ensure};
use tenon_tests::PATIENCE;
use tenon_tests::table::{Table, duration, met};

pub fn run(table: &mut Table) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join("home/plugins");
    std::fs::create_dir_all(&folder)?;
    let provider = small_library("provider");
    provider.drop_into(&folder, "provider");
    library("driver").drop_into(&folder, "driver");
    let runtime = Runtime::builder().folder(&folder).strict().start()?;
    let (work, events, swaps) = (runtime.get::<Work>()?, runtime.events(), table.scale(500));

    let done = AtomicBool::new(false);
    let call = || -> Result<Vec<u32>> {
        let mut times = Vec::with_capacity(1 << 24);
        while !done.load(Ordering::Relaxed) {
            let start = Instant::now();
            work.add(1, 2)?;
            times.push(start.elapsed().as_nanos().try_into().unwrap_or(u32::MAX));
        }
        Ok(times)
    };
    let mut times = std::thread::scope(|scope| -> Result<_> {
        let callers = [scope.spawn(call), scope.spawn(call)];
        let swapped = (0..swaps).try_for_each(|build| {
            provider.stamped(&build.to_string()).drop_into(&folder, "provider");
            events.recv_timeout(PATIENCE).map(drop)
        });
        done.store(true, Ordering::Relaxed);
        swapped?;
        let times = callers.map(|caller| caller.join().expect("a benchmark does not panic"));
        Ok(times.into_iter().collect::<Result<Vec<_>>>()?.concat())
    })?;
    times.sort_unstable();
    let at = |share: f64| duration(times[((times.len() - 1) as f64 * share) as usize].into());
    let own = format!("p50 {}, p99 {}, p99.999 {}, longest {}", at(0.5), at(0.99), at(0.99999), at(1.0));
    let beside = "each includes reading the clock, and any wait for a core";
    table.text(&format!("Calls from 2 threads during {swaps} swaps"), &own, beside, "");

    ensure!(runtime.settle(PATIENCE));
    // Deadlines that were set for the swaps have to pass first.
    std::thread::sleep(Duration::from_millis(table.scale(11_000)));
    let before = wake_ups()?;
    for index in 0..table.scale(300) {
        std::fs::write(scratch.path().join(index.to_string()), "unrelated")?;
        std::thread::sleep(Duration::from_millis(10));
    }
    let count = wake_ups()?.saturating_sub(before);
    let work = "Wake-ups of an idle host in 3 s, while files are written above its home";
    table.text(work, &count.to_string(), "", &format!("none: {}", met(count == 0)));
    Ok(())
}

/// How often this process's other threads have gone to sleep.
fn wake_ups() -> Result<u64> {
    let others = std::fs::read_dir("/proc/self/task").context("wake-ups are counted only on Linux")?.flatten();
    let others = others.filter(|thread| thread.file_name() != std::process::id().to_string().as_str());
    let statuses = String::from_iter(others.filter_map(|it| std::fs::read_to_string(it.path().join("status")).ok()));
    let counts = statuses.lines().filter_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    Ok(counts.filter_map(|count| count.trim().parse::<u64>().ok()).sum())
}
