//! File systems that accept a watch, and then tell only of the changes that were made through this very mount.

use std::path::Path;

/// Whether files in `folder` can change with no event: on NFS, SMB, FUSE, and the mounts by which Docker, WSL and
/// virtual machines share the folders of their hosts. Only Linux tells, and there any file system that is not known
/// to be local counts.
pub fn may_change_silently(folder: &Path) -> bool {
    const LOCAL: [(&str, u32); 16] = [
        ("bcachefs", 0xca45_1a4e),
        ("btrfs", 0x9123_683e),
        ("ecryptfs", 0xf15f),
        ("erofs", 0xe0f5_e1e2),
        ("exfat", 0x2011_bab0),
        ("ext2, ext3 and ext4", 0xef53),
        ("f2fs", 0xf2f5_2010),
        ("fat", 0x4d44),
        ("ntfs3", 0x7366_746e),
        ("overlayfs", 0x794c_7630),
        ("procfs", 0x9fa0),
        ("ramfs", 0x8584_58f6),
        ("squashfs", 0x7371_7368),
        ("tmpfs", 0x0102_1994),
        ("xfs", 0x5846_5342),
        ("zfs", 0x2fc1_2fc1),
    ];
    file_system_of(folder).is_some_and(|found| LOCAL.iter().all(|(_, local)| *local != found))
}

#[cfg(target_os = "linux")]
pub(super) fn is_nfs_or_smb(path: &Path) -> bool {
    const NFS_CIFS_SMB2: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
    file_system_of(path).is_some_and(|found| NFS_CIFS_SMB2.contains(&found))
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn file_system_of(path: &Path) -> Option<u32> {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
    let mut status = std::mem::MaybeUninit::uninit();
    // SAFETY: the path ends with a NUL, and `status` is filled if the call returns 0.
    unsafe { (libc::statfs(path.as_ptr(), status.as_mut_ptr()) == 0).then(|| status.assume_init().f_type as u32) }
}

#[cfg(not(target_os = "linux"))]
fn file_system_of(_: &Path) -> Option<u32> {
    None
}
