//! A stack for signal handlers on each of the library's own threads, so that a host can report an overflow there. The
//! standard library makes one only in a program, not in a library.

use std::cell::Cell;
use std::ptr;

const SIZE: usize = 64 << 10;

thread_local! {
    static STACK: Cell<*mut libc::c_void> = const { Cell::new(ptr::null_mut()) };
}

pub(super) fn install() {
    // SAFETY: the block is this thread's alone until `remove`.
    unsafe {
        STACK.set(libc::malloc(SIZE));
        if !STACK.get().is_null() {
            libc::sigaltstack(&libc::stack_t { ss_sp: STACK.get(), ss_flags: 0, ss_size: SIZE }, ptr::null_mut());
        }
    }
}

pub(super) fn remove() {
    let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: the block is freed once, and only after the system has let go of it.
    unsafe {
        if libc::sigaltstack(&none, ptr::null_mut()) == 0 {
            libc::free(STACK.replace(ptr::null_mut()));
        }
    }
}
