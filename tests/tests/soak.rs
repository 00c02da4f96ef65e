//! Thousands of swaps under load leave nothing behind. Each test has a process to itself, and counts all of it.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

#[path = "../fixtures/soak/src/api.rs"]
mod api;
mod common;

use api::{Permit, Tally};
use common::{count_mapped, count_own, is_alone, stripped};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc::Receiver};
use std::time::{Duration, Instant};
use tempfile::TempDir;
use tenon_runtime::{Deadlines, Event, Runtime, block_on};
use tenon_tests::{Cargo, Library, PATIENCE, wait_until};

const CALLERS: usize = 4;
/// Swaps before the first measurement, which fill the caches of the runtime and of the C library.
const WARM_UP: usize = 50;

/// `TENON_SOAK_SWAPS=200` makes it shorter.
#[test]
fn five_thousand_swaps_fail_no_call_and_leave_nothing() {
    if is_alone(&[]) {
        let swaps = std::env::var("TENON_SOAK_SWAPS").map_or(5000, |swaps| swaps.parse().unwrap());
        let heap_per_swap = soak(&Library::of("fixture-soak"), swaps);
        assert!(heap_per_swap < 1024, "each swap leaves {heap_per_swap} bytes");
    }
}

fn with_full_tokio() -> Library {
    Cargo::package("fixture-soak").with("--features full").library()
}

#[test]
fn with_tokios_full_features_no_mapping_descriptor_or_thread_is_left() {
    if is_alone(&[]) {
        soak(&with_full_tokio(), 100);
    }
}

/// Dropping a running child makes tokio install a `SIGCHLD` handler, which calls the one that it replaced.
#[test]
fn tokios_child_processes_keep_their_libraries_mapped_and_the_host_alive() {
    if is_alone(&[]) {
        let host = Host::start(&with_full_tokio());
        for swap in 1..=2 {
            block_on(host.tally.abandon_child()).unwrap();
            host.swap(swap);
        }
        assert!(host.runtime.settle(PATIENCE));
        let reasons = Vec::from_iter(host.runtime.status().still_mapped.into_iter().map(|library| library.reason));
        assert!(reasons.len() == 2 && reasons.iter().all(|reason| reason.contains("signal handler")), "{reasons:?}");
        assert!(std::process::Command::new("true").status().unwrap().success());
    }
}

/// Returns how many bytes of heap each swap has left.
fn soak(library: &Library, swaps: usize) -> usize {
    let url = serve_pages();
    let untouched = (count_own("task"), count_own("fd"));
    let host = Host::start(library);
    let (done, began) = (AtomicBool::new(false), Instant::now());
    let run = |swaps: std::ops::Range<usize>| {
        for swap in swaps {
            host.swap(swap);
            assert_eq!(block_on(host.tally.fetch(url.clone())).unwrap(), ((swap % 2).to_string(), "page".into()));
        }
        assert!(host.runtime.settle(PATIENCE));
        Footprint::now()
    };
    let (calls, before, after) = std::thread::scope(|scope| {
        let callers = [(); CALLERS].map(|()| scope.spawn(|| host.call_until(&done)));
        let measured = scope.spawn(|| (run(1..1 + WARM_UP), run(1 + WARM_UP..1 + WARM_UP + swaps))).join();
        done.store(true, Relaxed);
        let (before, after) = measured.unwrap();
        (callers.map(|caller| caller.join().unwrap()).iter().sum::<u64>(), before, after)
    });
    let heap_per_swap = after.heap.saturating_sub(before.heap) / swaps;
    eprintln!("{swaps} swaps and {calls} calls of each kind in {:.1?}: {heap_per_swap} bytes a swap", began.elapsed());
    eprintln!("before: {before:?}\nafter:  {after:?}");

    assert_eq!(host.tally.increment().unwrap(), calls + 1, "counts were lost");
    assert_eq!((count_mapped(&host.copies), host.runtime.status().still_mapped), (1, vec![]));
    // The C library keeps the stacks of some threads that have ended, and an arena for each of a few.
    assert!(after.mappings < before.mappings + 64);
    let Host { runtime, copies, .. } = host;
    drop(runtime);
    wait_until("every thread and descriptor to be gone", || (count_own("task"), count_own("fd")) == untouched);
    assert_eq!(count_mapped(&copies), 0);
    heap_per_swap
}

struct Host {
    runtime: Runtime,
    tally: Tally,
    events: Mutex<Receiver<Event>>,
    copies: PathBuf,
    scratch: TempDir,
}

impl Host {
    fn start(library: &Library) -> Self {
        let (scratch, library) = (tempfile::tempdir().unwrap(), stripped(library));
        let (folder, copies) = (scratch.path().join("plugins"), scratch.path().join("copies"));
        fs::create_dir(&folder).unwrap();
        for stamp in ["0", "1"] {
            library.stamped(stamp).drop_into(&scratch, stamp);
        }
        library.drop_into(&folder, "soak");
        let deadlines = Deadlines { apply: PATIENCE, dispose: PATIENCE, drain: PATIENCE };
        let runtime = Runtime::builder().folder(folder).copies_in(&copies).deadlines(deadlines).start().unwrap();
        Self { tally: runtime.get().unwrap(), events: runtime.events().into(), runtime, copies, scratch }
    }

    /// Puts one of the two builds into the watched folder, and waits for the swap. Each gets an image of its own.
    fn swap(&self, number: usize) {
        let path = |name: &str| self.scratch.path().join(name);
        fs::hard_link(path(&format!("{}.so", number % 2)), path("next")).unwrap();
        fs::rename(path("next"), path("plugins/soak.so")).unwrap();
        let event = self.events.lock().unwrap().recv_timeout(PATIENCE).unwrap();
        assert!(matches!(&event, Event::Changed(summary) if summary.swapped == ["soak"]), "{event}");
    }

    /// Returns how often it has called.
    fn call_until(&self, done: &AtomicBool) -> u64 {
        let (mut calls, mut last) = (0, 0);
        while !done.load(Relaxed) {
            let count = self.tally.increment().unwrap();
            assert!(count > last, "the count went from {last} to {count}");
            let permitted = block_on(self.runtime.context().waterfall(&Permit(count), async |_| Ok(true))).unwrap();
            assert!(!permitted, "a call went past the gate");
            (calls, last) = (calls + 1, count);
            // Leaves the swaps some of a small machine.
            std::thread::sleep(Duration::from_micros(500));
        }
        calls
    }
}

#[derive(Debug)]
struct Footprint {
    heap: usize,
    mappings: usize,
}

impl Footprint {
    #[allow(unsafe_code)]
    fn now() -> Self {
        // SAFETY: it only reads the allocator's counters, which cover every library in the process.
        let heap = unsafe { libc::mallinfo2() };
        Self {
            heap: heap.uordblks + heap.hblkhd,
            mappings: fs::read_to_string("/proc/self/maps").unwrap().lines().count(),
        }
    }
}

/// Answers every request on a loopback port with `page`, and returns its URL.
fn serve_pages() -> String {
    let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://{}/", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            client.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\nconnection: close\r\n\r\npage").unwrap();
        }
    });
    url
}
