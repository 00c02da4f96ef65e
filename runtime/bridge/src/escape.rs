//! C++ exceptions that leave a plugin's function. Rust cannot catch one, so it ends the process, in the plugin's name.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

static ESCAPED_FROM: AtomicUsize = AtomicUsize::new(0);

/// The function that an exception has left, if that is why the process is aborting. Its frames are gone by then.
pub fn escaped_from() -> Option<usize> {
    Some(ESCAPED_FROM.load(SeqCst)).filter(|address| *address != 0)
}

/// Is dropped only by an exception that leaves the function at this address.
pub(crate) struct Escape(pub *const ());

impl Drop for Escape {
    #[cold]
    fn drop(&mut self) {
        use std::io::Write;
        ESCAPED_FROM.store(self.0.addr(), SeqCst);
        let plugin = plugin_at(self.0).map_or("a plugin".into(), |name| format!("plugin `{name}`"));
        let _ = writeln!(std::io::stderr(), "error: an exception escaped from {plugin}; catch it before it returns");
        std::process::abort();
    }
}

/// A private copy's name starts with its plugin's.
#[cfg(unix)]
fn plugin_at(address: *const ()) -> Option<String> {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address. Unless it returns 0 it has filled `info`, with a path that ends in a NUL.
    let path = unsafe {
        let is_found = libc::dladdr(address.cast(), info.as_mut_ptr()) != 0;
        is_found.then(|| std::ffi::CStr::from_ptr(info.assume_init().dli_fname).to_string_lossy())?
    };
    Some(path.rsplit('/').next()?.split('.').next()?.to_owned())
}

#[cfg(not(unix))]
fn plugin_at(_: *const ()) -> Option<String> {
    None
}

/// Calls a plugin's function, inside an `unsafe` block that vouches for the call. It costs nothing more.
macro_rules! call_plugin {
    ($function:expr $(, $argument:expr)*) => {{
        let function = $function;
        let escape = $crate::escape::Escape(function as *const ());
        let result = $crate::escape::MayUnwind::may_unwind(function)($($argument),*);
        std::mem::forget(escape);
        result
    }};
}
pub(crate) use call_plugin;

/// A C function, as one that the compiler expects exceptions from.
pub(crate) trait MayUnwind {
    type Function;
    fn may_unwind(self) -> Self::Function;
}

macro_rules! may_unwind {
    ($(($($argument:ident),*))*) => {$(
        impl<R, $($argument),*> MayUnwind for unsafe extern "C" fn($($argument),*) -> R {
            type Function = unsafe extern "C-unwind" fn($($argument),*) -> R;

            #[inline(always)]
            fn may_unwind(self) -> Self::Function {
                // SAFETY: Rust allows a function of the first ABI to be called as one of the second.
                unsafe { std::mem::transmute::<Self, Self::Function>(self) }
            }
        }
    )*};
}
may_unwind!(()(A)(A, B, C)(A, B, C, D, E));
