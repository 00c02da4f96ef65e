//! Starts a program through `restrict.c`, which is run from memory.

use crate::running::{Launch, Variable};
use rustix::fs::{MemfdFlags, memfd_create};
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use tenon_harness::prelude::*;

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/restrict"));

pub struct Restrict {
    program: File,
}

impl Restrict {
    pub fn new() -> Result<Self> {
        let mut program = File::from(memfd_create("restrict", MemfdFlags::CLOEXEC)?);
        program.write_all(PROGRAM)?;
        Ok(Self { program })
    }

    /// Valid in a process that inherits it.
    pub fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.program.as_raw_fd())
    }

    /// Adds the arguments between [`Self::path`] and the restricted program, which alone gets `variables`.
    pub fn add_arguments(
        self,
        launch: &mut Launch,
        ruleset: Option<File>,
        filter: Option<File>,
        variables: Vec<Variable>,
    ) {
        for file in [Some(self.program), ruleset, filter] {
            let number = file.map_or_else(|| "-1".into(), |file| launch.inherit(file));
            launch.command.arg(number);
        }
        for (name, value) in variables {
            launch.command.args(value.map(|value| OsString::from_iter([name, "=".into(), value])));
        }
        launch.command.arg("--");
    }
}
