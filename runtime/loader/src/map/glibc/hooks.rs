//! Stand-ins for C functions. Each has the contract of the function that it stands in for.

use super::call_sites::{LOADING, LOCKING};
use super::descriptors::{self, Use};
use super::{family, record_locks};
use crate::format::GlibcVersion;
use libc::{c_char, c_int, c_void, mode_t, sockaddr, socklen_t};
use std::arch::naked_asm;
use std::ffi::CStr;
use std::sync::LazyLock;

/// The address of the stand-in for the function `name`.
pub(in crate::map) fn hook_for(name: &str) -> Option<usize> {
    // Older ones add the library's address to that of an absolute symbol.
    static IS_SUPPORTED: LazyLock<bool> = LazyLock::new(|| running_glibc() >= Some(GlibcVersion(2, 28)));
    let hook = match name {
        "open" | "open64" => with_caller::open as *const (),
        "openat" | "openat64" => with_caller::openat as *const (),
        "bind" => with_caller::bind as *const (),
        "flock" => with_caller::flock as *const (),
        "fcntl" | "fcntl64" => with_caller::fcntl as *const (),
        "lockf" | "lockf64" => with_caller::lockf as *const (),
        "close" => close as *const (),
        "fdopen" => fdopen as *const (),
        "fclose" => fclose as *const (),
        "dlopen" => dlopen as *const (),
        _ => return None,
    };
    IS_SUPPORTED.then(|| hook.expose_provenance())
}

fn running_glibc() -> Option<GlibcVersion> {
    // SAFETY: glibc returns static text.
    GlibcVersion::parse(unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_str().ok()?)
}

/// Each passes its own arguments on to its namesake, with its return address as the fifth. On these CPUs the optional
/// arguments of a C function are in the same registers as fixed ones.
mod with_caller {
    macro_rules! entries {
        ($($name:ident)*) => {$(
            #[unsafe(naked)]
            pub(super) unsafe extern "C" fn $name() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!("mov r8, [rsp]", "jmp {}", sym super::$name);
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!("mov x4, x30", "b {}", sym super::$name);
            }
        )*};
    }
    entries!(open openat bind flock fcntl lockf);
}

// Cancelling a thread unwinds through most of these.

unsafe extern "C-unwind" fn open(path: *const c_char, flags: c_int, mode: mode_t, _: usize, caller: usize) -> c_int {
    // SAFETY: the caller's own arguments.
    let descriptor = unsafe { libc::open(path, flags, mode) };
    descriptors::note_own(descriptor, caller, Use::Opened);
    descriptor
}

unsafe extern "C-unwind" fn openat(at: c_int, path: *const c_char, flags: c_int, mode: mode_t, caller: usize) -> c_int {
    // SAFETY: the caller's own arguments.
    let descriptor = unsafe { libc::openat(at, path, flags, mode) };
    descriptors::note_own(descriptor, caller, Use::Opened);
    descriptor
}

unsafe extern "C" fn bind(
    socket: c_int,
    address: *const sockaddr,
    length: socklen_t,
    _: usize,
    caller: usize,
) -> c_int {
    // SAFETY: the caller's own arguments.
    let result = unsafe { libc::bind(socket, address, length) };
    if result != 0 {
        return result;
    }
    // SAFETY: the system has accepted the address, so it is as long as its family's. Both kinds of IP have the port there.
    let is_fixed = unsafe {
        match c_int::from(address.cast::<libc::sa_family_t>().read_unaligned()) {
            libc::AF_INET | libc::AF_INET6 => address.cast::<libc::sockaddr_in>().read_unaligned().sin_port != 0,
            libc::AF_UNIX => length as usize > size_of::<libc::sa_family_t>(),
            _ => false,
        }
    };
    if is_fixed && !descriptors::socket_option(socket, libc::SO_REUSEPORT) {
        descriptors::note_own(socket, caller, Use::Bound);
    }
    result
}

unsafe extern "C" fn flock(descriptor: c_int, operation: c_int, _: usize, _: usize, caller: usize) -> c_int {
    if descriptors::usage(descriptor) != Some(Use::RecordLocked) {
        descriptors::note(descriptor, caller, Use::Opened);
    }
    // SAFETY: takes numbers.
    unsafe { libc::flock(descriptor, operation) }
}

