//! What is known to break native hot reload, and the test of each kind of fault.
//!
//! Names without a module are below. `loader::` tests are in `runtime/loader/tests`, and `soak` is the other binary.
//!
//! | Fault | Tests |
//! |---|---|
//! | A thread-local's destructor pins the library | `guarantee::unmapping::replaced_refused_and_removed_…`, `soak` |
//! | Threads use up the process's TLS keys | `soak` |
//! | A library's own tokio and reqwest leak; tokio's `signal` and `process` leak descriptors | `soak` |
//! | A signal handler outlives its library, or is chained to by another | `guarantee::unmapping::a_signal_handler_…`, `soak::tokios_child_processes_…` |
//! | `std::process` with a waiting thread | `a_plugin_that_runs_a_child_process_…` |
//! | The manifest is stripped away | every puppet is stripped |
//! | A changed layout goes unnoticed | `bad_input::another_service_layout` |
//! | A YAML tag is dropped, or a BOM refused | `runtime/compose/tests` |
//! | The same path gives back the old image | `arrival::*`, `loader::maps_a_fresh_image_…` |
//! | A thread exits after the unload and runs a destructor that is gone | `a_host_thread_that_outlives_…` |
//! | A string, error or object outlives its library | `results_and_errors_outlive_…`, `guarantee::unmapping::a_held_object_…` |
//! | The library is closed under its own threads | `guarantee::unmapping::a_live_thread_…`, `a_waker_outlives_…` |
//! | Init-once code runs again in an image that stayed mapped | `going_back_to_a_build_that_stayed_mapped_…` |
//! | "No reactor running", or the host's tokio hangs | `a_plugins_tokio_works_…` |
//! | A plugin's logs vanish | `author::calls::logs_carry_the_plugins_name_…` |
//! | A panic from another copy of std | `bad_input::a_panic_in_…`, `guarantee::ownership::a_disposer_that_…` |
//! | The two sides have different allocators | every puppet has its own; `results_and_errors_outlive_…` |
//! | A fingerprint accepts what crashes, or refuses what works | `a_service_is_judged_by_its_shape_…` |
//! | The dynamic loader's reason is swallowed | `bad_input::a_missing_…`, `loader::keeps_the_dynamic_loaders_reason` |
//! | A truncated file gives SIGBUS; a reload fires in mid-build | `bad_input::a_truncated_file`, `arrival::by_a_slow_download_…` |
//! | Copying over a mapped library crashes it | `overwriting_a_file_…` |
//! | The watch follows the old inode, or reading triggers it | `arrival::by_rename`, `loader::nothing_wakes_when_idle_…` |
//! | The folder for private copies is `noexec` | `plugins_run_where_…_noexec` |
//! | The private copy does not find its neighbours | `a_helper_library_…`, `loader::finds_helpers_beside_the_original` |
//! | After a bad build, good ones no longer load | `bad_input::*` |
//! | A reload turns a call that succeeded into an error | `guarantee::no_gap::a_running_call_…` |
//! | The old build holds the port | `guarantee::transaction::an_exclusive_plugin_…`, `…a_plugin_that_holds_a_port_…` |
//! | A function binds to its namesake in another library | `loader::own_functions_win_over_namesakes` |
//! | A gate fails to reload and the default takes over | `guarantee::failure::a_gate_that_fails_to_reload_…` |
//! | Backtraces lose the plugin's source lines | `a_backtrace_names_…` |

use crate::support::*;
use std::fs;
use std::process::Command;
use std::sync::Barrier;
use tenon_tests::Library;

#[test]
fn a_host_thread_that_outlives_the_library_runs_none_of_its_destructors() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    std::thread::scope(|scope| scope.spawn(|| rig.ask(Alpha, [ThreadLocal])).join()).unwrap().unwrap();
    rig.saw(&["a1 thread-local dropped"]);

    let turn = Barrier::new(2);
    std::thread::scope(|scope| {
        let survivor = scope.spawn(|| {
            let outcome = rig.ask(Alpha, [ThreadLocal]).and(rig.ask_async(Alpha, [Sleep(1)]));
            turn.wait();
            turn.wait();
            outcome
        });
        turn.wait();
        rig.remove("a");
        let unmapped = rig.runtime.settle(PATIENCE) && rig.mapped() == 0;
        turn.wait();
        assert!(survivor.join().unwrap().is_ok() && unmapped);
    });
    rig.saw(&[]);
}

