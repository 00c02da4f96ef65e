//! Observes a few of a library's calls of glibc, whatever language or SDK it was built with.
//!
//! The private copy's imports lead to the [`hooks`]. They note the address that each call came from, and the functions
//! here answer for the library that lies at `images`.
#![allow(unsafe_code)]

mod call_sites;
mod descriptors;
mod family;
mod hooks;
mod record_locks;

use super::Holding;
use call_sites::{LOADING, LOCKING};
use descriptors::{Noted, Use};
use std::ops::Range;

pub(super) use family::Family;
pub(super) use hooks::hook_for;

fn is_within(images: &[Range<usize>], address: usize) -> bool {
    images.iter().any(|image| image.contains(&address))
}

fn held(images: &[Range<usize>]) -> impl Iterator<Item = Noted> {
    descriptors::of(images).filter(|noted| noted.usage != Use::Opened || noted.is_locked())
}

pub(super) fn holdings(images: &[Range<usize>]) -> Vec<Holding> {
    let describe = |noted: Noted| match noted.usage {
        Use::Bound => Holding::Address(noted.address()),
        Use::Opened | Use::RecordLocked => Holding::Lock(noted.path()),
    };
    held(images).map(describe).collect()
}

/// Whether it has ever taken a record lock.
pub(super) fn has_locked(images: &[Range<usize>]) -> bool {
    LOCKING.any_within(images)
}

/// Whether it has ever opened a library that may keep a pointer.
pub(super) fn has_loaded(images: &[Range<usize>]) -> bool {
    LOADING.any_within(images)
}

pub(super) fn take_back_addresses(images: &[Range<usize>]) {
    for socket in held(images).filter(|noted| noted.usage == Use::Bound) {
        if let Err(error) = socket.disconnect() {
            tracing::warn!(target: "tenon", "an old build keeps {}: {error}", socket.address());
        }
    }
}

/// Ends its locks, and leaves its descriptors open.
pub(super) fn unlock(images: &[Range<usize>]) {
    held(images).filter(|noted| noted.usage == Use::Opened).for_each(|file| file.unlock());
    record_locks::release(images);
}

/// The library must have been unmapped.
pub(super) fn close_holdings(images: &[Range<usize>]) {
    let (closable, in_streams): (Vec<_>, Vec<_>) = held(images).partition(|noted| noted.is_closable);
    if !in_streams.is_empty() {
        take_back_addresses(images);
    }
    in_streams.iter().for_each(Noted::unlock);
    record_locks::release(images);
    closable.into_iter().for_each(Noted::close);
}

/// Another library may come to lie at these addresses.
pub(super) fn forget(images: &[Range<usize>]) {
    descriptors::forget(images);
    record_locks::disown(images);
    LOCKING.forget(images);
    LOADING.forget(images);
}
