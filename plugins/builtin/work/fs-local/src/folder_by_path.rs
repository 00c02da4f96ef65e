//! Where folders have no handles, a link that is put in the way after the policy's check is followed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub fn open_file(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub struct Folder(PathBuf);

impl Folder {
    pub fn open(path: &Path, create: bool) -> io::Result<Self> {
        create.then(|| fs::create_dir_all(path)).transpose().map(|_| Self(path.into()))
    }

    pub fn read(&self, name: &OsStr) -> io::Result<File> {
        File::open(self.0.join(name))
    }

    pub fn expect_writable(&self, name: &OsStr) -> io::Result<()> {
        File::options().write(true).open(self.0.join(name)).map(drop)
    }

    pub fn create(&self, name: &OsStr, _: Option<&File>) -> io::Result<File> {
        File::create_new(self.0.join(name))
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_file(self.0.join(name))
    }
}
