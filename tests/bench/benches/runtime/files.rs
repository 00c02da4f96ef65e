//! From a file on disk to code that answers, and what each reload leaves behind.

use crate::small_library;
use hot_lib_reloader::LibReloader;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tenon_bench::Work;
use tenon_runtime::Runtime;
use tenon_sdk::Result;
use tenon_sdk::anyhow::ensure;
use tenon_tests::table::{Table, Versus, met};
use tenon_tests::{Library, PATIENCE};

type Build = unsafe extern "C" fn() -> u64;

pub fn run(table: &mut Table) -> Result<()> {
    let provider = small_library("provider");
    // In this order, since the peer and plain `dlclose` leave libraries mapped, which slows every later `dlopen`.
    start(table, 200, Some(2.0))?;
    start(table, 1000, None)?;
    huge(table, &provider)?;
    swap(table, &provider)?;
    growth(table, &provider)
}

/// Writes builds beside the watched folder, so that only their rename is timed.
struct Builds<'a> {
    library: &'a Library,
    staging: tempfile::TempDir,
    folder: tempfile::TempDir,
    count: u64,
}

impl<'a> Builds<'a> {
    fn new(library: &'a Library) -> Result<Self> {
        let builds = Self { library, staging: tempfile::tempdir()?, folder: tempfile::tempdir()?, count: 0 };
        fs::write(builds.path(), library.bytes())?;
        Ok(builds)
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join(format!("{DLL_PREFIX}provider{DLL_SUFFIX}"))
    }

    /// The nanoseconds from renaming the next build into place until `answering`, which waits for it, has its number.
    fn time_next(&mut self, rest: Duration, answering: impl FnOnce() -> Result<u64>) -> Result<f64> {
        self.count += 1;
        let staged = self.library.stamped(&self.count.to_string()).drop_into(&self.staging, "next");
        // Otherwise the rename itself would flush the new file and free the old one, which is nobody's reload.
        let _old = fs::File::open(self.path())?;
        if !rest.is_zero() {
            fs::File::open(&staged)?.sync_all()?;
        }
        std::thread::sleep(rest);
        let start = Instant::now();
        fs::rename(staged, self.path())?;
        ensure!(answering()? == self.count);
        Ok(start.elapsed().as_nanos() as f64)
    }
}

/// Copies a library and opens the copy.
fn open_copy(from: &Path, to: &Path) -> Result<libloading::Library> {
    fs::copy(from, to)?;
    // SAFETY: this is one of the benchmarks' own plugins.
    Ok(unsafe { libloading::Library::new(to) }?)
}

/// Debug information is never mapped, so padding stands for it.
fn huge(table: &Table, provider: &Library) -> Result<()> {
    let padding = (0..table.scale(200 << 20)).map(|index| index as u8);
    let huge = Library::from_bytes(provider.bytes().iter().copied().chain(padding).collect());
    let (time, floor) = (time_swap(table, &huge, 5)?, time_floor(table, &huge, 5)?);
    let work = format!("A {} MiB library is renamed into place → it answers", huge.bytes().len() >> 20);
    table.row(&work, time, &[Versus::new("copy and `dlopen`", floor)]);
    Ok(())
}

const REST: Duration = Duration::from_millis(10);

fn time_swap(table: &Table, provider: &Library, samples: u64) -> Result<f64> {
    let mut builds = Builds::new(provider)?;
    let runtime = Runtime::builder().folder(&builds.folder).strict().start()?;
    let (work, events) = (runtime.get::<Work>()?, runtime.events());
    table.median(samples, || {
        builds.time_next(REST, || events.recv_timeout(PATIENCE).map_err(Into::into).and_then(|_| work.build()))
    })
}

fn time_floor(table: &Table, provider: &Library, samples: u64) -> Result<f64> {
    let mut builds = Builds::new(provider)?;
    table.median(samples, || {
        let (path, copy) = (builds.path(), builds.staging.path().join(format!("copy-{}", builds.count)));
        let (mut open, count) = (None, builds.count + 1);
        builds.time_next(REST, || Ok(open.insert(open_copy(&path, &copy)?)).map(|_| count))
    })
}

