//! The contract between a Tenon host and its plugins. `include/tenon.h` is the same contract in C.
//!
//! Everything is a [`Handle`], and the one verb is [`Host::call`]. A plugin is an object with the methods `describe`,
//! `check` and `apply`; its context is a handle with methods such as `provide` and `listen`. `docs/abi.md` lists them.
//!
//! Rules that hold for every item here:
//! - A pointer is **borrowed until the function that received it returns**, unless its comment says otherwise.
//!   Nothing is ever freed by the side that did not allocate it.
//! - Every function may be called from any thread, from several at once, and from inside another. None unwinds.
//! - A struct that starts with `size` grows only at its end. A field past `size` is absent.
#![allow(unsafe_code)]

pub mod closure;
pub mod embedded;
pub mod manifest;
pub mod waker;

use std::ffi::c_void;
use std::ptr;

/// The ABI's version. Additions keep it; only a change that breaks old plugins would raise it.
pub const VERSION: u32 = 1;

/// How a call or a poll ended. A failure's reply is a UTF-8 message; read unknown codes as [`Status::FAILED`].
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

impl Status {
    /// Done. The result, if there is one, went to the [`Reply`].
    pub const OK: Self = Self(0);
    /// Still running: [`Call::future`] is set, and the waker will be woken.
    pub const PENDING: Self = Self(1);
    /// Not started, because of a swap. Make the same call again when the waker is woken. Only the host says this.
    pub const HELD: Self = Self(2);
    /// Not started: the callee does not take this [`Method::selector`]. Call again by name.
    pub const BY_NAME: Self = Self(3);
    /// The callee reported an error.
    pub const FAILED: Self = Self(16);
    /// The callee panicked.
    pub const PANICKED: Self = Self(17);
    /// The caller's or the callee's fiber has been disposed.
    pub const DISPOSED: Self = Self(18);
    /// The service has no provider, or the waterfall lacks one of its gates.
    pub const UNAVAILABLE: Self = Self(19);
    /// The callee has no such method.
    pub const UNKNOWN_METHOD: Self = Self(20);
    /// An argument or a result did not fit its type.
    pub const INVALID: Self = Self(21);
}

/// A counted reference, made by the host, to a context, service, callback, stream or other object. Opaque.
#[repr(C)]
pub struct Handle {
    _opaque: [u8; 0],
}

/// A library as the host knows it. Opaque, and valid for as long as the library is mapped.
#[repr(C)]
pub struct Module {
    _opaque: [u8; 0],
}

/// Borrowed bytes; UTF-8 where they are text. `ptr` may be null when `len` is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bytes {
    /// The first byte.
    pub ptr: *const u8,
    /// How many there are.
    pub len: usize,
}

/// One MessagePack value. No bytes at all mean nil. `{"$handle": N}` inside it stands for `handles[N]`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value {
    /// The encoded value.
    pub bytes: Bytes,
    /// Borrowed handles; [`Host::retain`] keeps one. May be null when there are none.
    pub handles: *const *const Handle,
    /// How many handles there are.
    pub handle_count: usize,
}

/// One plain argument: a number in the first bytes of `number`, or the address and element count of borrowed data.
///
/// What it points to may be read until the call has ended, but only from inside its `call`, `poll` and `drop`: a caller
/// may forget a future, and another thread would not learn of that.
#[repr(C)]
#[derive(Clone, Copy)]
pub union Plain {
    /// A number or a boolean, in its native layout.
    pub number: u64,
    /// A string, slice or struct.
    pub data: Bytes,
}

/// Which method is called.
#[repr(C)]
pub struct Method {
    /// Its name. Empty for a callback, a listener or a disposer.
    pub name: Bytes,
    /// 0 for a call by name: every argument is in [`Call::args`], and the result is a [`Value`].
    ///
    /// Otherwise a hash of the name and of the layout of the plain arguments, which are in [`Call::plain`], and of a
    /// numeric result, which goes to [`Reply::number`]. A callee that does not know it returns [`Status::BY_NAME`].
    pub selector: u64,
}

/// Where a result goes. The caller may keep its own data after these fields.
#[repr(C)]
pub struct Reply {
    /// Takes the result ([`Status::OK`]) or the failure's message. Called at most once, just before that status is
    /// returned. A success without it has the result nil.
    pub accept: unsafe extern "C" fn(reply: *mut Reply, status: Status, value: *const Value),
    /// The numeric result of a call with a selector.
    pub number: u64,
}

