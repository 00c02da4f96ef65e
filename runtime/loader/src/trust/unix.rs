//! Who besides the user and root can change a file, by Unix permissions.
#![allow(unsafe_code)]

use super::Exposure;
use crate::route::{Route, Step};
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::ptr;
use std::sync::LazyLock;

const ROOT: u32 = 0;
const OTHERS_WRITE: u32 = 0o002;
const GROUP_WRITES: u32 = 0o020;
const STICKY: u32 = 0o1000;

static PRIVATE_GROUP: LazyLock<Option<u32>> = LazyLock::new(private_group);

pub(super) fn exposure(step: &Step, route: &Route) -> Option<Exposure> {
    let (mode, owner, group) = (step.metadata.mode(), step.metadata.uid(), step.metadata.gid());
    let foreign_owner = (owner != ROOT && owner != user()).then_some(Exposure::Owner(owner));
    if step.metadata.is_symlink() {
        // A link cannot be edited, only replaced, and owning it allows that only in a sticky folder.
        let is_sticky_parent =
            |other: &Step| Some(other.path.as_path()) == step.path.parent() && other.metadata.mode() & STICKY != 0;
        return foreign_owner.filter(|_| route.steps.iter().any(is_sticky_parent));
    }
    let sticky = step.metadata.is_dir() && mode & STICKY != 0;
    if foreign_owner.is_some() || (sticky && step.path != route.end) {
        foreign_owner
    } else if mode & OTHERS_WRITE != 0 {
        Some(if sticky { Exposure::Sticky } else { Exposure::Everyone })
    } else if mode & GROUP_WRITES == 0 {
        None
    } else if group != ROOT && Some(group) != *PRIVATE_GROUP {
        Some(Exposure::Group(group))
    } else {
        access_list_lets_others_write(&step.path).then_some(Exposure::AccessList)
    }
}

fn user() -> u32 {
    // SAFETY: takes no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

/// The user's primary group, if it bears the user's name and lists nobody else.
fn private_group() -> Option<u32> {
    let (mut account_text, mut group_text) = (vec![0; 16 << 10], vec![0; 16 << 10]);
    let (mut account_place, mut group_place) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (mut account, mut group) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: each result is null or points to its place, whose strings and null-ended list lie in its buffer.
    unsafe {
        libc::getpwuid_r(
            user(),
            account_place.as_mut_ptr(),
            account_text.as_mut_ptr(),
            account_text.len(),
            &mut account,
        );
        let account = account.as_ref()?;
        libc::getgrgid_r(
            account.pw_gid,
            group_place.as_mut_ptr(),
            group_text.as_mut_ptr(),
            group_text.len(),
            &mut group,
        );
        let group = group.as_ref()?;
        let members = (0..).map(|index| group.gr_mem.add(index).read_unaligned()).take_while(|name| !name.is_null());
        let mut names = members.chain([group.gr_name]).map(|name| CStr::from_ptr(name));
        names.all(|name| name == CStr::from_ptr(account.pw_name)).then_some(group.gr_gid)
    }
}

/// With a POSIX access list, the mode's group bits are only the most that any user or group in the list may do.
#[cfg(target_os = "linux")]
fn access_list_lets_others_write(path: &Path) -> bool {
    use std::os::unix::ffi::OsStrExt;
    const NAMED_USER: u16 = 0x02;
    const NAMED_GROUP: u16 = 0x08;
    const WRITE: u8 = 0x02;
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_bytes()) else { return false };
    let mut list = vec![0u8; 64 << 10];
    let name = c"system.posix_acl_access";
    // SAFETY: both strings end with a NUL, and the buffer has the stated length.
    let length = unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), list.as_mut_ptr().cast(), list.len()) };
    // A version of 4 bytes, then little-endian entries: tag (2), permissions (2), id (4).
    let entries = list.get(4..length.max(0) as usize).unwrap_or_default().as_chunks::<8>().0;
    entries.iter().filter(|entry| entry[2] & WRITE != 0).any(|&[tag_low, tag_high, _, _, id @ ..]| {
        match (u16::from_le_bytes([tag_low, tag_high]), u32::from_le_bytes(id)) {
            (NAMED_USER, id) => id != ROOT && id != user(),
            (NAMED_GROUP, id) => id != ROOT && Some(id) != *PRIVATE_GROUP,
            _ => false,
        }
    })
}

#[cfg(not(target_os = "linux"))]
fn access_list_lets_others_write(_: &Path) -> bool {
    false
}
