//! The system's dynamic loader.
#![allow(unsafe_code)]

use super::build::BuildCopies;
use crate::error::{ErrorKind, Fault};
use crate::file::LibraryFile;
use libloading::{Error, Library};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use tenon_abi::Entry;

pub(super) fn open(copies: &BuildCopies, file: &LibraryFile) -> Result<Library, Fault> {
    let prefers_own_symbols = has_namesakes(file);
    let open = |path: &Path| open_path(path, prefers_own_symbols).map_err(|error| link_fault(&error, copies, file));
    // These need to stay open only until the plugin holds them itself.
    let _helpers = copies.shared_helpers.paths().map(open).collect::<Result<Vec<_>, _>>()?;
    open(copies.plugin.path())
}

pub(super) fn open_for_good(path: &Path) -> Result<(), String> {
    open_path(path, false).map(std::mem::forget).map_err(|error| reason_of(&error))
}

/// The libraries of the system that a C++ build needs. They are opened before it, and never closed.
///
/// One that came in with the plugin would bind to that build's copies of the templates and statics that they share. It
/// would then pin the build, and go on using its statics.
pub(super) struct CppNeighbours(Vec<ManuallyDrop<Library>>);

impl CppNeighbours {
    pub fn open(file: &LibraryFile) -> Self {
        let linkings = || file.own_images().map(|image| &image.facts.linking);
        let needed = || linkings().flat_map(|linking| &linking.needed).map(|needed| needed.name.as_str());
        let is_cpp =
            linkings().any(|it| !it.unique_symbols.is_empty()) || needed().any(|it| it.starts_with("libstdc++"));
        if !is_cpp {
            return Self(Vec::new());
        }
        let from_environment = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let from_file = linkings().flat_map(|linking| &linking.search_path).map(PathBuf::from);
        let folders = std::env::split_paths(&from_environment).chain(from_file);
        let folders = Vec::from_iter(folders.filter(|folder| folder.is_absolute()));
        // One that cannot be opened now is left to the plugin, which then fails with the reason.
        let open = |name: &str| {
            let found = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
            let path = found.filter(|_| !is_mapped(Path::new(name))).unwrap_or_else(|| name.into());
            open_path(&path, false).ok().map(ManuallyDrop::new)
        };
        Self(needed().filter(|name| file.helper_for(name).is_none()).filter_map(open).collect())
    }

    pub fn define(&self, symbol: &str) -> bool {
        // SAFETY: the symbol is only looked up.
        self.0.iter().any(|library| unsafe { library.get::<*const ()>(symbol) }.is_ok())
    }
}

fn reason_of(error: &Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

/// The dynamic loader's own reason, in terms of the original files.
fn link_fault(error: &Error, copies: &BuildCopies, file: &LibraryFile) -> Fault {
    let reason = copies.in_terms_of_originals(reason_of(error));
    let fix = match file.glibc() {
        Some(glibc) if reason.contains("GLIBC_") => {
            format!("it needs glibc {glibc}: get a build made on an older system")
        }
        _ if reason.contains("static TLS") => format!("restart the host; for good, {}", file.static_tls_fix()),
        _ if reason.contains("symbol") => "link it with the library that defines that symbol".into(),
        _ => format!("install the libraries that it needs ({}), or put them beside it", file.needed().join(", ")),
    };
    Fault::new(ErrorKind::Link, format!("the system's loader refused it: {reason}"), fix)
}

pub(super) fn entry(library: &Library, name: &str) -> Option<Entry> {
    // SAFETY: the manifest names this symbol as an `Entry`, and calling one is unsafe in its turn.
    unsafe { library.get::<Option<Entry>>(name) }.ok().and_then(|entry| *entry)
}

#[cfg(unix)]
fn open_path(path: &Path, prefers_own_symbols: bool) -> Result<Library, Error> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    const OWN_SYMBOLS_FIRST: libc::c_int = libc::RTLD_DEEPBIND;
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    const OWN_SYMBOLS_FIRST: libc::c_int = 0;
    let flags = libc::RTLD_NOW | libc::RTLD_LOCAL | if prefers_own_symbols { OWN_SYMBOLS_FIRST } else { 0 };
    // SAFETY: the file is a complete library for this platform, and the caller of `map` trusts its code.
    unsafe { libloading::os::unix::Library::open(Some(path), flags) }.map(Library::from)
}

/// ELF binds even a library's calls of its own functions, and of its helpers', to namesakes in the program or its
/// libraries. `RTLD_DEEPBIND` stops that, but it also bypasses a preloaded allocator and sanitizers refuse it, so it is
/// used only where names do clash.
#[cfg(unix)]
fn has_namesakes(file: &LibraryFile) -> bool {
    const FROM_THE_LINKER: [&str; 5] = ["_init", "_fini", "_end", "_edata", "__bss_start"];
    let program = libloading::os::unix::Library::this();
    // SAFETY: the symbol is only looked up.
    let clashes = |name: &String| unsafe { program.get::<*const ()>(name) }.is_ok_and(|found| !found.is_null());
    let images = [&file.image].into_iter().chain(file.helpers().iter().flat_map(|helper| &helper.image));
    let exports = images.flat_map(|image| &image.facts.linking.exports);
    exports.filter(|name| !FROM_THE_LINKER.contains(&name.as_str())).any(clashes)
}

#[cfg(windows)]
fn has_namesakes(_: &LibraryFile) -> bool {
    false
}

#[cfg(unix)]
pub(super) fn is_mapped(path: &Path) -> bool {
    // SAFETY: with `RTLD_NOLOAD` nothing is loaded, and dropping the handle gives back only the reference just taken.
    unsafe { libloading::os::unix::Library::open(Some(path), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok()
}

#[cfg(windows)]
fn open_path(path: &Path, _: bool) -> Result<Library, Error> {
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
