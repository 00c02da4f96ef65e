//! Where libraries lie in memory. Only Linux tells.
#![allow(unsafe_code)]

use std::ops::Range;
use std::path::Path;

#[derive(Default)]
pub(super) struct Segments {
    /// The whole of each library.
    pub images: Vec<Range<usize>>,
    #[cfg(target_os = "linux")]
    read_only: Vec<Range<usize>>,
}

#[cfg(not(target_os = "linux"))]
impl Segments {
    pub fn of(_: &[&Path]) -> Self {
        Self::default()
    }

    pub fn drop_read_only_pages(&self) {}
}

#[cfg(target_os = "linux")]
impl Segments {
    /// Those of the libraries that were opened by these paths.
    pub fn of(paths: &[&Path]) -> Self {
        let mut found = Self::default();
        for_each_library(|library| {
            if paths.iter().any(|path| path.as_os_str().as_encoded_bytes() == library.path) {
                found.images.push(library.extent());
                let read_only = library.segments().filter(|(_, is_writable)| !is_writable);
                found.read_only.extend(read_only.map(|(range, _)| range));
            }
        });
        found
    }

    /// The libraries must be mapped, and nothing may have written to these pages.
    pub fn drop_read_only_pages(&self) {
        // SAFETY: takes a number.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        for segment in &self.read_only {
            let (start, end) = (segment.start.next_multiple_of(page), segment.end / page * page);
            if start < end {
                // SAFETY: these whole pages are an unchanged view of a file, so they come back the same.
                unsafe { libc::madvise(start as *mut libc::c_void, end - start, libc::MADV_DONTNEED) };
            }
        }
    }
}

#[cfg(target_os = "linux")]
pub(super) struct Library<'a> {
    pub path: &'a [u8],
    info: &'a libc::dl_phdr_info,
}

#[cfg(target_os = "linux")]
impl Library<'_> {
    /// Each with whether it is writable.
    fn segments(&self) -> impl Iterator<Item = (Range<usize>, bool)> {
        // SAFETY: the system lends this many headers for as long as it lends `info`.
        let headers = unsafe { std::slice::from_raw_parts(self.info.dlpi_phdr, self.info.dlpi_phnum.into()) };
        headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
            let start = self.info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            (start..start + header.p_memsz as usize, header.p_flags & libc::PF_W != 0)
        })
    }

    pub fn extent(&self) -> Range<usize> {
        let ranges = self.segments().map(|(range, _)| range);
        ranges.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end)).unwrap_or_default()
    }
}

/// Unlike `dladdr`, this does not wait for a library's initialisers, which may be waiting for the calling thread.
#[cfg(target_os = "linux")]
pub(super) fn for_each_library<F: FnMut(Library<'_>)>(mut visit: F) {
    unsafe extern "C" fn step<F: FnMut(Library<'_>)>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut libc::c_void,
    ) -> libc::c_int {
        // SAFETY: the system lends `info` with a name that ends in a NUL, and passes back the closure below.
        unsafe {
            (*visit.cast::<F>())(Library { path: std::ffi::CStr::from_ptr((*info).dlpi_name).to_bytes(), info: &*info })
        };
        0
    }
    // SAFETY: `step` gets the closure that it expects, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}