/// One call.
#[repr(C)]
pub struct Call {
    /// The size of this struct.
    pub size: usize,
    /// What is called.
    pub method: *const Method,
    /// The plain arguments in order, if the method has a selector.
    pub plain: *const Plain,
    /// A map of a method's arguments by name, or the one argument of a callback or listener. Null means nil.
    pub args: *const Value,
    /// For a waterfall's listener, the rest of the chain, which it may call once; for its dispatch, the innermost
    /// default. Otherwise null. The host may overwrite it.
    pub next: *const Handle,
    /// Set with [`Status::PENDING`]. The caller owns it.
    pub future: *mut Future,
}

/// A call that is still running. Its maker keeps its own data after these fields.
#[repr(C)]
pub struct Future {
    /// Returns [`Status::PENDING`] or how the call ended, after which it is not polled again. One thread at a time.
    /// Only the waker of the latest poll counts, so clone it anew each time.
    pub poll: unsafe extern "C" fn(future: *mut Future, reply: *mut Reply, waker: *const Waker) -> Status,
    /// Frees the future, which cancels the call if it has not ended.
    pub drop: unsafe extern "C" fn(future: *mut Future),
}

/// Tells a caller to poll again. Its maker keeps its own data after these fields. A plugin only ever receives the
/// host's wakers, so it never points into another library.
#[repr(C)]
pub struct Waker {
    /// Makes an owned waker.
    pub clone: unsafe extern "C" fn(waker: *const Waker) -> *const Waker,
    /// Wakes the caller, and does not consume the waker.
    pub wake: unsafe extern "C" fn(waker: *const Waker),
    /// Frees a waker that `clone` made.
    pub drop: unsafe extern "C" fn(waker: *const Waker),
}

/// Answers calls on an [`Object`]. `caller` is the calling fiber's context, or null when the host itself calls.
///
/// Only an object with [`Object::SELECTORS`] can get a null `waker`. It must then block until the call has ended.
pub type CallFn = unsafe extern "C" fn(
    data: *mut c_void,
    call: *mut Call,
    reply: *mut Reply,
    waker: *const Waker,
    caller: *const Handle,
) -> Status;

/// Something of a plugin's that can be called. The host copies this struct and owns `data` from then on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Object {
    /// The size of this struct.
    pub size: usize,
    /// [`Object::SELECTORS`] and [`Object::RUNNING`].
    pub flags: u64,
    /// Passed to both functions.
    pub data: *mut c_void,
    /// Answers a call.
    pub call: CallFn,
    /// Frees `data`, once no handle, call or future refers to the object.
    pub drop: Option<unsafe extern "C" fn(data: *mut c_void)>,
}

impl Object {
    /// It reads [`Method::selector`]. Other objects are only ever called by name.
    pub const SELECTORS: u64 = 1;
    /// It counts as a running call for as long as it exists, as a stream does: its fiber retires only after it.
    pub const RUNNING: u64 = 2;
}

/// What a plugin is about to do of its own accord; see [`Host::enter`].
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work(pub u32);

impl Work {
    /// One step of a task. Held while the fiber's state is being handed over.
    pub const TASK: Self = Self(0);
    /// One firing of a timer. Also held until the fiber is published, and refused once it has been replaced.
    pub const TIMER: Self = Self(1);
}

