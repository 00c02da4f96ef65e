//! Child processes as the system sees them.

use crate::rig::{Place, Rig, assert_has, builder, exists, labelled, library};
use std::fs;
use std::process::Command;
use std::time::Duration;
use tenon_runtime::{ChildProgram, Mount, Runtime, block_on};
use tenon_tests::{Library, checkout, wait_until};

#[test]
fn only_the_child_maps_the_library() {
    let rig = Rig::new(Place::Child);
    let maps_it =
        |pid| fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().contains(rig.folder.path().to_str().unwrap());
    assert!(maps_it(rig.subject.pid().unwrap()) && !maps_it(std::process::id()));
}

#[test]
fn a_child_ends_with_its_build_and_with_the_runtime() {
    let rig = Rig::new(Place::Child);
    let first = rig.subject.pid().unwrap();
    assert_eq!(rig.runtime.status().plugin("subject").unwrap().effects[0].label, format!("child process {first}"));
    rig.mount(&labelled("two")).unwrap();
    let second = rig.subject.pid().unwrap();
    wait_until("the first child's end", || !exists(first));

    let Rig { runtime, folder, .. } = rig;
    drop(runtime);
    wait_until("the second child's end", || !exists(second));
    assert_eq!(fs::read_dir(folder.path().join("copies")).unwrap().count(), 0);
}

#[test]
fn a_child_outlives_the_thread_that_mounted_it() {
    let rig = Rig::empty(Place::Child, builder());
    let mount = || rig.mount(&labelled("one")).map(|_| rig.subject.pid().unwrap()).unwrap();
    let pid = std::thread::scope(|scope| scope.spawn(mount).join().unwrap());
    block_on(rig.subject.after(100)).unwrap();
    assert_eq!(rig.subject.pid().unwrap(), pid);
}

#[test]
fn an_idle_child_never_wakes() {
    let rig = Rig::new(Place::Child);
    block_on(rig.subject.after(1)).unwrap();
    let threads = format!("/proc/{}/task", rig.subject.pid().unwrap());
    let switches = || {
        let statuses =
            fs::read_dir(&threads).unwrap().map(|thread| fs::read_to_string(thread.unwrap().path().join("status")));
        let statuses = statuses.flatten().collect::<String>();
        statuses.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
    };
    wait_until("a quiet spell", || {
        let before = switches();
        std::thread::sleep(Duration::from_millis(1500));
        !before.is_empty() && before == switches()
    });
}

#[test]
fn a_missing_or_wrong_child_program_is_named() {
    let program = |path| Runtime::builder().child_program(ChildProgram::at(path));
    for (builder, cause) in [
        (Runtime::builder(), "`child_program`"),
        (program("/no/such/program"), "/no/such/program did not start"),
        (program("/bin/true"), "exited with code 0"),
    ] {
        assert_has(Rig::empty(Place::Child, builder).mount(&labelled("one")).unwrap_err().cause, &[cause]);
    }
}

#[test]
fn a_linked_plugin_cannot_have_a_process() {
    let builder = builder().plugin(crate::subject::PLUGIN).patch("test", "- {id: subject, process: true}");
    assert_has(builder.start().err().unwrap(), &["only a library can run in a child process"]);
}

#[test]
fn an_embedded_runtime_installs_no_signal_handler() {
    let folder = tempfile::tempdir().unwrap();
    let _runtime = builder().library(library().drop_into(&folder, "subject")).start().unwrap();
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    let caught = u64::from_str_radix(caught.trim(), 16).unwrap();
    for signal in [libc::SIGABRT, libc::SIGILL, libc::SIGFPE, libc::SIGCHLD] {
        assert_eq!(caught & 1 << (signal - 1), 0, "signal {signal}");
    }
}

#[test]
fn a_c_plugin_runs_in_a_child_with_the_helper_that_was_read_beside_it() {
    let rig = Rig::empty(Place::Child, builder());
    let (folder, include) = (rig.folder.path(), checkout().join("plugin-sdk/abi/include"));
    let cc = |args: &str| {
        let mut cc = Command::new("cc");
        cc.current_dir(folder).args(["-shared", "-fPIC", "-I"]).arg(&include).args(args.split(' '));
        assert!(cc.status().unwrap().success());
    };
    fs::write(folder.join("helper.c"), "int helper;").unwrap();
    fs::copy(checkout().join("plugins/examples/concierge/concierge.c"), folder.join("concierge.c")).unwrap();
    cc("helper.c -o libhelper.so");
    cc("concierge.c -L. -Wl,--no-as-needed -lhelper -o concierge.so");
    let mount = |id, file| rig.runtime.mount(Mount::process(id, file)).unwrap();
    assert_eq!(mount("concierge", folder.join("concierge.so")).waiting, ["concierge"]);
    fs::remove_file(folder.join("libhelper.so")).unwrap();

    // Each new greeter restarts the concierge, in a new process.
    for _ in 0..2 {
        mount("greeter", Library::of("greeter").drop_into(folder, "greeter"));
        let welcome = block_on(rig.runtime.call_json("concierge", "welcome", r#"{"name":"Ada"}"#, |_| true));
        assert_has(welcome.unwrap().unwrap(), &["Hello, Ada!"]);
    }
}