fn swap(table: &Table, provider: &Library) -> Result<()> {
    let (time, floor) = (time_swap(table, provider, 101)?, time_floor(table, provider, 101)?);
    let mut builds = Builds::new(provider)?;
    let mut reloader = LibReloader::new(&builds.folder, "provider", Some(Duration::from_millis(1)), None)?;
    let changes = reloader.subscribe_to_file_changes();
    std::thread::sleep(10 * REST);
    let peer = table.median(101, || {
        builds.time_next(REST, || {
            changes.recv_timeout(PATIENCE)?;
            reloader.update()?;
            // SAFETY: the provider's `bare_build` has that type.
            Ok(unsafe { reloader.get_symbol::<Build>(b"bare_build\0")?() })
        })
    })?;

    let others =
        [Versus::new("copy and `dlopen`", floor), Versus::new("hot-lib-reloader, 1 ms debounce,", peer).at_most(0.5)];
    table.row(
        &format!("A {} KiB library is renamed into place → it answers", provider.bytes().len() >> 10),
        time,
        &others,
    );
    Ok(())
}

/// Heap bytes, mappings, descriptors and threads.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn footprint() -> Result<[i64; 4]> {
    // SAFETY: it only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() }.uordblks;
    let mappings = fs::read_to_string("/proc/self/maps")?.lines().filter(|line| line.contains('/')).count();
    Ok([heap, mappings, fs::read_dir("/proc/self/fd")?.count(), fs::read_dir("/proc/self/task")?.count()]
        .map(|count| count as i64))
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn footprint() -> Result<[i64; 4]> {
    tenon_sdk::anyhow::bail!("growth is measured only on Linux with glibc")
}

fn growth(table: &Table, provider: &Library) -> Result<()> {
    let reloads = table.scale(1000);
    let mut builds = Builds::new(provider)?;
    let runtime = Runtime::builder().folder(&builds.folder).strict().start()?;
    let (work, events) = (runtime.get::<Work>()?, runtime.events());
    let mut footprint_after = |reloads| {
        for _ in 0..reloads {
            builds.time_next(Duration::ZERO, || {
                events.recv_timeout(PATIENCE).map_err(Into::into).and_then(|_| work.build())
            })?;
        }
        ensure!(runtime.settle(PATIENCE));
        footprint()
    };
    let (before, after) = (footprint_after(50)?, footprint_after(reloads)?);
    let [heap, mappings, descriptors, threads] = std::array::from_fn(|index| after[index] - before[index]);

    let before = footprint()?[1];
    for index in 0..10 {
        let library = open_copy(&builds.path(), &builds.staging.path().join(format!("copy-{index}")))?;
        // SAFETY: the provider's `bare_build` has that type.
        unsafe { library.get::<Build>(b"bare_build")?() };
    }
    let plain = format!("plain `dlclose` leaves {} mappings a reload", (footprint()?[1] - before) / 10);
    let heap = heap / reloads as i64;
    let own = format!("{heap} B; {mappings} mappings, {descriptors} descriptors and {threads} threads after {reloads}");
    table.text(
        "Growth per reload",
        &own,
        &plain,
        &format!("1 KiB and none: {}", met(heap < 1024 && mappings.max(descriptors).max(threads) <= 0)),
    );
    Ok(())
}

fn start(table: &Table, count: u64, target: Option<f64>) -> Result<()> {
    let (folder, copies) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let listener = small_library("listener");
    let named = |index| {
        listener.patched("name=listener", format!("name=lib-{index:04}")).drop_into(&folder, &format!("lib-{index}"))
    };
    let files: Vec<PathBuf> = (0..table.scale(count)).map(named).collect();
    let floor = table.median(7, || {
        let start = Instant::now();
        let copy = |file: &PathBuf| copies.path().join(file.file_name().unwrap_or_default());
        let open = files.iter().map(|file| open_copy(file, &copy(file))).collect::<Result<Vec<_>>>()?;
        let elapsed = start.elapsed().as_nanos() as f64;
        drop(open);
        files.iter().try_for_each(|file| fs::remove_file(copy(file)))?;
        Ok(elapsed)
    })?;
    let patches: String =
        (0..files.len()).map(|index| format!("- {{id: lib-{index:04}, config: {{effects: 1}}}}\n")).collect();
    let time = table.median(7, || {
        let start = Instant::now();
        let runtime = Runtime::builder().folder(&folder).patch("benchmark", &patches).strict().start()?;
        let elapsed = start.elapsed().as_nanos() as f64;
        ensure!(runtime.status().plugins.len() == files.len());
        runtime.clear();
        ensure!(runtime.settle(PATIENCE));
        Ok(elapsed)
    })?;
    table.row(
        &format!("Start with {} libraries in a folder", files.len()),
        time,
        &[Versus { target, ..Versus::new("copy and `dlopen`", floor) }],
    );
    Ok(())
}
