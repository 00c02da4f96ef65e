//! The Windows build of `tenon`, under Wine.

use crate::support::*;
use serde_json::Value;
use std::fs::{self, File};
use std::process::{Child, Command};
use tenon_tests::{Library, wait_for, wait_until};

const TARGET: &str = "x86_64-pc-windows-gnu";
const C_COMPILER: &str = "x86_64-w64-mingw32-gcc";
/// Wine 8 lacks the library from which Rust's standard library takes random numbers.
const BCRYPT_PRIMITIVES: &str = "unsigned char SystemFunction036(void *, unsigned long);
    __declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long n) { return SystemFunction036(bytes, n); }";

/// A Windows of its own, with a running host.
struct Windows {
    desk: Desk,
    host: Option<Child>,
}

impl Windows {
    fn with_tenon(desk: Desk) -> Self {
        fs::copy(scratch().join("cross").join(TARGET).join("debug/tenon.exe"), desk.path("tenon.exe")).unwrap();
        fs::write(desk.path("random.c"), BCRYPT_PRIMITIVES).unwrap();
        desk.command(C_COMPILER, "-shared random.c -o bcryptprimitives.dll -ladvapi32").succeeds();
        let mut windows = Self { desk, host: None };
        // The host starts Wine's services, which would hold on to the pipes of a command that is waited for.
        let log = File::create(windows.desk.path("log")).unwrap();
        windows.host = Some(
            windows.tenon("run --trust-folder home").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap(),
        );
        wait_until("the host", || fs::read_dir(windows.desk.path("home/run")).is_ok_and(|mut it| it.next().is_some()));
        windows
    }

    fn wine(&self, program: &str, words: &str) -> Command {
        let mut wine = self.desk.command(program, words);
        wine.env("WINEPREFIX", self.desk.path("wine")).env("WINEDEBUG", "-all").env("TENON_HOME", "home");
        // A backtrace leaves a view of the file, which `mapped` could not tell from the library.
        wine.env("RUST_BACKTRACE", "0");
        wine.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=").env_remove("DISPLAY");
        wine
    }

    fn tenon(&self, words: &str) -> Command {
        self.wine("wine", &format!("tenon.exe {words}"))
    }

    /// Copies from inside Windows, which refuses that for a file that is mapped.
    fn overwrite(&self, name: &str, library: &Library) {
        fs::write(self.desk.path("next.bin"), library.bytes()).unwrap();
        self.wine("wine", &format!(r"cmd /c copy /y /b next.bin home\plugins\{name}")).succeeds();
    }

    fn status_when(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let status = || serde_json::from_slice(&self.tenon("status --json").output().unwrap().stdout).ok();
        wait_for(what, || status().filter(&holds))
    }

    fn call(&self, method: &str, args: &str) -> Value {
        serde_json::from_str(&self.tenon("call").args([method, args]).succeeds()).unwrap()
    }

    /// How many copies of the vendor's library Wine has mapped.
    fn mapped(&self) -> usize {
        let maps = fs::read_to_string(format!("/proc/{}/maps", self.host.as_ref().unwrap().id())).unwrap();
        let files = maps.lines().filter_map(|line| line.rsplit('/').next()).filter(|name| name.contains("vendor"));
        std::collections::BTreeSet::from_iter(files).len()
    }
}

impl Drop for Windows {
    fn drop(&mut self) {
        // This ends the processes of this prefix only.
        let _ = self.wine("wineserver", "-k").status();
        let _ = self.host.take().map(|mut host| host.kill().and_then(|()| host.wait()));
        eprintln!("{}", fs::read_to_string(self.desk.path("log")).unwrap_or_default());
    }
}

#[test]
fn a_dll_loads_is_overwritten_swaps_rolls_back_and_unloads() {
    let Some(vendor) = Vendor::take().filter(|_| is_installed("wine") && is_installed(C_COMPILER)) else { return };
    let desk = Desk::new();
    let packed = desk.pack(&vendor, &format!("--target {TARGET}")).succeeds();
    assert_describes_the_vendor(&desk.inspect(&packed), "x86_64-windows");
    let library = Library::from_bytes(fs::read(desk.path(&packed)).unwrap());
    vendor.cargo_on_host("build", TARGET).succeeds();
    drop(vendor);

    let windows = Windows::with_tenon(desk);
    // Wine shows the system's temporary folder as one in which everyone may replace what others have made.
    windows.tenon("check --patch random.c").fails_with("an access control list lets others write to");
    let build_of = |status: &Value| {
        let mut plugins = status["plugins"].as_array().unwrap().iter();
        plugins.find(|plugin| plugin["id"] == "vendor").map(|plugin| plugin["build"].clone())
    };
    let assert_serves = |stamp: &str| {
        assert_eq!(windows.call("till.label", r#"{"item": "tea"}"#), format!("tea in EUR by {stamp}"));
        assert_eq!(windows.call("till.total", r#"{"prices": [1, 2]}"#)["total"], "3 EUR");
        wait_until("the other builds to be unmapped", || windows.mapped() == 1);
    };
    for stamp in ["first", "second"] {
        windows.overwrite("vendor.dll", &library.stamped(stamp));
        let build = windows.desk.inspect("home/plugins/vendor.dll")["build"].clone();
        windows.status_when(stamp, |status| build_of(status).as_ref() == Some(&build));
        assert_serves(stamp);
    }
    windows.tenon("call till.jam").fails_with("the till has jammed");

    windows.overwrite("vendor.dll", &library.stamped("fail"));
    windows.status_when("the refusal", |status| status["problems"].to_string().contains("a bad one"));
    assert_serves("second");

    windows.wine("wine", r"cmd /c del home\plugins\vendor.dll").succeeds();
    windows.status_when("the unload", |status| build_of(status).is_none() && status["still_mapped"][0].is_null());
    wait_until("the library to be unmapped", || windows.mapped() == 0);
}
