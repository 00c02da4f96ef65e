//! Systems on which nothing confines a command.

use crate::running::{Launch, Variable};
use std::path::{Path, PathBuf};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Policy;

const REASON: &str = "Tenon can confine them only on Linux";

pub struct Bubblewrap;

impl Bubblewrap {
    pub fn new(_: PathBuf) -> Self {
        Self
    }

    pub async fn find(&self, _: &Policy) -> Result<PathBuf> {
        bail!(REASON)
    }
}

pub fn confine(_: &Path, _: &Policy, _: &Path, _: &Path, _: Vec<Variable>) -> Result<Launch> {
    bail!(REASON)
}

pub struct Guarded {
    pub path: PathBuf,
}

impl Guarded {
    pub fn is_replaced(&self) -> bool {
        false
    }
}
