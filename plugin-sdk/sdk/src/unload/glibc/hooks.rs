//! Stand-ins for C functions. Until the library is attached to a host, each passes its arguments on unchanged.
//!
//! # Safety
//! Each has the contract of the function that it stands in for.
#![allow(clippy::missing_safety_doc)]

use super::{
    ATTACHMENT, EARLY_DESTRUCTOR, EARLY_THREAD, INSTALLED_HANDLER, Ledger, MAPPED_SYMBOLS, OWNING_SOCKETS, RELEASED,
    ThreadLocal,
};
use super::{inode_of, keys, real, threads};
use libc::{c_int, c_void, pthread_attr_t, pthread_key_t, pthread_t, sighandler_t};
use std::sync::atomic::Ordering::SeqCst;

/// Destroys a thread's value.
pub type Destructor = unsafe extern "C" fn(*mut c_void);
/// A thread's function. `pthread_exit` unwinds through it.
pub type Start = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// `__cxa_thread_atexit_impl`, which would pin the library until the thread exits.
pub unsafe extern "C" fn thread_atexit(destructor: Destructor, value: *mut c_void, image: *mut c_void) -> c_int {
    let Some(attachment) = ATTACHMENT.get() else {
        // SAFETY: the caller's own arguments.
        return unsafe { real::__cxa_thread_atexit_impl()(destructor, value, image) };
    };
    if !RELEASED.load(SeqCst) {
        let local = ThreadLocal { thread: threads::current_id(), destructor, address: value.expose_provenance() };
        Ledger::lock().thread_locals.push(local);
        threads::arm(attachment);
    }
    0
}

/// `pthread_key_create`. The key has to be given back, and glibc would call a destructor that is unmapped.
pub unsafe extern "C" fn key_create(key: *mut pthread_key_t, destructor: Option<Destructor>) -> c_int {
    if ATTACHMENT.get().is_none() {
        EARLY_DESTRUCTOR.fetch_or(destructor.is_some(), SeqCst);
        // SAFETY: the caller's own arguments.
        return unsafe { real::pthread_key_create()(key, destructor) };
    }
    if RELEASED.load(SeqCst) {
        // The key's number is all that is left for the library's finalisers to use; no value can be stored.
        // SAFETY: the caller passes a place for the key.
        unsafe { key.write(pthread_key_t::MAX) };
        return 0;
    }
    let made = match keys::create() {
        Ok(made) => made,
        Err(error) => return error,
    };
    Ledger::lock().keys.push((made, destructor));
    // SAFETY: the caller passes a place for the key.
    unsafe { key.write(made) };
    0
}

/// `pthread_key_delete`. After the release, the key's number may be someone else's.
pub unsafe extern "C" fn key_delete(key: pthread_key_t) -> c_int {
    if RELEASED.load(SeqCst) {
        return 0;
    }
    if ATTACHMENT.get().is_some() {
        Ledger::lock().keys.take_last(|(known, _)| *known == key);
    }
    // SAFETY: the caller's own argument.
    unsafe { keys::delete(key) }
}

/// `pthread_getspecific`.
pub unsafe extern "C" fn get_specific(key: pthread_key_t) -> *mut c_void {
    // SAFETY: the caller's own argument.
    if RELEASED.load(SeqCst) { std::ptr::null_mut() } else { unsafe { keys::get(key) } }
}

/// `pthread_setspecific`, after which the thread may have a destructor to run.
pub unsafe extern "C" fn set_specific(key: pthread_key_t, value: *const c_void) -> c_int {
    if RELEASED.load(SeqCst) {
        return 0;
    }
    if let Some(attachment) = ATTACHMENT.get().filter(|_| !value.is_null()) {
        threads::arm(attachment);
    }
    // SAFETY: the caller's own arguments.
    unsafe { keys::set(key, value) }
}

