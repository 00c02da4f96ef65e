//! Systems on which the keeper knows only the program's process group.

pub(super) use super::{close_each_from as close_from, close_each_on_exec as become_program};

pub fn become_keeper() {}

pub fn deaths() -> std::os::fd::RawFd {
    -1
}

pub fn for_strays(_: libc::pid_t, _: impl Fn(libc::pid_t)) {}
