//! Makes a library safe to unmap, or says why it is not.
//!
//! Ordinary Rust leaves pointers to its code with the system: destructors of thread-locals, threads, signal handlers.
//! Each system has its own module for keeping track of them.

#[cfg_attr(windows, path = "unload/windows.rs")]
#[cfg_attr(
    all(
        target_os = "linux",
        target_env = "gnu",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(target_feature = "crt-static")
    ),
    path = "unload/glibc/mod.rs"
)]
pub mod system;

/// Whether the library may be unmapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Release {
    /// It has let go of everything. None of its code may run any more.
    Done,
    /// Ask again later.
    NotYet(&'static str),
    /// It must stay mapped, but none of its threads is left.
    #[allow(dead_code, reason = "only some systems can tell")]
    Idle(&'static str),
    /// It must stay mapped, and may go on running.
    Never(&'static str),
}

/// Starts keeping track. Does nothing in a plugin that is linked into its host.
///
/// # Safety
/// `host` and `module` must be what the library's entry point received.
pub(crate) unsafe fn attach(host: &'static tenon_abi::Host, module: *const tenon_abi::Module) {
    system::attach(host, module);
}

/// Runs `build`; the socket pairs that this thread makes meanwhile are closed by [`release`].
///
/// With its `signal` or `process` feature, the first tokio runtime with I/O puts such a pair into a static for good.
pub(crate) fn owning_sockets<T>(build: impl FnOnce() -> T) -> T {
    system::owning_sockets(build)
}

/// Lets go of what the library holds of the process, if that is safe now. Backs [`tenon_abi::Library::release`].
///
/// This destroys the calling thread's thread-locals, so the caller must use none afterwards.
pub(crate) fn release() -> Release {
    system::release()
}

/// Routes the library's own calls of some C functions to `system::hooks`.
///
/// The symbols are hidden, so that no other library sees them, and weak and guarded, so that two plugin crates can be
/// linked together.
#[macro_export]
#[doc(hidden)]
macro_rules! __unload_hooks {
    () => {
        #[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
        $crate::__unload_hooks! {
            __cxa_thread_atexit_impl => thread_atexit,
            pthread_key_create => key_create,
            pthread_key_delete => key_delete,
            pthread_getspecific => get_specific,
            pthread_setspecific => set_specific,
            pthread_create => thread_create,
            sigaction => sigaction,
            signal => signal,
            __sysv_signal => sysv_signal,
            socketpair => socketpair,
            mmap64 => mmap,
            munmap => munmap,
        }
    };
    ($($symbol:ident => $hook:ident,)+) => {
        #[cfg(target_arch = "x86_64")]
        $crate::__unload_hooks!("jmp", $($symbol => $hook,)+);
        #[cfg(target_arch = "aarch64")]
        $crate::__unload_hooks!("b", $($symbol => $hook,)+);
    };
    ($jump:literal, $($symbol:ident => $hook:ident,)+) => {
        $(::core::arch::global_asm!(
            concat!(".ifndef .Ltenon_hook_", stringify!($hook)),
            concat!(".set .Ltenon_hook_", stringify!($hook), ", 1"),
            concat!(".pushsection .text.tenon_hook_", stringify!($hook), ",\"ax\",%progbits"),
            ".p2align 2",
            concat!(".weak ", stringify!($symbol)),
            concat!(".hidden ", stringify!($symbol)),
            concat!(".type ", stringify!($symbol), ",%function"),
            concat!(stringify!($symbol), ":"),
            concat!($jump, " {hook}"),
            ".popsection",
            ".endif",
            hook = sym $crate::__private::unload::system::hooks::$hook,
        );)+
    };
}
