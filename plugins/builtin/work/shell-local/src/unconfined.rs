//! Systems on which nothing confines a command.

use crate::running::{Launch, Variable};
use crate::{Plan, Settings};
use std::path::{Path, PathBuf};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Policy;

pub struct Confiner;

impl Confiner {
    pub fn new(_: &Settings) -> Self {
        Self
    }

    pub async fn plan(&self, _: &Policy) -> Plan {
        Plan::unconfined("Tenon can confine them only on Linux")
    }
}

pub enum Method {}

impl Method {
    pub fn confine(&self, _: &Policy, _: &Path, _: &Path, _: Vec<Variable>) -> Result<Launch> {
        match *self {}
    }

    pub fn has_namespaces(&self) -> bool {
        match *self {}
    }

    pub fn has_own_sockets(&self) -> bool {
        match *self {}
    }
}

pub struct Guarded {
    pub path: PathBuf,
}

impl Guarded {
    pub fn is_replaced(&self) -> bool {
        false
    }
}
