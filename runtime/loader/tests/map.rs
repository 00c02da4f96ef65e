//! Mapping and unmapping real libraries.
#![cfg(target_os = "linux")]

mod common;

use common::*;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;
use tenon_loader::{ErrorKind, LibraryFile, Lingering, LoadError, Loader, Mapped, Options, Readiness};

fn map(loader: &Loader, path: &Path) -> Result<Mapped, LoadError> {
    loader.map(&LibraryFile::read(path)?)
}

fn unload_now(loader: &Loader, mapped: Mapped) {
    loader.unload(mapped, "sample", || Readiness::Now);
    assert!(loader.wait_idle(PATIENCE));
}

#[test]
fn maps_a_fresh_image_of_the_bytes_that_were_read() {
    let scratch = Scratch::new();
    let (loader, path) = (scratch.loader(), scratch.plugin("a.so", "static int calls;", "++calls", &[]));
    let file = LibraryFile::read(&path).unwrap();
    let first = loader.map(&file).unwrap();
    fs::write(&path, "overwritten in place").unwrap();
    let second = loader.map(&file).unwrap();
    assert_eq!([answer(&first), answer(&first), answer(&second)], [1, 2, 1]);
    assert_eq!(fs::read(second.private_path()).unwrap(), file.bytes());
}

#[test]
fn unloads_on_its_own_thread_once_ready() {
    let scratch = Scratch::new();
    let loader = scratch.loader();
    let mapped = map(&loader, &scratch.plugin("a.so", "", "1", &[])).unwrap();
    let (copy, ready) = (mapped.private_path().to_owned(), Arc::new(AtomicBool::new(false)));
    let (flag, (asked, askers)) = (ready.clone(), mpsc::channel());
    loader.unload(mapped, "a", move || {
        asked.send(thread::current().name().map(String::from)).unwrap();
        if flag.load(SeqCst) { Readiness::Now } else { Readiness::NotYet("busy".into()) }
    });
    assert!(askers.iter().take(2).all(|name| name.as_deref() == Some("tenon-unload")));
    assert!(!loader.wait_idle(Duration::from_millis(5)) && is_mapped(&copy));
    assert_eq!(loader.lingering(), [Lingering { label: "a".into(), reason: "busy".into() }]);
    ready.store(true, SeqCst);
    assert!(loader.wait_idle(PATIENCE) && loader.lingering().is_empty());
    assert!(!is_mapped(&copy) && !copy.exists());
}

#[test]
fn says_why_a_library_stays() {
    let scratch = Scratch::new();
    let loader = scratch.loader();
    let plain = scratch.plugin("a.so", "", "1", &[]);
    let nodelete = scratch.plugin("b.so", "", "1", &["-Wl,-z,nodelete"]);
    let check = |path, ready: fn() -> Readiness, reason| {
        let mapped = map(&loader, path).unwrap();
        let copy = mapped.private_path().to_owned();
        loader.unload(mapped, "a", ready);
        assert!(loader.wait_idle(PATIENCE) && is_mapped(&copy) && copy.exists());
        assert_mentions(&loader.lingering().last().unwrap().reason, &[reason]);
    };
    check(&plain, || Readiness::Never("a handler".into()), "a handler");
    check(&plain, || panic!("on purpose"), "panicked");
    check(&nodelete, || Readiness::Now, "NODELETE");
}

#[test]
fn notices_glibcs_pin_and_its_end() {
    let scratch = Scratch::new();
    let loader = scratch.loader();
    let definitions = "int __cxa_thread_atexit_impl(void (*)(void *), void *, void *); static void end(void *p) {}";
    let path = scratch.plugin("a.so", definitions, "__cxa_thread_atexit_impl(end, 0, end)", &[]);
    thread::scope(|scope| {
        let pinning = scope.spawn(|| {
            let mapped = map(&loader, &path).unwrap();
            answer(&mapped);
            unload_now(&loader, mapped);
            assert_mentions(&loader.lingering()[0].reason, &["pinned"]);
        });
        pinning.join().unwrap();
    });
    unload_now(&loader, map(&loader, &path).unwrap());
    assert_eq!(loader.lingering(), []);
}

#[test]
fn a_dropped_library_stays_mapped() {
    let scratch = Scratch::new();
    let loader = scratch.loader();
    let copy = map(&loader, &scratch.plugin("a.so", "", "1", &[])).unwrap().private_path().to_owned();
    assert!(is_mapped(&copy) && copy.exists());
}

