//! What this kernel's Landlock can do, and a host that takes it for an older one.

use crate::rig::*;
use std::process::Command;
use std::sync::LazyLock;

/// With this flag, `landlock_create_ruleset` gives the version of the ABI.
const PRINTS_VERSION: &str = r#"
#include <stdio.h>
#include <unistd.h>
int main(void) { printf("%ld", syscall(444, NULL, 0, 1)); }"#;

const CAPS_VERSION: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
long syscall(long call, long a, long b, long c, long d, long e, long f) {
    if (call == 444 && VERSION == 0) return errno = ENOSYS, -1;
    long result = ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(call, a, b, c, d, e, f);
    return call == 444 && (int)c == 1 && result > VERSION ? VERSION : result;
}"#;

/// Below 1 if there is no Landlock.
pub fn landlock_version() -> i32 {
    static VERSION: LazyLock<i32> = LazyLock::new(|| {
        let rig = Rig::new();
        rig.write("version.c", PRINTS_VERSION);
        rig.sh("cc -o version version.c; ./version").parse().unwrap()
    });
    *VERSION
}

/// Makes `command` see no later version of Landlock than `version`; with 0, none.
pub fn limit_landlock(rig: &Rig, command: &mut Command, version: u32) {
    rig.write("../older.c", CAPS_VERSION);
    rig.sh(&format!("cc -shared -fPIC -DVERSION={version} -o ../older.so ../older.c -ldl"));
    command.env("LD_PRELOAD", rig.root.join("older.so"));
}
