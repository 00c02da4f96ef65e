//! What this process holds, as Linux tells it.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs;

/// The folder for the runtime's private copies, in the working directory.
pub const COPIES: &str = "private-copies";

#[derive(Serialize, Deserialize)]
pub struct Usage {
    /// Resident.
    pub kibibytes: f64,
    pub threads: f64,
    pub descriptors: f64,
}

// SAFETY: this is glibc's signature, and any number is a valid argument.
unsafe extern "C" {
    safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
}

impl Usage {
    pub fn now() -> Result<Self> {
        // Memory that has been freed must not count.
        malloc_trim(0);
        let status = fs::read_to_string("/proc/self/status")?;
        let field = |name: &str| -> Result<f64> {
            let value = status.lines().find_map(|line| line.strip_prefix(name)).context("a field is missing")?;
            Ok(value.trim_end_matches("kB").trim().parse()?)
        };
        let descriptors = fs::read_dir("/proc/self/fd")?.count() as f64;
        Ok(Self { kibibytes: field("VmRSS:")?, threads: field("Threads:")?, descriptors })
    }

    /// The growth for each of `swaps`.
    pub fn growth_since(&self, before: &Self, swaps: u32) -> Self {
        let swaps = f64::from(swaps);
        Self {
            kibibytes: (self.kibibytes - before.kibibytes) / swaps,
            threads: (self.threads - before.threads) / swaps,
            descriptors: (self.descriptors - before.descriptors) / swaps,
        }
    }
}

/// How many private copies are mapped, whatever the runtime believes.
pub fn mapped_builds() -> Result<usize> {
    let maps = fs::read_to_string("/proc/self/maps")?;
    let copies: BTreeSet<&str> = maps.lines().filter_map(|line| Some(line.split_once(COPIES)?.1)).collect();
    Ok(copies.len())
}