/// `pthread_create`. The thread counts from before it starts.
pub unsafe extern "C" fn thread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    start: Start,
    argument: *mut c_void,
) -> c_int {
    if ATTACHMENT.get().is_none() {
        EARLY_THREAD.store(true, SeqCst);
        // SAFETY: the caller's own arguments.
        return unsafe { real::pthread_create()(thread, attributes, start, argument) };
    }
    if RELEASED.load(SeqCst) {
        return libc::EAGAIN;
    }
    // SAFETY: the caller's own arguments, but for a block that either the new thread frees or this one.
    unsafe {
        let launch = libc::malloc(size_of::<Launch>());
        if launch.is_null() {
            return libc::EAGAIN;
        }
        launch.cast::<Launch>().write((start, argument));
        Ledger::lock().busy += 1;
        let error = real::pthread_create()(thread, attributes, run_thread, launch);
        if error != 0 {
            Ledger::lock().busy -= 1;
            libc::free(launch);
        }
        error
    }
}

type Launch = (Start, *mut c_void);

unsafe extern "C-unwind" fn run_thread(launch: *mut c_void) -> *mut c_void {
    if let Some(attachment) = ATTACHMENT.get() {
        threads::adopt(attachment);
    }
    // SAFETY: `thread_create` made the block for this thread alone, from its caller's function and argument.
    unsafe {
        let (start, argument) = launch.cast::<Launch>().read();
        libc::free(launch);
        start(argument)
    }
}

/// `sigaction`. Handlers chain to their predecessors, so one that was ever installed can be called for good.
pub unsafe extern "C" fn sigaction(number: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
    // SAFETY: the caller's own arguments; `new` is null or valid.
    unsafe {
        if let Some(action) = new.as_ref() {
            note_handler(action.sa_sigaction);
        }
        real::sigaction()(number, new, old)
    }
}

/// `signal`.
pub unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    note_handler(handler);
    // SAFETY: the caller's own arguments.
    unsafe { real::signal()(number, handler) }
}

/// `__sysv_signal`, which is what `signal` means in strict ISO C.
pub unsafe extern "C" fn sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    note_handler(handler);
    // SAFETY: the caller's own arguments.
    unsafe { real::__sysv_signal()(number, handler) }
}

fn note_handler(handler: sighandler_t) {
    INSTALLED_HANDLER.fetch_or(![libc::SIG_DFL, libc::SIG_IGN].contains(&handler), SeqCst);
}

/// `socketpair`.
pub unsafe extern "C" fn socketpair(domain: c_int, kind: c_int, protocol: c_int, pair: *mut c_int) -> c_int {
    // SAFETY: the caller's own arguments.
    let result = unsafe { real::socketpair()(domain, kind, protocol, pair) };
    if result == 0 && OWNING_SOCKETS.get() && ATTACHMENT.get().is_some() {
        // SAFETY: after a success, `pair` holds two descriptors.
        for socket in unsafe { pair.cast::<[c_int; 2]>().read() } {
            if let Some(inode) = inode_of(socket) {
                Ledger::lock().sockets.push((socket, inode));
            }
        }
    }
    result
}

/// `mmap64`. To print a panic's backtrace, std maps the files with the symbols, and keeps them in a static.
pub unsafe extern "C" fn mmap(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    file: c_int,
    offset: libc::off64_t,
) -> *mut c_void {
    // SAFETY: the caller's own arguments.
    let mapped = unsafe { real::mmap64()(address, length, protection, flags, file, offset) };
    let is_symbol_file = (protection, flags, offset) == (libc::PROT_READ, libc::MAP_PRIVATE, 0);
    if is_symbol_file && mapped != libc::MAP_FAILED && ATTACHMENT.get().is_some() && std::thread::panicking() {
        MAPPED_SYMBOLS.store(true, SeqCst);
        Ledger::lock().symbol_files.push((mapped.expose_provenance(), length));
    }
    mapped
}

/// `munmap`.
pub unsafe extern "C" fn munmap(address: *mut c_void, length: usize) -> c_int {
    if MAPPED_SYMBOLS.load(SeqCst) {
        Ledger::lock().symbol_files.take_last(|(start, _)| *start == address.addr());
    }
    // SAFETY: the caller's own arguments.
    unsafe { real::munmap()(address, length) }
}
