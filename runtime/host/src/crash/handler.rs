//! The signal handler that blames the innermost library on the stack of a thread that crashed. Calls keep no books for it.
//!
//! The handler allocates nothing and waits for no lock, since the crash may have happened inside the allocator.

use super::Charge;
use libc::{c_int, c_void, siginfo_t};
use parking_lot::Mutex;
use std::ffi::CString;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{mem, ptr};

const SIGNALS: [(c_int, &str); 6] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGTRAP, "SIGTRAP"),
];
/// How many libraries are remembered after they were unmapped.
const MAX_UNMAPPED: usize = 64;
/// A damaged stack may have no end.
const MAX_FRAMES: usize = 4096;

struct Watched {
    id: u64,
    charge: Charge,
    path: CString,
    code: Code,
}

enum Code {
    /// It has no address yet, and this thread is running its initialisers.
    BeingMappedBy(libc::pid_t),
    At(Vec<Range<usize>>),
    WasAt(Vec<Range<usize>>),
}

static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());
static PREVIOUS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

/// A library that is blamed for crashes in its code. Dropping this says that it has been unmapped.
pub(crate) struct Suspect(u64);

impl Suspect {
    pub(super) fn new(charge: Charge) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        PREVIOUS.get_or_init(install);
        let (id, path) = (NEXT.fetch_add(1, Relaxed), CString::new(charge.path.as_os_str().as_bytes()));
        let code = Code::BeingMappedBy(this_thread());
        WATCHED.lock().push(Watched { id, charge, path: path.unwrap_or_default(), code });
        Self(id)
    }

    /// The library has been mapped, with its helpers, at these addresses.
    pub fn locate(&self, addresses: Vec<Range<usize>>) {
        let code = Code::At(addresses);
        if let Some(watched) = WATCHED.lock().iter_mut().rfind(|watched| watched.id == self.0) {
            watched.code = code;
        }
    }
}

impl Drop for Suspect {
    fn drop(&mut self) {
        let mut watched = WATCHED.lock();
        let Some(index) = watched.iter().rposition(|watched| watched.id == self.0) else { return };
        let unmapped = watched.remove(index);
        if let Code::At(addresses) = unmapped.code {
            watched.push(Watched { code: Code::WasAt(addresses), ..unmapped });
        }
        let is_unmapped = |watched: &Watched| matches!(watched.code, Code::WasAt(_));
        let is_too_many = watched.iter().filter(|watched| is_unmapped(watched)).count() > MAX_UNMAPPED;
        if let Some(oldest) = watched.iter().position(is_unmapped).filter(|_| is_too_many) {
            watched.remove(oldest);
        }
    }
}

fn this_thread() -> libc::pid_t {
    // SAFETY: takes no arguments. glibc has a wrapper only since 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

fn install() -> [libc::sigaction; SIGNALS.len()] {
    // The unwinder's first use binds symbols, for which a signal stack may have no room.
    find_on_stack(|_| None::<()>);
    // SAFETY: all zeroes are a valid action, and `on_signal` has the signature that `SA_SIGINFO` asks for.
    SIGNALS.map(|(signal, _)| unsafe {
        let [mut action, mut previous]: [libc::sigaction; 2] = mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &raw const action, &raw mut previous);
        previous
    })
}

