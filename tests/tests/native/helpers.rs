//! Each build runs on the libraries that it brings.

use crate::probe::*;
use std::fs;

/// With a soname and a symbol version, as a vendor's would have.
fn helper(site: &Site, function: &str, number: i64) -> Library {
    fs::write(site.path("versions"), "EDITION_1 { global: *; };").unwrap();
    let script = format!("-Wl,-soname,libedition.so.1,--version-script={}", site.path("versions").display());
    compile(site, "cc", &format!("int {function}(void) {{ return {number}; }}"), &[script])
}

fn user(folder: &str, number: i64) -> Probe {
    answering(format!("{number} + edition()")).with(&format!("{folder}/libedition.so.1 -Wl,-rpath,$ORIGIN/{folder}"))
}

#[test]
fn a_change_of_a_helper_or_of_both_is_one_swap() {
    for folder in [".", "lib", "vendor/x/lib"] {
        let site = Site::new();
        let path = site.plugins().join(folder).join("libedition.so.1");
        place(&helper(&site, "edition", 1), &path);
        user(folder, 10).put(&site);
        let runtime = site.builder().strict().start().unwrap();
        let (events, next) = (runtime.events(), user(folder, 20).build(&site));
        let swap = || matches!(events.recv_timeout(PATIENCE), Ok(Event::Changed(it)) if it.swapped == ["probe"]);
        assert_eq!(ask(&runtime, "probe"), 11);

        place(&helper(&site, "edition", 2), &path);
        assert!(swap() && ask(&runtime, "probe") == 12, "{folder}");

        place(&helper(&site, "edition", 3), &path);
        site.put("probe", &next);
        assert!(swap() && ask(&runtime, "probe") == 23, "{folder}");
        assert_eq!(site.mapped(&runtime), 2);

        place(&helper(&site, "renamed", 4), &path);
        assert_mentions(events.recv_timeout(PATIENCE).unwrap(), &["undefined symbol: edition", "still serving"]);
        assert_eq!(ask(&runtime, "probe"), 23);
    }
}

#[test]
fn two_plugins_bring_two_versions() {
    let site = Site::new();
    for (name, number) in [("one", 1), ("two", 2)] {
        let folder = site.plugins().join(name);
        place(&helper(&site, "edition", number), &folder.join("libedition.so.1.0.0"));
        std::os::unix::fs::symlink("libedition.so.1.0.0", folder.join("libedition.so.1")).unwrap();
        std::os::unix::fs::symlink("libedition.so.1", folder.join("libedition.so")).unwrap();
        answering("edition()").named(name).with(&format!("-L{name} -ledition")).build(&site).drop_into(folder, name);
    }
    let runtime = boot(&site);
    assert_eq!([ask(&runtime, "one"), ask(&runtime, "two")], [1, 2]);
}

#[test]
#[allow(unsafe_code)]
fn the_hosts_namesake_is_not_used() {
    if crate::common::is_alone(&[]) {
        let site = Site::new();
        let hosts = helper(&site, "edition", 1).drop_into(site.path(""), "hosts");
        let hosts = std::ffi::CString::new(hosts.to_str().unwrap()).unwrap();
        // SAFETY: the library has no initialiser, and the path ends with a NUL.
        assert!(!unsafe { libc::dlopen(hosts.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) }.is_null());
        place(&helper(&site, "edition", 2), &site.plugins().join("libedition.so.1"));
        user(".", 10).put(&site);
        assert_eq!(ask(&boot(&site), "probe"), 12);
    }
}

#[test]
fn a_helper_with_static_thread_local_storage_is_shared_by_all_builds() {
    let site = Site::new();
    let source = "static __thread char block[512]; int edition(void) { return block[0]; }";
    site.put("libscarce", &compile(&site, "cc", source, &["-ftls-model=initial-exec"]));
    let runtime = site.builder().unwatched().start().unwrap();
    for number in 0..8 {
        answering(format!("{number} + edition()")).with("-L. -lscarce").swap_in(&site, &runtime);
        assert_eq!(ask(&runtime, "probe"), number);
    }
}

#[test]
fn a_stripped_build_with_a_helper_still_finds_its_own_handlers() {
    if lacks_cpp() {
        return;
    }
    let site = Site::new();
    site.put("libedition", &compile(&site, "cc", "int edition(void) { return 1; }", &["-s"]));
    let definitions = r#"extern "C" int edition(void); char zeroed[8192];
                         static int caught() { try { throw edition(); } catch (int number) { return number; } }"#;
    answering("caught() + zeroed[1]").cpp().defining(definitions).with("-s -L. -ledition").put(&site);
    assert_eq!(ask(&boot(&site), "probe"), 1);
}

#[test]
fn a_helper_is_the_builds_own_when_it_is_linked_by_path_or_opened_by_name() {
    let site = Site::new();
    let runtime = site.builder().unwatched().start().unwrap();
    let opened = r#"((int (*)(void))dlsym(dlopen("libedition.so", RTLD_NOW), "edition"))()"#;
    for number in 1..=2 {
        let path = site
            .put("libedition", &compile(&site, "cc", &format!("int edition(void) {{ return {number}; }}"), &["-s"]));
        answering(format!("10 * edition() + {opened}")).with(path.to_str().unwrap()).swap_in(&site, &runtime);
        assert_eq!(ask(&runtime, "probe"), 11 * number);
    }
}

#[test]
fn a_plugin_and_its_helper_share_their_record_locks() {
    let site = Site::new();
    let take = format!("lockf(open({:?}, O_RDWR | O_CREAT, 0600), F_TLOCK, 0)", site.path("lock"));
    let source = format!("#include <fcntl.h>\n#include <unistd.h>\nint edition(void) {{ return {take}; }}");
    site.put("libedition", &compile(&site, "cc", &source, &["-s"]));
    answering("edition()").starting(&format!("if ({take}) return 1;")).with("-L. -ledition").put(&site);
    assert_eq!(ask(&boot(&site), "probe"), 0);
}
