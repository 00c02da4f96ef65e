//! The system's dynamic loader.
#![allow(unsafe_code)]

use super::{Copies, Helpers, PrivateCopy, link_fault};
use crate::error::Fault;
use crate::file::LibraryFile;
use libloading::{Error, Library};
use std::path::Path;
use tenon_abi::Entry;

pub(super) fn open(
    copy: &PrivateCopy,
    file: &LibraryFile,
    helpers: &Helpers,
    copies: &Copies,
) -> Result<Library, Fault> {
    let open = |path: &Path| open_path(path, file).map_err(|error| link_fault(&error, copy, file, helpers));
    // What is opened first needs to stay open only until the plugin holds the helpers itself.
    #[cfg(target_os = "linux")]
    if cfg!(target_pointer_width = "64") && !file.helpers().is_empty() {
        let shim = copies.write_unique("shim", &super::linux::shim(file, copy.path(), helpers))?;
        let _shim = open(shim.path())?;
        return open(copy.path());
    }
    #[cfg(not(target_os = "linux"))]
    let _ = copies;
    let _helpers = helpers.paths().map(open).collect::<Result<Vec<_>, _>>()?;
    open(copy.path())
}

pub(super) fn entry(library: &Library, name: &str) -> Option<Entry> {
    // SAFETY: the manifest names this symbol as an `Entry`, and calling one is unsafe in its turn.
    unsafe { library.get::<Option<Entry>>(name) }.ok().and_then(|entry| *entry)
}

#[cfg(unix)]
fn open_path(path: &Path, file: &LibraryFile) -> Result<Library, Error> {
    let flags = libc::RTLD_NOW | libc::RTLD_LOCAL | own_symbols_first(file);
    // SAFETY: the file is a complete library for this platform, and the caller of `map` trusts its code.
    unsafe { libloading::os::unix::Library::open(Some(path), flags) }.map(Library::from)
}

/// ELF binds even a library's calls of its own functions to namesakes in the program or in libc. `RTLD_DEEPBIND` stops
/// that, but it also bypasses a preloaded allocator and sanitizers refuse it, so it is used only where names do clash.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn own_symbols_first(file: &LibraryFile) -> libc::c_int {
    const FROM_THE_LINKER: [&str; 5] = ["_init", "_fini", "_end", "_edata", "__bss_start"];
    let program = libloading::os::unix::Library::this();
    // SAFETY: the symbol is only looked up.
    let clashes = |name: &String| unsafe { program.get::<*const ()>(name) }.is_ok();
    let mut exports =
        file.image.facts.exports.iter().flatten().filter(|name| !FROM_THE_LINKER.contains(&name.as_str()));
    if exports.any(clashes) { libc::RTLD_DEEPBIND } else { 0 }
}

#[cfg(all(unix, not(all(target_os = "linux", target_env = "gnu"))))]
fn own_symbols_first(_: &LibraryFile) -> libc::c_int {
    0
}

#[cfg(unix)]
pub(super) fn is_mapped(path: &Path) -> bool {
    // SAFETY: with `RTLD_NOLOAD` nothing is loaded, and dropping the handle gives back only the reference just taken.
    unsafe { libloading::os::unix::Library::open(Some(path), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok()
}

#[cfg(windows)]
fn open_path(path: &Path, _: &LibraryFile) -> Result<Library, Error> {
    use libloading::os::windows::{self, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR};
    // These leave out the working directory and `PATH`.
    let flags = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
    // SAFETY: the file is a complete library for this platform, and the caller of `map` trusts its code.
    unsafe { windows::Library::load_with_flags(path, flags) }.map(Library::from)
}

#[cfg(windows)]
pub(super) fn is_mapped(path: &Path) -> bool {
    libloading::os::windows::Library::open_already_loaded(path).is_ok()
}
