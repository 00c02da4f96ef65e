//! Contracts and config schemas. Making one takes longer than applying most plugins, so each is made once.
//!
//! Plugins that are linked into a host only name theirs, as `#N`: among themselves equal names are equal texts, and the
//! host asks for a text when it first needs one.

use std::any::TypeId;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

struct Known {
    of: TypeId,
    make: fn() -> String,
    text: Option<Arc<str>>,
}

static IS_LINKED: AtomicBool = AtomicBool::new(false);

fn known() -> MutexGuard<'static, Vec<Known>> {
    static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Known {
    fn text(&mut self) -> Arc<str> {
        self.text.get_or_insert_with(|| (self.make)().into()).clone()
    }
}

/// What the host is given for the text that `make` makes of `T`.
pub(crate) fn of<T: 'static>(make: fn() -> String) -> Arc<str> {
    let (mut known, of) = (known(), TypeId::of::<T>());
    let index = known.iter().position(|known| known.of == of).unwrap_or_else(|| {
        known.push(Known { of, make, text: None });
        known.len() - 1
    });
    if IS_LINKED.load(Ordering::Relaxed) { format!("#{index}").into() } else { known[index].text() }
}

/// The text that a name stands for.
pub(crate) fn spell_out(name: &str) -> Option<Arc<str>> {
    Some(known().get_mut(name.strip_prefix('#')?.parse::<usize>().ok()?)?.text())
}

pub(super) fn give_names_only() {
    IS_LINKED.store(true, Ordering::Relaxed);
}

pub(super) fn forget() {
    *known() = Vec::new();
}