#[test]
fn results_and_errors_outlive_their_library_and_its_allocator() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    let outcomes = [Who, Fail, Panic].map(|step| rig.ask(Alpha, [step]));
    let (status, problem) = (rig.runtime.status(), refused(rig.put(puppet("a2").does([Fail]))));
    rig.remove("a");
    rig.settle();
    assert_eq!(rig.mapped(), 0);
    mentions(
        format!("{outcomes:?} {status:?} {problem}"),
        &["\"a1\"", "a1 gave up", "lost its head", "service alpha", "a2 gave up"],
    );
}

#[test]
fn a_waker_outlives_the_library_that_was_waiting() {
    let caller = puppet("b1").injects(Alpha).does([Spawn(steps![CallAsync(Alpha, steps![wait("go")])])]);
    let rig = Rig::new([puppet("a1").provides(Alpha), caller]);
    rig.await_note("a1 at go");
    rig.remove("b");
    rig.settle();
    assert_eq!(rig.mapped(), 1);
    rig.open("go");
    assert_eq!(rig.ask_async(Alpha, [Sleep(5), Who]).unwrap(), "a1");
}

#[test]
fn going_back_to_a_build_that_stayed_mapped_gives_a_fresh_image() {
    let sticky = || puppet("a1").provides(Alpha).does([InitOnce, Thread(steps![block("end")])]);
    let rig = Rig::new([sticky()]);
    rig.put(puppet("a2").provides(Alpha));
    changed(rig.put(sticky()));
    assert_eq!(rig.who(Alpha), "a1");
    rig.open("end");
}

#[test]
fn a_plugins_tokio_works_from_a_plain_thread_and_from_the_hosts_tokio() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    let alpha = rig.runtime.get::<fixture_puppet_api::Alpha>().unwrap();
    let call = |latch| alpha.run_async(steps![wait(latch), Sleep(1), Who]);
    assert_eq!(rig.during(|| block_on(call("plain")), "a1 at plain", || ()).unwrap(), "a1");
    let hosts = tenon_sdk::tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(rig.during(|| hosts.block_on(call("tokio")), "a1 at tokio", || ()).unwrap(), "a1");
}

#[test]
fn a_plugin_that_runs_a_child_process_from_a_thread_is_unmapped() {
    let rig = Rig::new([puppet("a1").does([Thread(steps![Report(steps![Process])])])]);
    rig.await_note("a1 exit status: 0");
    rig.remove("a");
    rig.settle();
    assert_eq!(rig.mapped(), 0);
}

/// The host's ideas of `kit`, none of which is the plugin's.
mod other_kits {
    use tenon_sdk::prelude::*;

    #[tenon_sdk::service(name = "kit", version = "1.1")]
    pub trait NewerService {
        fn twice(&self, function: Callback<u32, u32>, start: u32, added: Option<String>) -> Result<u32>;
        fn added(&self);
    }

    #[tenon_sdk::service(name = "kit")]
    pub trait RetypedService {
        fn twice(&self, function: Callback<u32, u32>, start: &str) -> Result<u32>;
    }
}

#[test]
fn a_service_is_judged_by_its_shape_and_not_by_its_build() {
    let rig = Rig::new([puppet("a1").provides_kit()]);
    let newer = rig.runtime.get::<other_kits::Newer>().unwrap();
    assert_eq!(newer.twice(tenon_sdk::Callback::new(|n| Ok(n + 1)), 1, Some("ignored".into())).unwrap(), 3);
    assert_eq!(kind_of(newer.added()), ErrorKind::UnknownMethod);
    mentions(rig.runtime.get::<other_kits::Retyped>().err().unwrap(), &["`kit.twice`", "start"]);
    mentions(rig.runtime.get::<fixture_puppet_api::turned::Kit>().err().unwrap(), &["`kit.a", "height"]);
}

#[test]
fn overwriting_a_file_does_not_touch_the_code_that_runs() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    let scribble = || fs::write(rig.file("a"), [0xcc; 4096]).unwrap();
    assert_eq!(rig.during(|| rig.ask(Alpha, [block("go"), Who]), "a1 at go", scribble).unwrap(), "a1");
}

