//! What each thread is in the middle of calling.
//!
//! A binding's snapshot is cached behind one pointer. A caller publishes that pointer in a slot of its own thread
//! instead of counting a reference, so a call writes to no shared cache line. A cleared snapshot, and with it the
//! leases that keep its fibers running, is dropped once no slot holds it.

use crate::foreign::Direct;
use parking_lot::Mutex;
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::Duration;
use tenon_kernel::{Lease, Nesting, Next, Snapshot};

/// A snapshot, and the ways straight to the objects in it.
pub(crate) struct Target {
    /// A service's provider, if it reads selectors.
    pub direct: Option<Direct>,
    /// The listeners of an event that is dispatched in turn; none if there is one that only the kernel can call.
    pub listeners: Box<[Direct]>,
    pub snapshot: Arc<Snapshot>,
}

/// One thread's slots, one for each call that it is nested in. Deeper calls go through the kernel's lock.
#[repr(align(128))]
#[derive(Default)]
struct Slots {
    slots: [AtomicPtr<Target>; 15],
    taken: AtomicBool,
}

/// Never freed; a new thread takes over those of one that has ended.
static ALL_SLOTS: Mutex<Vec<&'static Slots>> = Mutex::new(Vec::new());

struct Tenancy(&'static Slots);

thread_local! {
    static OWN_SLOTS: Cell<Option<&'static Slots>> = const { Cell::new(None) };
    static TENANCY: Tenancy = Tenancy::begin();
    static INNERMOST: Cell<*const Frame> = const { Cell::new(ptr::null()) };
}

impl Tenancy {
    fn begin() -> Self {
        let mut all = ALL_SLOTS.lock();
        let slots = all.iter().copied().find(|slots| !slots.taken.load(Acquire)).unwrap_or_else(|| {
            let slots = &*Box::leak(Box::default());
            all.push(slots);
            slots
        });
        slots.taken.store(true, Relaxed);
        Self(slots)
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        OWN_SLOTS.set(None);
        self.0.taken.store(false, Release);
    }
}

/// Gives this thread its slots, unless it is exiting.
pub(crate) fn enrol() {
    if OWN_SLOTS.get().is_none() {
        OWN_SLOTS.set(TENANCY.try_with(|tenancy| tenancy.0).ok());
    }
}

/// A cached [`Target`].
#[derive(Default)]
pub(crate) struct Cached(AtomicPtr<Target>);

/// Keeps a cached target alive. It stays on its thread.
pub(crate) struct Guard<'a> {
    target: NonNull<Target>,
    slot: &'a AtomicPtr<Target>,
}

impl Cached {
    #[inline(always)]
    pub fn protect(&self) -> Option<Guard<'_>> {
        let target = NonNull::new(self.0.load(Relaxed))?;
        let [first, second, deeper @ ..] = &OWN_SLOTS.get()?.slots;
        let is_free = |slot: &&AtomicPtr<Target>| slot.load(Relaxed).is_null();
        // Without a branch for the usual two depths: at this scale each one that is taken shows.
        let mut slot = std::hint::select_unpredictable(is_free(&first), first, second);
        if !is_free(&slot) {
            crate::unlikely();
            slot = deeper.iter().find(is_free)?;
        }
        // `take` does the reverse in the same total order: either it sees this slot, or this sees its null.
        slot.store(target.as_ptr(), SeqCst);
        let confirmed = self.0.load(SeqCst);
        if confirmed != target.as_ptr() {
            crate::unlikely();
            slot.store(ptr::null_mut(), Relaxed);
            return None;
        }
        Some(Guard { target: NonNull::new(confirmed)?, slot })
    }

    /// Only one thread at a time fills or takes.
    pub fn fill(&self, target: impl FnOnce() -> Target) -> bool {
        let empty = self.0.load(Relaxed).is_null();
        if empty {
            self.0.store(Box::into_raw(Box::new(target())), Release);
        }
        empty
    }

    pub fn take(&self) -> Option<Stale> {
        NonNull::new(self.0.swap(ptr::null_mut(), SeqCst)).map(|target| Stale(Unshared(target)))
    }
}

impl Drop for Cached {
    fn drop(&mut self) {
        if let Some(target) = NonNull::new(*self.0.get_mut()) {
            // SAFETY: `fill` boxed it, and a guard would be borrowing `self`.
            drop(unsafe { Box::from_raw(target.as_ptr()) });
        }
    }
}

impl std::ops::Deref for Guard<'_> {
    type Target = Target;

    #[inline(always)]
    fn deref(&self) -> &Target {
        // SAFETY: it was still cached after the slot was set, so whoever took it since will see the slot.
        unsafe { self.target.as_ref() }
    }
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.slot.store(ptr::null_mut(), Release);
    }
}

