//! The C functions that the hooks hide. The hooks are not exported, so a look-up by name never finds them.

use super::hooks::{Destructor, Start};
use libc::{c_int, c_void, pthread_attr_t, pthread_key_t, pthread_t, sighandler_t};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

macro_rules! real {
    ($($name:ident: fn($($argument:ty),*) -> $result:ty;)+) => {$(
        pub(super) fn $name() -> unsafe extern "C" fn($($argument),*) -> $result {
            static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            let address = find(&ADDRESS, concat!(stringify!($name), "\0"));
            // SAFETY: this is the signature that glibc gives the function.
            unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($argument),*) -> $result>(address) }
        }
    )+};
}

real! {
    __cxa_thread_atexit_impl: fn(Destructor, *mut c_void, *mut c_void) -> c_int;
    pthread_key_create: fn(*mut pthread_key_t, Option<Destructor>) -> c_int;
    pthread_key_delete: fn(pthread_key_t) -> c_int;
    pthread_getspecific: fn(pthread_key_t) -> *mut c_void;
    pthread_setspecific: fn(pthread_key_t, *const c_void) -> c_int;
    pthread_create: fn(*mut pthread_t, *const pthread_attr_t, Start, *mut c_void) -> c_int;
    sigaction: fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
    signal: fn(c_int, sighandler_t) -> sighandler_t;
    __sysv_signal: fn(c_int, sighandler_t) -> sighandler_t;
    mmap64: fn(*mut c_void, usize, c_int, c_int, c_int, libc::off64_t) -> *mut c_void;
    munmap: fn(*mut c_void, usize) -> c_int;
    socketpair: fn(c_int, c_int, c_int, *mut c_int) -> c_int;
}

fn find(cache: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    let mut address = cache.load(Relaxed);
    if address.is_null() {
        // SAFETY: the name ends with a NUL.
        address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr().cast()) };
        assert!(!address.is_null(), "the C library lacks {name}");
        cache.store(address, Relaxed);
    }
    address
}
