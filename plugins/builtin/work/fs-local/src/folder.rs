//! Opens resolved paths without following any link, so one that is put in the way after the policy's check is an error.

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Opening a FIFO must not wait for its writer.
const READING: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
#[cfg(target_os = "linux")]
const PASSING: OFlags = READING.union(OFlags::DIRECTORY).union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const PASSING: OFlags = READING.union(OFlags::DIRECTORY);

pub fn open_file(path: &Path) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    match fs::openat2(fs::CWD, path, READING, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS) {
        // Before Linux 5.6, and in some containers.
        Err(Errno::NOSYS | Errno::PERM) => {}
        opened => return Ok(opened?.into()),
    }
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    Folder::open(folder, false)?.read(name)
}

pub struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path, create: bool) -> io::Result<Self> {
        let mut folder = fs::open("/", PASSING, Mode::empty())?;
        for name in path.iter().skip(1) {
            let enter = || fs::openat(&folder, name, PASSING, Mode::empty());
            folder = match enter() {
                Err(Errno::NOENT) if create => match fs::mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
                    Ok(()) | Err(Errno::EXIST) => enter()?,
                    Err(error) => return Err(error.into()),
                },
                entered => entered?,
            };
        }
        Ok(Self(folder))
    }

    pub fn read(&self, name: &OsStr) -> io::Result<File> {
        Ok(fs::openat(&self.0, name, READING, Mode::empty())?.into())
    }

    /// Fails if the user could not write the file in place.
    pub fn expect_writable(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::accessat(&self.0, name, fs::Access::WRITE_OK, AtFlags::empty())?)
    }

    /// A new file; with `like`, private until its permissions are set, and with that owner and those extended
    /// attributes as far as the user may.
    pub fn create(&self, name: &OsStr, like: Option<&File>) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::openat(&self.0, name, flags, Mode::from_raw_mode(if like.is_some() { 0o600 } else { 0o666 }))?;
        if let Some(like) = like {
            #[cfg(any(target_os = "linux", target_vendor = "apple"))]
            copy_attributes(like, &file);
            let like = like.metadata()?;
            let give = |user| std::os::unix::fs::fchown(&file, user, Some(like.gid()));
            let _ = give(Some(like.uid())).or_else(|_| give(None));
        }
        Ok(file.into())
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, from, &self.0, to)?)
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }
}

/// An access list is one of them. Without it, its mask would become the rights of the file's group.
#[cfg(any(target_os = "linux", target_vendor = "apple"))]
fn copy_attributes(from: &File, to: &OwnedFd) {
    // Linux has no longer list or value.
    let (mut names, mut value) = (vec![0; 64 << 10], vec![0; 64 << 10]);
    let length = fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    // The others of that kind vouch for the old content.
    let is_kept = |name: &&[u8]| !name.is_empty() && (!name.starts_with(b"security.") || *name == b"security.selinux");
    for name in names[..length].split(|byte| *byte == 0).filter(is_kept) {
        if let Ok(length) = fs::fgetxattr(from, name, &mut value[..]) {
            let _ = fs::fsetxattr(to, name, &value[..length], fs::XattrFlags::empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_replacement_has_the_extended_attributes() {
        let scratch = tempfile::tempdir_in("/var/tmp").unwrap();
        let old = File::create(scratch.path().join("old")).unwrap();
        match fs::fsetxattr(&old, "user.note", b"kept", fs::XattrFlags::empty()) {
            Err(Errno::NOTSUP) => return eprintln!("SKIPPED: /var/tmp has no extended attributes"),
            set => set.unwrap(),
        }
        let folder = Folder::open(&scratch.path().canonicalize().unwrap(), false).unwrap();
        let (new, mut value) = (folder.create("new".as_ref(), Some(&old)).unwrap(), [0; 4]);
        fs::fgetxattr(&new, "user.note", &mut value[..]).unwrap();
        assert_eq!(&value, b"kept");
    }

    #[test]
    fn a_link_that_appears_after_the_check_is_not_followed() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("outside")).unwrap();
        std::fs::write(root.join("outside/file"), "").unwrap();
        std::os::unix::fs::symlink("outside", root.join("folder")).unwrap();
        std::os::unix::fs::symlink("outside/file", root.join("file")).unwrap();

        assert!(open_file(&root.join("outside/file")).is_ok());
        assert!(open_file(&root.join("folder/file")).is_err());
        assert!(open_file(&root.join("file")).is_err());
        assert!(Folder::open(&root.join("folder/new"), true).is_err());
        assert!(!root.join("outside/new").exists());
        assert!(Folder::open(&root, false).unwrap().read("file".as_ref()).is_err());
    }
}
