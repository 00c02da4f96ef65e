//! Files in memory, for a folder of copies from which Linux maps no code.
#![allow(unsafe_code)]

use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::{Path, PathBuf};

pub(super) fn is_noexec(folder: &File) -> bool {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the descriptor is open, and `status` is filled if the call returns 0.
    unsafe {
        libc::fstatvfs(folder.as_raw_fd(), status.as_mut_ptr()) == 0
            && status.assume_init().f_flag & libc::ST_NOEXEC != 0
    }
}

/// A file in memory, and a path by which a debugger can open it too for as long as it is open.
pub(super) fn memory_file(name: &OsStr) -> io::Result<(File, PathBuf)> {
    let name = CString::new(name.as_encoded_bytes())?;
    // Kernels since 6.3 may be set to want `MFD_EXEC`; older ones refuse it.
    let descriptor = [libc::MFD_EXEC, 0]
        .into_iter()
        // SAFETY: the name ends with a NUL.
        .map(|flag| unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC | flag) })
        .find(|&descriptor| descriptor >= 0)
        .ok_or_else(io::Error::last_os_error)?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    Ok((file, Path::new("/proc").join(fs::read_link("/proc/self")?).join(format!("fd/{descriptor}"))))
}
