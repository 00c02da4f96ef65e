//! Two things that only Linux needs or has: a shim that names helpers, and files in memory.
#![allow(unsafe_code)]

use super::Helpers;
use crate::file::LibraryFile;
use object::elf;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A 64-bit library without code that needs the plugin and, by name, all its helpers, and says where they are.
///
/// Opening a helper by its path would not do: unless it has a soname, the plugin's need for it would not match it.
pub(super) fn shim(file: &LibraryFile, plugin: &Path, helpers: &Helpers) -> Vec<u8> {
    const HEADER: u64 = 64;
    const SEGMENT: u64 = 56;
    const SYMBOL: u64 = 24;
    const SYMBOLS_AT: u64 = HEADER + 3 * SEGMENT;
    const DYNAMIC_AT: u64 = SYMBOLS_AT + SYMBOL;
    const READ_WRITE: u32 = 6;

    let folders: Vec<_> =
        helpers.paths().filter_map(Path::parent).map(|folder| folder.as_os_str().as_bytes()).collect();
    let folders = folders.join(&b':');
    let named = [(elf::DT_RUNPATH, folders.as_slice()), (elf::DT_NEEDED, plugin.as_os_str().as_bytes())];
    let needed = file.helpers().iter().map(|helper| (elf::DT_NEEDED, helper.name.as_bytes()));
    let (mut strings, mut dynamic) = (vec![0], Vec::new());
    for (tag, text) in named.into_iter().chain(needed) {
        dynamic.push((tag, strings.len() as u64));
        strings.extend(text.iter().chain(&[0]));
    }
    let dynamic_len = (dynamic.len() as u64 + 5) * 16;
    let (strings_at, strings_len) = (DYNAMIC_AT + dynamic_len, strings.len() as u64);
    dynamic.extend([(elf::DT_STRTAB, strings_at), (elf::DT_STRSZ, strings_len)]);
    dynamic.extend([(elf::DT_SYMTAB, SYMBOLS_AT), (elf::DT_SYMENT, SYMBOL), (elf::DT_NULL, 0)]);

    // The plugin's header gives the identification, type, machine, version and flags.
    let mut shim = file.bytes()[..24].to_vec();
    shim.extend([0, HEADER, 0].map(u64::to_ne_bytes).as_flattened());
    shim.extend(&file.bytes()[48..52]);
    shim.extend([HEADER as u16, SEGMENT as u16, 3, 0, 0, 0].map(u16::to_ne_bytes).as_flattened());
    // Without `PT_GNU_STACK`, glibc would make every stack executable.
    for (kind, start, length, alignment) in [
        (elf::PT_LOAD, 0, strings_at + strings_len, 64 << 10),
        (elf::PT_DYNAMIC, DYNAMIC_AT, dynamic_len, 8),
        (elf::PT_GNU_STACK, 0, 0, 16),
    ] {
        shim.extend([kind.0, READ_WRITE].map(u32::to_ne_bytes).as_flattened());
        shim.extend([start, start, start, length, length, alignment].map(u64::to_ne_bytes).as_flattened());
    }
    shim.extend([0; SYMBOL as usize]);
    shim.extend(dynamic.into_iter().flat_map(|(tag, value)| [tag.0 as u64, value]).flat_map(u64::to_ne_bytes));
    shim.extend(strings);
    shim
}

pub(super) fn is_noexec(folder: &File) -> bool {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the descriptor is open, and `status` is filled if the call returns 0.
    unsafe {
        libc::fstatvfs(folder.as_raw_fd(), status.as_mut_ptr()) == 0
            && status.assume_init().f_flag & libc::ST_NOEXEC != 0
    }
}

/// A file in memory, and a path by which a debugger can open it too for as long as it is open.
pub(super) fn memory_file(name: &str, bytes: &[u8]) -> io::Result<(File, PathBuf)> {
    let name = CString::new(name)?;
    // Kernels since 6.3 may be set to want `MFD_EXEC`; older ones refuse it.
    let descriptor = [libc::MFD_EXEC, 0]
        .into_iter()
        // SAFETY: the name ends with a NUL.
        .map(|flag| unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC | flag) })
        .find(|&descriptor| descriptor >= 0)
        .ok_or_else(io::Error::last_os_error)?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    Ok((file, Path::new("/proc").join(fs::read_link("/proc/self")?).join(format!("fd/{descriptor}"))))
}
