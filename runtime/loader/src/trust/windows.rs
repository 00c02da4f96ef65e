//! Whether a file's access list lets users in general change it.
#![allow(unsafe_code)]

use super::Exposure;
use crate::route::{Route, Step};
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, DACL_SECURITY_INFORMATION, GetAce, GetFileSecurityW, GetSecurityDescriptorDacl,
    INHERIT_ONLY_ACE, IsWellKnownSid, WELL_KNOWN_SID_TYPE, WinAccountDomainUsersSid, WinAuthenticatedUserSid,
    WinBuiltinGuestsSid, WinBuiltinUsersSid, WinInteractiveSid, WinWorldSid,
};

/// Other groups are not judged: a profile's folders give rights to many that are no people.
const CROWDS: [WELL_KNOWN_SID_TYPE; 6] = [
    WinWorldSid,
    WinAuthenticatedUserSid,
    WinInteractiveSid,
    WinBuiltinUsersSid,
    WinBuiltinGuestsSid,
    WinAccountDomainUsersSid,
];

/// `FILE_WRITE_DATA`, `FILE_APPEND_DATA` and `GENERIC_WRITE`. In a folder they add files and folders.
const WRITE: u32 = 0x2 | 0x4 | 0x4000_0000;
const DELETE: u32 = 0x1_0000;
/// `FILE_DELETE_CHILD`, `WRITE_DAC`, `WRITE_OWNER` and `GENERIC_ALL`.
const CONTROL: u32 = 0x40 | 0x4_0000 | 0x8_0000 | 0x1000_0000;
const ALLOWS: u8 = 0;
/// A list has at most 64 KiB.
const DESCRIPTOR_WORDS: usize = (65 << 10) / 4;

pub(super) fn exposure(step: &Step, route: &Route) -> Option<Exposure> {
    // Everyone may add to `C:\`, but that replaces nothing that is on the way.
    let is_file = route.found.as_ref().is_ok_and(|found| found.is_file());
    let is_near = step.path == route.end || (is_file && Some(step.path.as_path()) == route.end.parent());
    let is_root = step.path.parent().is_none();
    let harmful = CONTROL | if is_near { WRITE } else { 0 } | if is_root { 0 } else { DELETE };
    (rights_of_crowds(&step.path)? & harmful != 0).then_some(Exposure::AccessList)
}

/// `None` if this user may not know.
fn rights_of_crowds(path: &Path) -> Option<u32> {
    let name = Vec::from_iter(path.as_os_str().encode_wide().chain([0]));
    let mut buffer = vec![0_u32; DESCRIPTOR_WORDS];
    let (size, descriptor) = (size_of_val(&*buffer) as u32, buffer.as_mut_ptr().cast());
    let (mut present, mut list) = (0, ptr::null_mut());
    // SAFETY: the name ends with a NUL, and the buffer is aligned and has the stated size.
    let is_read = unsafe {
        GetFileSecurityW(name.as_ptr(), DACL_SECURITY_INFORMATION, descriptor, size, &mut 0) != 0
            && GetSecurityDescriptorDacl(descriptor, &mut present, &mut list, &mut 0) != 0
    };
    if !is_read || present == 0 || list.is_null() {
        // Without a list, as on FAT, everyone may do everything.
        return is_read.then_some(u32::MAX);
    }
    // SAFETY: the list and its entries lie in the buffer, and an entry of this type has a mask and then a SID.
    let rights = |index: u32| unsafe {
        let mut entry = ptr::null_mut();
        (GetAce(list, index, &mut entry) != 0).then_some(())?;
        let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
        let applies = (*entry).Header.AceType == ALLOWS && u32::from((*entry).Header.AceFlags) & INHERIT_ONLY_ACE == 0;
        let is_for = |crowd| IsWellKnownSid((&raw mut (*entry).SidStart).cast(), crowd) != 0;
        Some(if applies && CROWDS.into_iter().any(is_for) { (*entry).Mask } else { 0 })
    };
    Some((0..).map_while(rights).fold(0, |all, mask| all | mask))
}
