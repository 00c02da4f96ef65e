//! The system calls that would lead out of the sandbox.
//!
//! A Unix socket with a path can be reached through a read-only mount and from any network namespace, and a filter
//! cannot see addresses. So unless Landlock keeps the host's away, commands get no Unix socket but a connected pair.

use libc::c_long;
use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use tenon_harness::prelude::*;

/// Offsets in `seccomp_data`; of an argument, its low half on a little-endian machine.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
const SECOND_ARGUMENT: u32 = 24;
/// Calls of the x32 ABI have other numbers, from here on.
const X32: u32 = 0x4000_0000;
const SOCKET_TYPE_MASK: u32 = 0xf;

/// A `sock_filter`: the code, how far to jump if true and if false, and the operand.
type Instruction = (u32, u8, u8, u32);

const ALLOW: Instruction = (BPF_RET, 0, 0, libc::SECCOMP_RET_ALLOW);
const REFUSE: Instruction = (BPF_RET, 0, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);

fn load(offset: u32) -> Instruction {
    (BPF_LD | BPF_W | BPF_ABS, 0, 0, offset)
}

/// `body` if the loaded word is `value`.
fn when(value: u32, body: &[Instruction]) -> Vec<Instruction> {
    [&[(BPF_JMP | BPF_JEQ | BPF_K, 0, body.len() as u8, value)], body].concat()
}

/// Allows the call if the loaded word is one of `values`, and refuses it otherwise.
fn only(values: &[i32]) -> Vec<Instruction> {
    values.iter().flat_map(|value| when(*value as u32, &[ALLOW])).chain([REFUSE]).collect()
}

/// What need not be refused, since the policy allows it or something else confines it.
#[derive(Clone, Copy, Default)]
pub struct Allowed {
    pub unix_sockets: bool,
    pub internet: bool,
    /// Their limits, and the queues, semaphores and memory that they share.
    pub other_processes: bool,
    /// Changing a file's mode, owner, times or extended attributes.
    pub file_attributes: bool,
}

/// A pipe that holds the program.
pub fn filter(allowed: Allowed) -> Result<File> {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => 0xc000_003e,
        "aarch64" => 0xc000_00b7,
        "riscv64" => 0xc000_00f3,
        other => bail!("Tenon has no filter of system calls for {other}"),
    };
    let foreign = (BPF_RET, 0, 0, libc::SECCOMP_RET_KILL_PROCESS);
    let program = [vec![load(ARCHITECTURE)], when(architecture, &native(allowed)), vec![foreign]].concat();
    let encode = |(code, yes, no, operand): Instruction| {
        (code as u16).to_ne_bytes().into_iter().chain([yes, no]).chain(operand.to_ne_bytes())
    };
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(&Vec::from_iter(program.into_iter().flat_map(encode)))?;
    Ok(OwnedFd::from(reader).into())
}

fn native(allowed: Allowed) -> Vec<Instruction> {
    let mut program = vec![load(NUMBER), (BPF_JMP | BPF_JGE | BPF_K, 0, 1, X32), REFUSE];
    let mut families = Vec::new();
    if allowed.internet {
        families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
    }
    if allowed.unix_sockets {
        families.push(libc::AF_UNIX);
    } else {
        // One of a pair of datagram sockets can still send to any address.
        let kind = vec![load(SECOND_ARGUMENT), (BPF_ALU | BPF_AND | BPF_K, 0, 0, SOCKET_TYPE_MASK)];
        let pairs = [kind, only(&[libc::SOCK_STREAM, libc::SOCK_SEQPACKET])];
        program.extend(when(libc::SYS_socketpair as u32, &pairs.concat()));
    }
    program.extend(when(libc::SYS_socket as u32, &[vec![load(FIRST_ARGUMENT)], only(&families)].concat()));

    // An io_uring makes sockets without a system call, and key rings belong to no namespace.
    let mut refused = vec![libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    // In namespaces of its own, a command could leave behind the mounts that keep folders from being renamed.
    refused.extend([libc::SYS_pivot_root, libc::SYS_umount2, libc::SYS_setns]);
    if !allowed.other_processes {
        refused.extend(calls::SHARING);
        let own_process = [vec![load(FIRST_ARGUMENT)], only(&[0])];
        program.extend(when(libc::SYS_prlimit64 as u32, &own_process.concat()));
    }
    if !allowed.file_attributes {
        refused.extend([calls::ATTRIBUTES, OLD_ATTRIBUTES, NEW_ATTRIBUTES].concat());
    }
    program.extend(refused.iter().flat_map(|call| when(*call as u32, &[REFUSE])));
    program.push(ALLOW);
    program
}

/// `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr`, which have these numbers everywhere.
const NEW_ATTRIBUTES: &[c_long] = &[452, 463, 466, 469];
#[cfg(target_arch = "x86_64")]
const OLD_ATTRIBUTES: &[c_long] =
    &[libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown, libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
const OLD_ATTRIBUTES: &[c_long] = &[];

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64"))]
mod calls {
    use libc::*;

    pub const SHARING: &[c_long] = &[
        SYS_shmget,
        SYS_shmat,
        SYS_shmctl,
        SYS_semget,
        SYS_semop,
        SYS_semtimedop,
        SYS_semctl,
        SYS_msgget,
        SYS_msgsnd,
        SYS_msgrcv,
        SYS_msgctl,
        SYS_mq_open,
        SYS_mq_unlink,
    ];
    pub const ATTRIBUTES: &[c_long] = &[
        SYS_fchmod,
        SYS_fchmodat,
        SYS_fchown,
        SYS_fchownat,
        SYS_utimensat,
        SYS_setxattr,
        SYS_lsetxattr,
        SYS_fsetxattr,
        SYS_removexattr,
        SYS_lremovexattr,
        SYS_fremovexattr,
    ];
}

/// [`filter`] fails here before it needs any.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")))]
mod calls {
    pub const SHARING: &[libc::c_long] = &[];
    pub const ATTRIBUTES: &[libc::c_long] = &[];
}
