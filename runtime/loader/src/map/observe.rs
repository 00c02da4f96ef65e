//! Systems on which a library's calls of the C library cannot be observed. Only its file tells what it may do.

use super::Holding;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub(super) struct Family;

impl Family {
    pub fn register(_: Vec<PathBuf>, _: &[(String, PathBuf, PathBuf)]) -> Arc<Self> {
        Arc::new(Self)
    }
}

pub(super) fn hook_for(_: &str) -> Option<usize> {
    None
}

pub(super) fn holdings(_: &[Range<usize>]) -> Vec<Holding> {
    Vec::new()
}

pub(super) fn has_locked(_: &[Range<usize>]) -> bool {
    false
}

pub(super) fn has_loaded(_: &[Range<usize>]) -> bool {
    false
}

pub(super) fn take_back_addresses(_: &[Range<usize>]) {}

pub(super) fn unlock(_: &[Range<usize>]) {}

pub(super) fn close_holdings(_: &[Range<usize>]) {}

pub(super) fn forget(_: &[Range<usize>]) {}
