//! The functions that plugins call. Each one's caller vouches that its arguments follow the ABI.

use crate::escape::call_plugin;
use crate::foreign::{self, Foreign};
use crate::hazard::Hold;
use crate::link::Link;
use crate::module::Image;
use crate::object::{self, Object};
use crate::plugin_call::Launch;
use crate::{blocking, codec};
use std::ffi::c_void;
use std::sync::Arc;
use std::task::{Poll, Waker};
use tenon_abi::{self as abi, Status};
use tenon_kernel::{Value, Work};

/// The host's table.
pub static HOST: abi::Host = abi::Host {
    size: size_of::<abi::Host>(),
    call,
    export,
    retain,
    release,
    enter,
    from_json,
    to_json,
    log_enabled,
    log,
    at_thread_exit,
    block: Some(blocking::block),
    own_thread: Some(blocking::own_thread),
};

unsafe extern "C" fn call(
    target: *const abi::Handle,
    call: *mut abi::Call,
    reply: *mut abi::Reply,
    waker: *const abi::Waker,
    context: *const abi::Handle,
) -> Status {
    #[inline(never)]
    unsafe extern "C" fn begin(
        target: *const abi::Handle,
        call: *mut abi::Call,
        reply: *mut abi::Reply,
        waker: *const abi::Waker,
        context: *const abi::Handle,
    ) -> Status {
        // SAFETY: as below.
        unsafe { Launch { target, call, reply, context }.begin(waker) }
    }
    // SAFETY: the plugin vouches for the arguments.
    unsafe {
        if !waker.is_null() {
            crate::unlikely();
            return begin(target, call, reply, waker, context);
        }
        Launch { target, call, reply, context }.block()
    }
}

unsafe extern "C" fn export(context: *const abi::Handle, raw: *const abi::Object) -> *const abi::Handle {
    // SAFETY: the plugin vouches for both, and that the object's code is in the library that the context was given to.
    unsafe {
        let raw = *raw;
        let context = Object::borrow(context).as_context();
        let Some((fiber, module)) =
            context.and_then(|context| Some((context.inner.fiber(), context.module.upgrade()?)))
        else {
            raw.drop.inspect(|drop| drop(raw.data));
            return std::ptr::null();
        };
        let running = match raw.flags & abi::Object::RUNNING {
            0 => None,
            _ => {
                if let Poll::Ready(Ok(lease)) = fiber.admit(Work::Callback, Waker::noop()) {
                    Some(lease)
                } else {
                    None
                }
            }
        };
        Arc::into_raw(Arc::new(Object::Foreign(Foreign::new(raw, module, Some(fiber.clone()), running)))).cast()
    }
}

unsafe extern "C" fn retain(handle: *const abi::Handle) {
    // SAFETY: every handle is `Arc::into_raw` of an object, and the plugin vouches that this one is alive.
    unsafe { Arc::increment_strong_count(handle.cast::<Object>()) }
}

unsafe extern "C" fn release(handle: *const abi::Handle) {
    // SAFETY: every handle is `Arc::into_raw` of an object, and the plugin owns this reference.
    unsafe { Arc::decrement_strong_count(handle.cast::<Object>()) }
}

unsafe extern "C" fn enter(
    context: *const abi::Handle,
    work: abi::Work,
    waker: *const abi::Waker,
    step: unsafe extern "C" fn(*mut c_void),
    data: *mut c_void,
) -> Status {
    // SAFETY: the plugin vouches for its context.
    let Some(context) = unsafe { Object::borrow(context) }.as_context() else { return Status::INVALID };
    let work = if work == abi::Work::TIMER { Work::Timer } else { Work::Task };
    let fiber = context.inner.fiber();
    let admitted = if waker.is_null() {
        Poll::Ready(blocking::block_on(std::future::poll_fn(|cx| fiber.admit(work, cx.waker()))))
    } else {
        let link = Link::default();
        // SAFETY: the plugin vouches for its waker.
        let admitted = unsafe { link.wrap(waker, &context.code, |waker| fiber.admit(work, waker)) };
        link.detach();
        admitted
    };
    match admitted {
        Poll::Pending => Status::HELD,
        Poll::Ready(Err(_)) => Status::DISPOSED,
        Poll::Ready(Ok(lease)) => {
            // SAFETY: the plugin asked for exactly this call.
            Hold::Lease(lease).during(|| unsafe { call_plugin!(step, data) });
            Status::OK
        }
    }
}

unsafe extern "C" fn from_json(json: *const abi::Value, reply: *mut abi::Reply) -> Status {
    // SAFETY: the plugin vouches for both.
    unsafe {
        let (json, handles) = object::receive(json);
        foreign::deliver(reply, &codec::from_json(json).map(|value| Value { handles, ..value }))
    }
}

unsafe extern "C" fn to_json(value: *const abi::Value, reply: *mut abi::Reply) -> Status {
    // SAFETY: the plugin vouches for both, and the text outlives `accept`.
    unsafe {
        let (bytes, handles) = object::receive(value);
        match codec::to_json(bytes) {
            Ok(mut json) => {
                json.push(0);
                let text = abi::Bytes { ptr: json.as_ptr(), len: json.len() - 1 };
                object::lend(&[], &handles, |value| {
                    ((*reply).accept)(reply, Status::OK, &abi::Value { bytes: text, ..*value })
                });
                Status::OK
            }
            Err(fault) => foreign::deliver(reply, &Err(fault)),
        }
    }
}

/// # Safety
/// `module` must be what a library that is still mapped was given at its entry.
unsafe fn image<'a>(module: *const abi::Module) -> &'a Image {
    // SAFETY: that pointer is to an image, which outlives the mapping.
    unsafe { &*module.cast() }
}

unsafe extern "C" fn log_enabled(module: *const abi::Module, level: u32, _: abi::Bytes) -> bool {
    // SAFETY: the plugin vouches for its module.
    unsafe { image(module) }.logger.enabled(level)
}

unsafe extern "C" fn log(module: *const abi::Module, level: u32, target: abi::Bytes, message: abi::Bytes) {
    // SAFETY: the plugin vouches for its module and for both texts.
    let (image, target, message) = unsafe { (image(module), target.as_slice(), message.as_slice()) };
    // A subscriber that panics must not unwind into the plugin.
    let record = || image.logger.log(level, &String::from_utf8_lossy(target), &String::from_utf8_lossy(message));
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(record));
}

unsafe extern "C" fn at_thread_exit(module: *const abi::Module, clean_up: unsafe extern "C" fn()) {
    // SAFETY: the plugin vouches for its module.
    unsafe { image(module) }.at_thread_exit(clean_up);
}