/// A target that is no longer cached, but may still be in a slot.
#[derive(Clone, Copy)]
struct Unshared(NonNull<Target>);

// SAFETY: a `Target` is `Send`, and this is the only owner of this one.
unsafe impl Send for Unshared {}

impl Unshared {
    /// Frees the target unless a thread is using it, and says whether it did.
    fn try_free(self) -> bool {
        let in_use =
            ALL_SLOTS.lock().iter().flat_map(|thread| &thread.slots).any(|slot| slot.load(SeqCst) == self.0.as_ptr());
        if !in_use {
            // SAFETY: `fill` boxed it, no slot holds it, and no caller can confirm it any more.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
        !in_use
    }
}

/// Dropping this frees the target as soon as the calls that use it have returned.
pub(crate) struct Stale(Unshared);

/// Targets of calls that were still running, and whether a thread is looking after them. Callers do not report their
/// return, since that would cost every call a second fence.
static STRAGGLERS: Mutex<(Vec<Unshared>, bool)> = Mutex::new((Vec::new(), false));

impl Drop for Stale {
    fn drop(&mut self) {
        if (0..16).any(|_| self.0.try_free()) {
            return;
        }
        let mut stragglers = STRAGGLERS.lock();
        stragglers.0.push(self.0);
        if !stragglers.1 {
            stragglers.1 = std::thread::Builder::new().name("tenon-sweep".into()).spawn(sweep).is_ok();
        }
    }
}

fn sweep() {
    let mut pause = Duration::from_micros(20);
    loop {
        std::thread::sleep(pause);
        let mut left = std::mem::take(&mut STRAGGLERS.lock().0);
        left.retain(|target| !target.try_free());
        let mut stragglers = STRAGGLERS.lock();
        pause = if stragglers.0.is_empty() {
            (pause * 2).min(Duration::from_millis(10))
        } else {
            Duration::from_micros(20)
        };
        stragglers.0.append(&mut left);
        if stragglers.0.is_empty() {
            stragglers.1 = false;
            return;
        }
    }
}

/// What a call that uses no slot keeps running.
pub(crate) enum Hold {
    Nothing,
    Lease(Lease),
    Snapshot(Arc<Snapshot>),
    /// A waterfall's listeners and its default.
    Chain(Next),
}

/// Something that a swap may be waiting for.
pub(crate) trait Awaitable {
    fn is_awaited(&self) -> bool;
}

impl Awaitable for Hold {
    fn is_awaited(&self) -> bool {
        match self {
            Self::Nothing => false,
            Self::Lease(lease) => lease.fiber().is_paused(),
            Self::Snapshot(snapshot) => snapshot.is_awaited(),
            Self::Chain(next) => next.is_awaited(),
        }
    }
}

impl Awaitable for Next {
    fn is_awaited(&self) -> bool {
        self.snapshot().is_awaited()
    }
}

struct Frame {
    call: *const dyn Awaitable,
    outer: *const Frame,
}

/// Runs `work` as a part of `call`.
#[inline(always)]
pub(crate) fn during<T>(call: &(impl Awaitable + 'static), work: impl FnOnce() -> T) -> T {
    struct Pop(*const Frame);
    impl Drop for Pop {
        #[inline(always)]
        fn drop(&mut self) {
            INNERMOST.set(self.0);
        }
    }
    let frame = Frame { call, outer: INNERMOST.get() };
    let _pop = Pop(INNERMOST.replace(&raw const frame));
    work()
}

impl Hold {
    /// Runs `work` as a part of the call that this belongs to.
    #[inline(always)]
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        during(self, work)
    }
}

fn own_targets() -> impl Iterator<Item = NonNull<Target>> {
    OWN_SLOTS.get().into_iter().flat_map(|own| &own.slots).filter_map(|slot| NonNull::new(slot.load(Relaxed)))
}

/// Whether a swap is waiting for a call that this thread is inside of.
pub(crate) fn nesting() -> Nesting {
    // SAFETY: frames and what they point to are further up this thread's stack, and its own slots protect their targets.
    let awaited = unsafe {
        let mut frames = std::iter::successors(INNERMOST.get().as_ref(), |frame| frame.outer.as_ref());
        frames.any(|frame| (*frame.call).is_awaited())
            || own_targets().any(|target| target.as_ref().snapshot.is_awaited())
    };
    if awaited { Nesting::Awaited } else { Nesting::Outside }
}

/// Whether this thread is running a plugin's code for the host. It must then not wait for a swap.
pub fn is_inside_call() -> bool {
    !INNERMOST.get().is_null() || own_targets().next().is_some() || tenon_kernel::is_swap_thread()
}
