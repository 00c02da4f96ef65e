//! Files as they are really named, shrunk, unpacked and mounted.

use crate::probe::*;
use std::fs;
use std::process::Command;
use tenon_loader::LibraryFile;

#[test]
fn a_versioned_name_loads_and_gives_way_to_a_plain_one() {
    let site = Site::new();
    place(&answering(1).build(&site), &site.plugins().join("libprobe.so.1"));
    place(&compile(&site, "cc", "int unrelated;", &["-s"]), &site.plugins().join("libother.so.2.1"));
    fs::write(site.plugins().join("._probe.so"), b"\0\x05\x16\x07\0\x02\0\0Mac OS X").unwrap();
    let runtime = site.builder().strict().start().unwrap();
    assert_eq!(ask(&runtime, "probe"), 1);
    answering(2).put(&site);
    wait_until("the plain name to win", || ask(&runtime, "probe") == 2);
    assert_eq!(runtime.status().problems, []);
}

/// As `sstrip` does.
fn without_section_headers(library: &Library) -> Library {
    let mut bytes = library.bytes().to_vec();
    bytes.truncate(u64::from_le_bytes(bytes[40..48].try_into().unwrap()) as usize);
    bytes[40..48].fill(0);
    bytes[58..64].fill(0);
    Library::from_bytes(bytes)
}

#[test]
fn a_library_without_section_headers_loads_with_all_that_it_carries() {
    let site = Site::new();
    let embedding = r#"TENON_EMBED(one, "assets/a", "first"); TENON_EMBED(two, "assets/b", "second");"#;
    let probe = answering(1).defining(embedding).starting("signal(SIGWINCH, SIG_DFL);").build(&site);
    let file = LibraryFile::read(site.put("probe", &without_section_headers(&probe))).unwrap();
    assert_mentions(file.stays_mapped().unwrap(), &["signal handler"]);
    site.put("greeter", &without_section_headers(&crate::common::stripped(&Library::of("greeter"))));
    let runtime = boot(&site);
    assert_eq!(ask(&runtime, "probe"), 1);
    assert_eq!(["a", "b"].map(|name| runtime.asset("probe", name).unwrap()), [&b"first"[..], b"second"]);
    assert_eq!(call(&runtime, "greeter.greet", r#"{"name": "Ada"}"#), "Hello, Ada!");
}

#[test]
fn a_plugin_finds_the_files_beside_it() {
    let site = Site::new();
    let read = r#"TenonResult folder = tenon_call(context, context, "folder", "null", NULL);
                  char path[4096];
                  snprintf(path, sizeof path, "%.*s/number", (int)folder.len - 2, folder.text + 1);
                  tenon_free(&folder);
                  FILE *file = fopen(path, "r");
                  if (!file || fscanf(file, "%d", &number) != 1 || fclose(file)) return 1;"#;
    let folder = site.plugins().join("插件 one");
    place(&answering("number").defining("static int number;").starting(read).build(&site), &folder.join("a.so"));
    fs::write(folder.join("number"), "42").unwrap();
    assert_eq!(ask(&boot(&site), "probe"), 42);
}

#[test]
fn a_mount_that_sends_no_events_is_polled() {
    struct Unmount(std::path::PathBuf);
    impl Drop for Unmount {
        fn drop(&mut self) {
            let _ = Command::new("fusermount").arg("-uz").arg(&self.0).status();
        }
    }
    let site = Site::new();
    let view = site.path("view");
    fs::create_dir(&view).unwrap();
    let mount = Command::new("bindfs").arg("--no-allow-other").args([site.plugins(), view.clone()]).output();
    if !mount.is_ok_and(|output| output.status.success()) {
        return tenon_tests::skip("bindfs is missing, or may not mount");
    }
    let _unmount = Unmount(view.clone());
    answering(1).put(&site);
    let runtime = Runtime::builder().folder(view).copies_in(site.path("copies")).start().unwrap();
    answering(2).put(&site);
    wait_until("the swap", || ask(&runtime, "probe") == 2);
}

#[test]
fn polling_can_be_asked_for() {
    let site = Site::new();
    answering(1).put(&site);
    let runtime = site.builder().poll().start().unwrap();
    answering(2).put(&site);
    wait_until("the swap", || ask(&runtime, "probe") == 2);
}