/// The host's functions. The table is valid for the life of the process.
#[repr(C)]
pub struct Host {
    /// The size of this struct.
    pub size: usize,
    /// Calls `target` on behalf of `context`'s fiber. With a null `waker` it blocks until the call has ended, and never
    /// returns [`Status::PENDING`] or [`Status::HELD`].
    pub call: unsafe extern "C" fn(
        target: *const Handle,
        call: *mut Call,
        reply: *mut Reply,
        waker: *const Waker,
        context: *const Handle,
    ) -> Status,
    /// Makes an owned handle to `object`, which belongs to `context`'s fiber. It keeps the library mapped, and calls on
    /// it fail once that fiber is disposed. Returns null, having dropped the object, if the library is being unloaded.
    pub export: unsafe extern "C" fn(context: *const Handle, object: *const Object) -> *const Handle,
    /// Adds one owned reference.
    pub retain: unsafe extern "C" fn(handle: *const Handle),
    /// Gives up one owned reference.
    pub release: unsafe extern "C" fn(handle: *const Handle),
    /// Runs `step(data)` on this thread as work of `context`'s fiber, so that a swap can wait for it. Returns
    /// [`Status::OK`] if it ran, else [`Status::HELD`] or [`Status::DISPOSED`]. A null `waker` blocks while held.
    pub enter: unsafe extern "C" fn(
        context: *const Handle,
        work: Work,
        waker: *const Waker,
        step: unsafe extern "C" fn(data: *mut c_void),
        data: *mut c_void,
    ) -> Status,
    /// Replies with the value that the JSON text in `json.bytes` stands for. Handles pass through.
    pub from_json: unsafe extern "C" fn(json: *const Value, reply: *mut Reply) -> Status,
    /// Replies with `value` as JSON text, followed by a NUL that `len` leaves out. Handles pass through.
    pub to_json: unsafe extern "C" fn(value: *const Value, reply: *mut Reply) -> Status,
    /// Whether the host wants log records of this level (1 error, 2 warn, 3 info, 4 debug, 5 trace) and target.
    pub log_enabled: unsafe extern "C" fn(module: *const Module, level: u32, target: Bytes) -> bool,
    /// Logs one record under the plugin's name.
    pub log: unsafe extern "C" fn(module: *const Module, level: u32, target: Bytes, message: Bytes),
    /// Runs `clean_up` when the current thread exits, unless the library has been unloaded by then.
    pub at_thread_exit: unsafe extern "C" fn(module: *const Module, clean_up: unsafe extern "C" fn()),
    /// Runs a step that blocks this thread until some call has ended. The thread's owner first passes its other work on.
    pub block: Option<Runner>,
    /// Says that the current thread is the library's own, and has work that a call may be waiting for, as an async
    /// runtime's worker does. Whatever is about to block the thread then runs inside `hand_off`.
    pub own_thread: Option<unsafe extern "C" fn(hand_off: Runner)>,
}

/// Runs `step(data)` once, on the current thread, before it returns.
pub type Runner = unsafe extern "C" fn(step: unsafe extern "C" fn(data: *mut c_void), data: *mut c_void);

/// What a library's entry point fills in. The host zeroes it and sets `size` first.
#[repr(C)]
pub struct Library {
    /// The size of this struct.
    pub size: usize,
    /// The plugin. The struct itself must stay valid while the library is mapped; the host does not drop it.
    pub plugin: *const Object,
    /// Starts to stop the library's own threads, once nothing refers to its objects. Called once; must not block.
    pub stop: Option<unsafe extern "C" fn()>,
    /// Asked after `stop`, until it returns [`Status::OK`]: the library has let go of everything and is unmapped next.
    /// [`Status::PENDING`] means not yet, and [`Status::FAILED`] never. Both write a static text to `reason`.
    /// A library without it vouches that it leaves no thread or handler behind.
    pub release: Option<unsafe extern "C" fn(reason: *mut Bytes) -> Status>,
}

/// A library's one exported function, called once after it is mapped. Both of the first pointers may be kept.
pub type Entry = unsafe extern "C" fn(host: *const Host, module: *const Module, library: *mut Library) -> Status;

impl Bytes {
    /// Lends `bytes`.
    pub const fn new(bytes: &[u8]) -> Self {
        Self { ptr: bytes.as_ptr(), len: bytes.len() }
    }

    /// The bytes.
    ///
    /// # Safety
    /// They must stay valid and unchanged for `'a`.
    #[inline]
    pub unsafe fn as_slice<'a>(self) -> &'a [u8] {
        // SAFETY: the caller vouches for the bytes; a null pointer only comes with length 0.
        if self.len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.ptr, self.len) } }
    }
}

impl Value {
    /// Lends `bytes` as a value without handles.
    pub const fn new(bytes: &[u8]) -> Self {
        Self { bytes: Bytes::new(bytes), handles: ptr::null(), handle_count: 0 }
    }

    /// The bytes and handles of `value`, which may be null.
    ///
    /// # Safety
    /// The value must stay valid and unchanged for `'a`.
    #[inline]
    pub unsafe fn parts<'a>(value: *const Self) -> (&'a [u8], &'a [*const Handle]) {
        // SAFETY: the caller vouches for the value; null pointers only come with length 0.
        unsafe {
            match value.as_ref() {
                None => (&[], &[]),
                Some(value) if value.handle_count == 0 => (value.bytes.as_slice(), &[]),
                Some(value) => (value.bytes.as_slice(), std::slice::from_raw_parts(value.handles, value.handle_count)),
            }
        }
    }
}

impl Reply {
    /// Hands `message` to `reply` and returns `status`.
    ///
    /// # Safety
    /// `reply` must be the reply of a running call or poll that has accepted nothing yet.
    #[cold]
    pub unsafe fn fail(reply: *mut Self, status: Status, message: &str) -> Status {
        // SAFETY: the caller vouches for `reply`, and the message outlives the call.
        unsafe { ((*reply).accept)(reply, status, &Value::new(message.as_bytes())) };
        status
    }
}
