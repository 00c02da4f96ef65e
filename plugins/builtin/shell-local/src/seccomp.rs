//! The system calls that would lead out of the namespaces.
//!
//! A Unix socket with a path can be reached through a read-only mount and from any network namespace, and a filter
//! cannot see addresses. So commands get no Unix socket but a connected pair.

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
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

/// The program, as `--seccomp` reads it.
pub fn filter() -> Result<Vec<u8>> {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => 0xc000_003e,
        "aarch64" => 0xc000_00b7,
        "riscv64" => 0xc000_00f3,
        other => bail!("Tenon has no filter of system calls for {other}"),
    };
    let families = [vec![load(FIRST_ARGUMENT)], only(&[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK])];
    // One of a pair of datagram sockets can still send to any address.
    let kind = vec![load(SECOND_ARGUMENT), (BPF_ALU | BPF_AND | BPF_K, 0, 0, SOCKET_TYPE_MASK)];
    let pairs = [kind, only(&[libc::SOCK_STREAM, libc::SOCK_SEQPACKET])];
    // An io_uring makes sockets without a system call, and key rings belong to no namespace.
    let refused = [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    let native = [
        vec![load(NUMBER), (BPF_JMP | BPF_JGE | BPF_K, 0, 1, X32), REFUSE],
        when(libc::SYS_socket as u32, &families.concat()),
        when(libc::SYS_socketpair as u32, &pairs.concat()),
        refused.iter().flat_map(|call| when(*call as u32, &[REFUSE])).collect(),
        vec![ALLOW],
    ];
    let foreign = (BPF_RET, 0, 0, libc::SECCOMP_RET_KILL_PROCESS);
    let program = [vec![load(ARCHITECTURE)], when(architecture, &native.concat()), vec![foreign]].concat();
    let encode = |(code, yes, no, operand): Instruction| {
        (code as u16).to_ne_bytes().into_iter().chain([yes, no]).chain(operand.to_ne_bytes())
    };
    Ok(program.into_iter().flat_map(encode).collect())
}