unsafe extern "C-unwind" fn fcntl(
    file: c_int,
    command: c_int,
    argument: *mut c_void,
    _: usize,
    caller: usize,
) -> c_int {
    if matches!(command, libc::F_SETLK | libc::F_SETLKW | libc::F_GETLK) && !argument.is_null() {
        LOCKING.note(caller);
        // SAFETY: these commands take a lock.
        let mut lock = unsafe { argument.cast::<libc::flock>().read() };
        let result = record_locks::control(file, command, &mut lock, caller);
        if command == libc::F_GETLK {
            // SAFETY: this command takes a place for its answer.
            unsafe { argument.cast::<libc::flock>().write(lock) };
        }
        return result;
    }
    // SAFETY: the caller's own arguments.
    let result = unsafe { libc::fcntl(file, command, argument) };
    match (command, descriptors::usage(file)) {
        (libc::F_DUPFD | libc::F_DUPFD_CLOEXEC, Some(Use::Bound)) => descriptors::note_own(result, caller, Use::Bound),
        (libc::F_DUPFD | libc::F_DUPFD_CLOEXEC, Some(_)) => descriptors::note_own(result, caller, Use::Opened),
        _ => {}
    }
    result
}

unsafe extern "C-unwind" fn lockf(file: c_int, command: c_int, length: libc::off_t, _: usize, caller: usize) -> c_int {
    let (control, kind) = match command {
        libc::F_LOCK => (libc::F_SETLKW, libc::F_WRLCK),
        libc::F_TLOCK => (libc::F_SETLK, libc::F_WRLCK),
        libc::F_ULOCK => (libc::F_SETLK, libc::F_UNLCK),
        libc::F_TEST => (libc::F_GETLK, libc::F_RDLCK),
        _ => return fail(libc::EINVAL),
    };
    LOCKING.note(caller);
    let mut lock =
        libc::flock { l_type: kind as _, l_whence: libc::SEEK_CUR as _, l_start: 0, l_len: length, l_pid: 0 };
    let result = record_locks::control(file, control, &mut lock, caller);
    let is_taken = command == libc::F_TEST && result == 0 && c_int::from(lock.l_type) != libc::F_UNLCK;
    if is_taken { fail(libc::EACCES) } else { result }
}

fn fail(error: c_int) -> c_int {
    // SAFETY: each thread has this place.
    unsafe { *libc::__errno_location() = error };
    -1
}

fn before_closing(descriptor: c_int) {
    if descriptors::clear(descriptor) == Some(Use::RecordLocked) {
        record_locks::close(descriptor);
    }
}

unsafe extern "C-unwind" fn close(descriptor: c_int) -> c_int {
    before_closing(descriptor);
    // SAFETY: the caller's own argument.
    unsafe { libc::close(descriptor) }
}

unsafe extern "C" fn fdopen(descriptor: c_int, mode: *const c_char) -> *mut libc::FILE {
    descriptors::set_closable(descriptor, false);
    // SAFETY: the caller's own arguments.
    unsafe { libc::fdopen(descriptor, mode) }
}

unsafe extern "C-unwind" fn fclose(stream: *mut libc::FILE) -> c_int {
    // SAFETY: the caller's own argument. What it has buffered is written while its locks still hold.
    unsafe {
        let descriptor = libc::fileno(stream);
        let is_flushed = descriptors::usage(descriptor) != Some(Use::RecordLocked) || libc::fflush(stream) == 0;
        before_closing(descriptor);
        let result = libc::fclose(stream);
        if is_flushed { result } else { libc::EOF }
    }
}

/// Jumps to `dlopen` with the library's own return address, from which that learns where to search.
#[unsafe(naked)]
unsafe extern "C" fn dlopen() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("push rsi", "mov rsi, [rsp + 8]", "call {}", "pop rsi", "mov rdi, rax", "jmp rdx", sym before_dlopen);
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x1, x30, [sp, #-16]!", "mov x1, x30", "bl {}", "mov x16, x1", "ldp x1, x30, [sp], #16", "br x16",
        sym before_dlopen
    );
}

/// It is returned in two registers.
#[repr(C)]
struct Jump {
    path: *const c_char,
    dlopen: *const (),
}

unsafe extern "C" fn before_dlopen(path: *const c_char, caller: usize) -> Jump {
    // SAFETY: the path is null or ends with a NUL.
    let asked = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }).and_then(|path| path.to_str().ok());
    // The family lasts for as long as its caller is mapped, and so does the path.
    let helper = asked.and_then(|asked| Some(family::around(caller).1?.copy_of(asked)?.as_ptr()));
    if helper.is_none() && !asked.is_some_and(crate::swapping::is_forgetful) {
        LOADING.note(caller);
    }
    Jump { path: helper.unwrap_or(path), dlopen: libc::dlopen as *const () }
}