#[test]
fn plugins_run_where_the_folder_for_copies_is_noexec() {
    const NAMESPACE: [&str; 3] = ["unshare", "--map-root-user", "--mount"];
    if !Command::new(NAMESPACE[0]).args(&NAMESPACE[1..]).arg("true").status().is_ok_and(|status| status.success()) {
        return tenon_tests::skip("this user may not make a mount namespace");
    }
    if crate::common::is_alone(&NAMESPACE) {
        let (scratch, copies) = (Scratch::with([puppet("a1").provides(Alpha)]), tempfile::tempdir().unwrap());
        assert!(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "noexec,mode=700", "tmpfs"])
                .arg(copies.path())
                .status()
                .unwrap()
                .success()
        );
        // In the namespace, root's folders may seem to belong to a stranger.
        let rig =
            scratch.start(|builder| builder.unwatched().copies_in(copies.path()).trust_folder(std::env::temp_dir()));
        changed(rig.put(puppet("a2").provides(Alpha)));
        assert_eq!(rig.who(Alpha), "a2");
        drop(rig);
        assert!(Command::new("umount").arg(copies.path()).status().unwrap().success());
    }
}

#[test]
fn a_helper_library_beside_its_plugin_is_found_and_is_no_failure() {
    let rig = Rig::new([]);
    // The puppet now needs this in place of libgcc, and the helper passes libgcc's symbols on.
    rig.build(&puppet("a1").provides(Alpha)).patched("libgcc_s.so.1", "libbeside1.so").drop_into(rig.folder(), "a");
    mentions(refused(rig.runtime.rescan()), &["libbeside1.so"]);
    fs::write(rig.path("helper.c"), "int helper;").unwrap();
    let arguments = "-shared -fPIC helper.c -Wl,--no-as-needed -lgcc_s -o plugins/libbeside1.so";
    assert!(Command::new("cc").current_dir(rig.root()).args(arguments.split(' ')).status().unwrap().success());
    assert_eq!(changed(rig.runtime.rescan()).loaded, ["a"]);
    assert_eq!((rig.who(Alpha), rig.runtime.status().problems), ("a1".into(), vec![]));
}

#[test]
fn a_plugin_and_its_children_are_told_the_folder_of_their_library() {
    let rig = Rig::new([puppet("a1").provides(Alpha).does([child("child", steps![Report(steps![Folder])])])]);
    assert_eq!(rig.ask(Alpha, [Folder]).unwrap(), rig.folder().to_str().unwrap());
    rig.saw(&[&format!("a1.child {}", rig.folder().display())]);
}

#[test]
fn a_backtrace_names_the_plugins_source_lines_after_its_file_is_gone() {
    let rig = Rig::new([]);
    puppet("a1").provides(Alpha).build_from(&Library::of("fixture-puppet"), rig.root()).drop_into(rig.folder(), "a");
    rig.runtime.rescan();
    fs::remove_file(rig.file("a")).unwrap();
    mentions(rig.ask(Alpha, [Backtrace]).unwrap(), &["puppet/src/puppet.rs:"]);
}

#[test]
fn more_libraries_run_than_there_are_keys_for_thread_locals_and_one_past_the_limit_is_refused() {
    const LAUNCHER: [&str; 4] = ["sh", "-c", "ulimit -n \"$(ulimit -Hn)\" && exec \"$@\"", "sh"];
    if crate::common::is_alone(&LAUNCHER) {
        let rig = Rig::new([]);
        let file = crate::common::stripped(&tenon_tests::Library::of("hello")).drop_into(rig.root(), "hello");
        for n in 0..tenon_loader::MAX_LIBRARIES {
            rig.runtime.mount(Mount::library(&format!("hello-{n}"), &rig.runtime.load(&file).unwrap())).unwrap();
        }
        mentions(rig.runtime.load(&file).err().unwrap().cause, &["1500 libraries", "the limit", "a restart frees"]);
        rig.runtime.unmount("hello-0").unwrap();
        rig.settle();
        rig.runtime.mount(Mount::library("hello-0", &rig.runtime.load(&file).unwrap())).unwrap();
    }
}