#[test]
fn keeps_the_dynamic_loaders_reason() {
    let scratch = Scratch::new();
    let loader = scratch.loader();
    let symbol = scratch.plugin("symbol.so", "int absent(void);", "absent()", &[]);
    scratch.library("far/away/libaway.so", "int away(void) { return 1; }", &[]);
    let library = scratch.plugin("library.so", "int away(void);", "away()", &["-Lfar/away", "-laway"]);
    let mut bytes = fs::read(scratch.plugin("glibc.so", "int getpid(void);", "getpid()", &[])).unwrap();
    let version = bytes.windows(7).position(|text| text == b"GLIBC_2").unwrap();
    bytes[version + 6] = b'9';
    let glibc = scratch.write("glibc.so", bytes);
    for (path, cause) in [(symbol, "undefined symbol: absent"), (library, "libaway.so"), (glibc, "needs glibc 9.")] {
        let error = map(&loader, &path).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Link);
        assert_mentions(&error, &[cause]);
        assert!(!error.to_string().contains("copies"), "{error}");
    }
    assert_eq!(count(fs::read_dir(scratch.path("copies")).unwrap().next().unwrap().unwrap().path()), 0);
}

#[test]
fn own_functions_win_over_namesakes() {
    let scratch = Scratch::new();
    let loader = scratch.loader();
    for number in [7, 8] {
        let definitions = format!("int getpagesize(void) {{ return {number}; }}");
        let path = scratch.plugin("a.so", &definitions, "getpagesize()", &[]);
        assert_eq!(answer(&map(&loader, &path).unwrap()), number);
    }
}

#[test]
fn finds_helpers_beside_the_original() {
    let scratch = Scratch::new();
    let loader = scratch.loader();
    let deep = scratch.library("p/lib/libdeep.so", "int deep(void) { return 40; }", &["-Wl,-soname,libdeep.so"]);
    let flags = ["-Lp/lib", "-ldeep", "-Wl,-rpath,$ORIGIN/lib"];
    scratch.library("p/libnear.so", "int deep(void); int near(void) { return deep() + 2; }", &flags);
    let plugin = scratch.plugin("p/a.so", "int near(void);", "near()", &["-Lp", "-lnear"]);

    let (first, second) = (map(&loader, &plugin).unwrap(), map(&loader, &plugin).unwrap());
    fs::write(&deep, "").unwrap();
    unload_now(&loader, first);
    assert_eq!(answer(&second), 42);
    assert_mentions(map(&loader, &plugin).unwrap_err(), &["libdeep.so", "it is empty"]);
    let folder = second.private_path().parent().unwrap().to_owned();
    unload_now(&loader, second);
    let left = Vec::from_iter(fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()));
    assert!(!is_mapped(&folder) && left == [".spare"], "{left:?}");
}

#[test]
fn never_runs_a_stale_or_untrusted_helper() {
    let scratch = Scratch::new();
    let loader = scratch.loader();
    let build = |number| scratch.library("libedition.so", &format!("int edition(void) {{ return {number}; }}"), &[]);
    build(1);
    let plugin = scratch.plugin("a.so", "int edition(void);", "edition()", &["-L.", "-ledition"]);
    let old = map(&loader, &plugin).unwrap();
    let helper = build(2);
    assert_eq!([answer(&map(&loader, &plugin).unwrap()), answer(&old)], [2, 1]);
    chmod(&helper, 0o666);
    assert_mentions(map(&loader, &plugin).unwrap_err(), &["chmod go-w"]);
}

#[test]
fn removes_its_own_and_abandoned_folders_only() {
    let scratch = Scratch::new();
    let path = scratch.plugin("a.so", "", "1", &[]);
    let abandoned = scratch.write("copies/tenon-copies-1-dead/a.1.so", "");
    let unrelated = scratch.write("copies/other/a.so", "");
    let (first, second) = (scratch.loader(), scratch.loader());
    let (a, b) = (map(&first, &path).unwrap(), map(&second, &path).unwrap());
    assert!(!abandoned.exists() && unrelated.exists() && a.private_path().exists());
    fs::remove_dir_all(a.private_path().parent().unwrap()).unwrap();
    unload_now(&first, map(&first, &path).unwrap());
    second.discard(b, "b");
    drop((first, second));
    assert_eq!(count(scratch.path("copies")), 1);
}

/// `/dev/shm` and `/run/lock` are mounted `noexec` on many systems.
#[test]
#[ignore = "needs a writable noexec folder, named by TENON_NOEXEC_DIR"]
fn maps_from_memory_when_the_folder_is_noexec() {
    let scratch = Scratch::new();
    let loader =
        Loader::new(Options { copies_in: std::env::var_os("TENON_NOEXEC_DIR").map(Into::into), vouched: vec![] });
    scratch.library("libmemory.so", "int memory(void) { return 5; }", &[]);
    let path = scratch.plugin("a.so", "int memory(void);", "memory()", &["-L.", "-lmemory"]);
    let mapped = map(&loader, &path).unwrap();
    assert!(answer(&mapped) == 5 && mapped.private_path().is_symlink());
    unload_now(&loader, mapped);

    // Only a library that has no helpers is copied unchanged.
    let path = scratch.plugin("b.so", "", "6", &[]);
    let mapped = map(&loader, &path).unwrap();
    run(Command::new("cmp").args([mapped.private_path(), &path]));
    unload_now(&loader, mapped);
    assert!(loader.lingering().is_empty() && !is_mapped(Path::new("memfd:")));
}
