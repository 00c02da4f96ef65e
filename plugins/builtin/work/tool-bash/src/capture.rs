//! Output of any length in bounded memory: its end is kept, and its start goes to a file.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use tenon_harness::paths;

pub struct Capture {
    folder: PathBuf,
    max_kept: usize,
    max_spilled: usize,
    tail: String,
    total: u64,
    /// Once there is more than is kept.
    spill: Option<io::Result<Spill>>,
}

struct Spill {
    file: File,
    path: PathBuf,
    length: usize,
}

impl Capture {
    pub fn new(folder: PathBuf, max_kept: usize, max_spilled: usize) -> Self {
        Self { folder, max_kept, max_spilled, tail: String::new(), total: 0, spill: None }
    }

    pub fn push(&mut self, text: &str) {
        self.total += text.len() as u64;
        self.tail.push_str(text);
        if self.tail.len() <= self.max_kept && self.spill.is_none() {
            return;
        }
        self.spill = Some(match self.spill.take() {
            Some(spill) => spill.and_then(|spill| self.save(spill, text)),
            None => self.create().and_then(|spill| self.save(spill, &self.tail)),
        });
        let start = (self.tail.len().saturating_sub(self.max_kept)..).find(|at| self.tail.is_char_boundary(*at));
        self.tail.drain(..start.unwrap_or(0));
    }

    fn create(&self) -> io::Result<Spill> {
        paths::create_private_folder(&self.folder)?;
        let (file, path) = tempfile::Builder::new().prefix("bash-").suffix(".txt").tempfile_in(&self.folder)?.keep()?;
        Ok(Spill { file, path, length: 0 })
    }

    fn save(&self, mut spill: Spill, text: &str) -> io::Result<Spill> {
        let count = text.len().min(self.max_spilled - spill.length);
        spill.file.write_all(&text.as_bytes()[..count])?;
        spill.length += count;
        Ok(spill)
    }

    /// Where the output is, if it is longer than what is kept.
    pub fn whereabouts(&self) -> Option<String> {
        Some(match self.spill.as_ref()? {
            Ok(Spill { path, length, .. }) if *length as u64 == self.total => {
                format!("the whole output is in {}", path.display())
            }
            Ok(Spill { path, length, .. }) => format!("the first {length} bytes are in {}", path.display()),
            Err(error) => format!("the output could not be saved: {error}"),
        })
    }

    pub fn finish(self) -> String {
        match self.whereabouts() {
            Some(rest) => {
                format!("[… {} bytes left out; {rest} …]\n{}", self.total - self.tail.len() as u64, self.tail)
            }
            None => self.tail,
        }
    }
}