unsafe extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    /// One crash is enough, and what follows it, such as an abort after a stack overflow, is no second one.
    static JUDGED: AtomicBool = AtomicBool::new(false);
    let Some(index) = SIGNALS.iter().position(|(known, _)| *known == signal) else { return };
    // SAFETY: the system lends `info` and `context`, and a signal that was sent has a sender.
    unsafe {
        let sent = (*info).si_code <= 0;
        let killed = sent && (*info).si_pid() != libc::getpid();
        if !killed && !JUDGED.swap(true, Relaxed) {
            let fault = (!sent).then(|| (*info).si_addr() as usize);
            judge(SIGNALS[index].1, fault, fault.and_then(|_| stray_caller(info, context)));
        }
        // A fault happens again once this returns, and then meets the previous handler. The others have to be raised.
        match PREVIOUS.get().filter(|_| !sent && signal != libc::SIGTRAP) {
            Some(previous) => _ = libc::sigaction(signal, &previous[index], ptr::null_mut()),
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}

/// If the thread called an address that holds no code, from where. The unwinder would itself crash on that.
///
/// # Safety
/// The arguments must be those of a fault's handler.
#[allow(unused_variables)]
unsafe fn stray_caller(info: *mut siginfo_t, context: *mut c_void) -> Option<usize> {
    // SAFETY: the caller vouches for both, and a call has just pushed its return address.
    unsafe {
        let (fault, registers) = ((*info).si_addr() as u64, &(*context.cast::<libc::ucontext_t>()).uc_mcontext);
        let unreadable = (*info).si_signo == libc::SIGSEGV;
        #[cfg(target_arch = "x86_64")]
        if unreadable && registers.gregs[libc::REG_RIP as usize] as u64 == fault {
            return Some(*(registers.gregs[libc::REG_RSP as usize] as *const usize));
        }
        #[cfg(target_arch = "aarch64")]
        if unreadable && registers.pc == fault {
            return Some(registers.regs[30] as usize);
        }
    }
    None
}

fn judge(signal: &str, fault: Option<usize>, stray_caller: Option<usize>) {
    let locked = (0..1000).find_map(|_| WATCHED.try_lock().ok_or_else(std::thread::yield_now).ok());
    let Some(watched) = locked else { return };
    let has = |ranges: &[Range<usize>], address| ranges.iter().any(|range| range.contains(&address));
    let at = |address| watched.iter().rfind(|one| matches!(&one.code, Code::At(code) if has(code, address)));
    let was_at = |address| watched.iter().rfind(|one| matches!(&one.code, Code::WasAt(code) if has(code, address)));
    let being_mapped = watched.iter().rfind(|one| matches!(one.code, Code::BeingMappedBy(id) if id == this_thread()));
    let unmapped = fault.filter(|address| at(*address).is_none()).and_then(was_at);
    let on_stack = || tenon_bridge::escaped_from().or(stray_caller).map_or_else(|| find_on_stack(at), at);
    let culprit = unmapped.or(being_mapped).or_else(on_stack);
    let Some(Watched { charge, path, .. }) = culprit else { return };

    let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC | libc::O_NOFOLLOW | libc::O_CLOEXEC;
    // SAFETY: the path ends with a NUL.
    let file = unsafe { libc::open(path.as_ptr(), flags, 0o600) };
    let recorded = write(file, [&charge.record, signal, "\n"]);
    let note = if recorded { &charge.note } else { "\n  = the crash could not be recorded\n" };
    let circumstance =
        if unmapped.is_some() { ", after it had been unmapped: something still pointed into it" } else { "" };
    write(libc::STDERR_FILENO, [&charge.headline, signal, circumstance, note]);
}

fn write<const N: usize>(file: c_int, texts: [&str; N]) -> bool {
    let parts = texts.map(|text| libc::iovec { iov_base: text.as_ptr().cast_mut().cast(), iov_len: text.len() });
    // SAFETY: the parts are only read, and outlive the call. A bad descriptor is an error.
    unsafe { libc::writev(file, parts.as_ptr(), N as c_int) > 0 }
}

/// The first answer that `probe` has for a code address on this thread's stack, innermost first.
fn find_on_stack<T>(probe: impl Fn(usize) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(usize) -> bool;
    unsafe extern "C" {
        fn _Unwind_Backtrace(
            trace: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
            data: *mut c_void,
        ) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    }
    unsafe extern "C" fn trace(frame: *mut c_void, visit: *mut c_void) -> c_int {
        // SAFETY: the unwinder lends the frame, and passes back the closure below. Anything but 0 stops it.
        unsafe { (*visit.cast::<Visit<'_>>())(_Unwind_GetIP(frame)).into() }
    }
    let (mut found, mut frames) = (None, 0);
    let mut visit: Visit<'_> = &mut |address| {
        (found, frames) = (probe(address), frames + 1);
        found.is_some() || frames == MAX_FRAMES
    };
    // SAFETY: `trace` gets the closure that it expects, which outlives the call.
    unsafe { _Unwind_Backtrace(trace, (&raw mut visit).cast()) };
    found
}
