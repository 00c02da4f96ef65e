//! What each thread is in the middle of calling.
//!
//! A binding's snapshot is cached behind one pointer. A caller publishes that pointer in a slot of its own thread
//! instead of counting a reference, so a call writes to no shared cache line. A cleared snapshot, and with it the
//! leases that keep its fibers running, is dropped once no slot holds it.

mod cached;

use crate::foreign::Direct;
use crate::unlikely;
use cached::{Guard, Unshared};
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::Duration;
use tenon_kernel::{Lease, Nesting, Next, Snapshot, Suspended};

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

struct ThreadSlots(&'static Slots);

thread_local! {
    static OWN_SLOTS: Cell<Option<&'static Slots>> = const { Cell::new(None) };
    static THREAD_SLOTS: ThreadSlots = ThreadSlots::begin();
    static INNERMOST: Cell<*const Frame> = const { Cell::new(ptr::null()) };
}

impl ThreadSlots {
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

impl Drop for ThreadSlots {
    fn drop(&mut self) {
        OWN_SLOTS.set(None);
        self.0.taken.store(false, Release);
    }
}

/// Gives this thread its slots, unless it is exiting.
pub(crate) fn enrol() {
    if OWN_SLOTS.get().is_none() {
        OWN_SLOTS.set(THREAD_SLOTS.try_with(|slots| slots.0).ok());
    }
}

pub(crate) type Cached = cached::Cached<Target>;

impl Cached {
    #[inline(always)]
    pub fn protect(&self) -> Option<Guard<'_, Target>> {
        self.protect_in(|| {
            let [first, second, deeper @ ..] = &OWN_SLOTS.get()?.slots;
            let is_free = |slot: &&AtomicPtr<Target>| slot.load(Relaxed).is_null();
            // Without a branch for the usual two depths: at this scale each one that is taken shows.
            let slot = std::hint::select_unpredictable(is_free(&first), first, second);
            if is_free(&slot) {
                return Some(slot);
            }
            unlikely();
            deeper.iter().find(is_free)
        })
    }

    pub fn take(&self) -> Option<Stale> {
        self.unshare().map(|target| Stale(Some(target)))
    }
}

/// Frees the target, or gives it back if a thread is using it.
fn still_in_use(target: Unshared<Target>) -> Option<Unshared<Target>> {
    // The lock is released first, since dropping a target can run a plugin's code.
    let outcome = target.try_free(ALL_SLOTS.lock().iter().flat_map(|thread| &thread.slots));
    outcome.err()
}

/// Dropping this frees the target as soon as the calls that use it have returned.
pub(crate) struct Stale(Option<Unshared<Target>>);

/// Targets of calls that were still running, and whether a thread is looking after them. Callers do not report their
/// return, since that would cost every call a second fence.
static STRAGGLERS: Mutex<(Vec<Unshared<Target>>, bool)> = Mutex::new((Vec::new(), false));

impl Drop for Stale {
    fn drop(&mut self) {
        let Some(target) = (0..16).fold(self.0.take(), |target, _| target.and_then(still_in_use)) else { return };
        let mut stragglers = STRAGGLERS.lock();
        stragglers.0.push(target);
        if !stragglers.1 {
            stragglers.1 = std::thread::Builder::new().name("tenon-sweep".into()).spawn(sweep).is_ok();
        }
    }
}

fn sweep() {
    let mut pause = Duration::from_micros(20);
    loop {
        std::thread::sleep(pause);
        let waiting = std::mem::take(&mut STRAGGLERS.lock().0);
        let mut left = Vec::from_iter(waiting.into_iter().filter_map(still_in_use));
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
    /// For a call that has not ended at once, unless this thread is going to see it through.
    pub fn suspend(&self) -> SmallVec<[Suspended; 1]> {
        let leases = match self {
            _ if crate::blocking::is_blocking() => &[],
            Self::Nothing => &[],
            Self::Lease(lease) => std::slice::from_ref(lease),
            Self::Snapshot(snapshot) => snapshot.leases(),
            Self::Chain(next) => next.snapshot().leases(),
        };
        leases.iter().map(Lease::suspend).collect()
    }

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
    match awaited {
        true => Nesting::Awaited,
        false if crate::blocking::is_blocking() => Nesting::Blocking,
        false => Nesting::Outside,
    }
}

/// Whether this thread is running a plugin's code for the host. It must then not wait for a swap.
pub fn is_inside_call() -> bool {
    !INNERMOST.get().is_null() || own_targets().next().is_some() || tenon_kernel::is_swap_thread()
}
