//! Systems on which a library cannot learn what still points into it.

use super::Release;

pub(super) fn attach(_: &'static tenon_abi::Host, _: *const tenon_abi::Module) {}

pub(super) fn owning_sockets<T>(build: impl FnOnce() -> T) -> T {
    build()
}

pub(super) fn release() -> Release {
    Release::Never(if cfg!(target_os = "macos") {
        "macOS never unloads a library that has thread-local variables"
    } else {
        "a library's threads and thread-locals cannot be tracked on this system"
    })
}
