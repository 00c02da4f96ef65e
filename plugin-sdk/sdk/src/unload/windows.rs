//! Windows itself stops calling a DLL's thread-local destructors when it is freed. That leaves the DLL's threads, which
//! are found by their start address, and callbacks, which cannot be found: a DLL that could register one stays.

use super::Release;
use std::ffi::{CStr, c_void};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle, RawHandle};
use std::ptr;

const SNAPSHOT_THREADS: u32 = 4;
const THREAD_QUERY_INFORMATION: u32 = 0x40;
const QUERY_START_ADDRESS: u32 = 9;

/// Imports through which the system may be left with a pointer into the library.
const UNTRACKED: [(&CStr, &str); 4] = [
    (c"SetConsoleCtrlHandler", "it can install a console signal handler"),
    (c"RegisterWaitForSingleObject", "it can leave callbacks with the system's thread pool, as `tokio::process` does"),
    (c"_beginthread", "it can start threads through the C runtime, which cannot be tracked"),
    (c"_beginthreadex", "it can start threads through the C runtime, which cannot be tracked"),
];

/// `THREADENTRY32`.
#[repr(C)]
#[derive(Default)]
struct ThreadEntry {
    size: u32,
    usage: u32,
    thread: u32,
    process: u32,
    rest: [u32; 3],
}

#[link(name = "kernel32")]
unsafe extern "system" {
    fn CreateToolhelp32Snapshot(flags: u32, process: u32) -> RawHandle;
    fn Thread32First(snapshot: RawHandle, entry: *mut ThreadEntry) -> i32;
    fn Thread32Next(snapshot: RawHandle, entry: *mut ThreadEntry) -> i32;
    fn OpenThread(access: u32, inherit: i32, thread: u32) -> RawHandle;
    fn RtlPcToFileHeader(address: *const c_void, base: *mut *const u8) -> *const u8;
}

#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtQueryInformationThread(thread: RawHandle, class: u32, out: *mut c_void, size: u32, written: *mut u32) -> i32;
}

pub(super) fn attach(_: &'static tenon_abi::Host, _: *const tenon_abi::Module) {}

pub(super) fn owning_sockets<T>(build: impl FnOnce() -> T) -> T {
    build()
}

pub(super) fn release() -> Release {
    let image = image_of(release as *const c_void);
    // SAFETY: the image holds this very function, so it is mapped.
    if let Some(reason) = unsafe { untracked_import(image) } {
        return Release::Never(reason);
    }
    match has_threads(image) {
        Some(false) => Release::Done,
        Some(true) => Release::NotYet("a thread that it started is still running"),
        None => Release::NotYet("the process's threads could not be listed"),
    }
}

fn image_of(address: *const c_void) -> *const u8 {
    // SAFETY: the function takes any address, and writes one pointer.
    unsafe { RtlPcToFileHeader(address, &mut ptr::null()) }
}

fn owned(handle: RawHandle) -> Option<OwnedHandle> {
    // SAFETY: callers pass what an opening function has just returned; these two values are its failures.
    (!matches!(handle as isize, 0 | -1)).then(|| unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn has_threads(image: *const u8) -> Option<bool> {
    // SAFETY: takes no pointers.
    let snapshot = owned(unsafe { CreateToolhelp32Snapshot(SNAPSHOT_THREADS, 0) })?;
    let mut entry = ThreadEntry { size: size_of::<ThreadEntry>() as u32, ..ThreadEntry::default() };
    // SAFETY: the snapshot is open, and the entry states its size.
    let mut more = unsafe { Thread32First(snapshot.as_raw_handle(), &mut entry) };
    while more != 0 {
        if entry.process == std::process::id() && started_in(image, entry.thread)? {
            return Some(true);
        }
        // SAFETY: as above.
        more = unsafe { Thread32Next(snapshot.as_raw_handle(), &mut entry) };
    }
    Some(false)
}

/// Gives no answer for a thread that has ended since the snapshot, because it may have started another.
fn started_in(image: *const u8, thread: u32) -> Option<bool> {
    // SAFETY: takes no pointers.
    let thread = owned(unsafe { OpenThread(THREAD_QUERY_INFORMATION, 0, thread) })?;
    let mut start: *const c_void = ptr::null();
    let (out, size) = ((&raw mut start).cast(), size_of::<usize>() as u32);
    // SAFETY: the thread is open, and this class of information is one pointer.
    let status = unsafe { NtQueryInformationThread(thread.as_raw_handle(), QUERY_START_ADDRESS, out, size, &mut 0) };
    (status >= 0).then(|| image_of(start) == image)
}

/// # Safety
/// `image` must be the base of a mapped image of this process.
unsafe fn untracked_import(image: *const u8) -> Option<&'static str> {
    const PE_HEADER_POINTER: usize = 0x3c;
    const IMPORT_DIRECTORY: usize = if cfg!(target_pointer_width = "64") { 144 } else { 128 };
    const DESCRIPTOR_SIZE: usize = 20;
    const HINT_SIZE: usize = 2;
    // SAFETY: the system has followed the same offsets to load the image, and each list ends with a zero.
    unsafe {
        let offset_at = |offset: usize| image.add(offset).cast::<u32>().read_unaligned() as usize;
        let descriptors = offset_at(offset_at(PE_HEADER_POINTER) + IMPORT_DIRECTORY);
        (descriptors..)
            .step_by(DESCRIPTOR_SIZE)
            .map(offset_at)
            .take_while(|&names| names != 0)
            .flat_map(|names| {
                let entries = (names..).step_by(size_of::<isize>());
                entries.map(|entry| image.add(entry).cast::<isize>().read_unaligned()).take_while(|&name| name != 0)
            })
            .filter_map(|name_or_ordinal| usize::try_from(name_or_ordinal).ok())
            .map(|name| CStr::from_ptr(image.add(name + HINT_SIZE).cast()))
            .find_map(|name| UNTRACKED.iter().find(|(import, _)| *import == name).map(|(_, reason)| *reason))
    }
}
