//! What both test binaries use to look at a whole process.

use std::process::Command;
use tenon_tests::Library;

const ALONE: &str = "TENON_TEST_ALONE";

/// Whether [`is_alone`] has started this process.
pub fn is_second_run() -> bool {
    std::env::var_os(ALONE).is_some()
}

/// Runs the calling test again in a process of its own, where no other test has threads, handlers or libraries.
/// `launcher` is a command that goes before the test binary's. Says whether this is that process.
pub fn is_alone(launcher: &[&str]) -> bool {
    if is_second_run() {
        return true;
    }
    let (binary, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let test = [binary.to_str().unwrap(), "--exact", thread.name().unwrap(), "--nocapture"];
    let mut words = launcher.iter().chain(&test);
    let output = Command::new(words.next().unwrap()).args(words).env(ALONE, "1").output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    print!("{stderr}");
    assert!(output.status.success() && stdout.contains("1 passed"), "{}\n{stdout}", output.status);
    false
}

/// The library without its symbols and debug information, which are most of what a swap has to hash and copy.
pub fn stripped(library: &Library) -> Library {
    let folder = tempfile::tempdir().unwrap();
    let file = library.drop_into(&folder, "library");
    assert!(Command::new("strip").arg(&file).status().expect("`strip` comes with the C compiler").success());
    Library::from_bytes(std::fs::read(file).unwrap())
}

/// How many entries a folder of `/proc/self` has: `task` for threads, `fd` for descriptors.
pub fn count_own(folder: &str) -> usize {
    std::fs::read_dir(format!("/proc/self/{folder}")).unwrap().count()
}

/// How many files under `folder` are mapped.
pub fn count_mapped(folder: &std::path::Path) -> usize {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let files = maps.lines().filter_map(|line| line.split_once(folder.to_str().unwrap())).map(|(_, file)| file);
    std::collections::BTreeSet::from_iter(files).len()
}
