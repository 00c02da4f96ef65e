//! Threads that call all the time, and check each answer.

use super::cast::is_sound;
use crate::support::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

pub struct Callers<'scope> {
    threads: Vec<ScopedJoinHandle<'scope, Vec<u64>>>,
    stop: &'scope AtomicBool,
}

impl<'scope> Callers<'scope> {
    pub fn start(scope: &'scope Scope<'scope, '_>, rig: &'scope Rig, stop: &'scope AtomicBool) -> Self {
        let call = move |way: usize| {
            Vec::from_iter(std::iter::from_fn(|| {
                std::thread::sleep(Duration::from_millis(2));
                (!stop.load(Relaxed)).then(|| round(rig, way))
            }))
        };
        Self { threads: Vec::from_iter((0..3).map(|way| scope.spawn(move || call(way)))), stop }
    }

    /// Gives the number of rounds.
    pub fn finish(mut self) -> u64 {
        self.stop.store(true, Relaxed);
        let mut counts = Vec::from_iter(self.threads.drain(..).flat_map(|thread| thread.join().unwrap()));
        counts.sort_unstable();
        assert!(counts.iter().copied().eq(1..=counts.len() as u64), "a count was lost or given twice");
        counts.len() as u64
    }
}

impl Drop for Callers<'_> {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}

#[track_caller]
fn assert_sound(label: &str, role: &str) {
    assert!(label.starts_with(role) && is_sound(label) && !label.contains(['(', ' ']), "{label} answered for {role}");
}

/// Gives the count that it drew.
fn round(rig: &Rig, way: usize) -> u64 {
    let wrapped = rig.dispatch(Waterfall).unwrap();
    assert_sound(wrapped.strip_suffix("(default)").expect("the gate was left out"), "gate");
    let entries = rig.entries();
    assert_eq!(entries.len(), 1, "{entries:?}");
    assert_sound(&entries[0]["gate=".len()..], "gate");
    // `counter` is entered again from inside its own call.
    assert_sound(&rig.ask(Beta, [Call(River, steps![Dispatch(Serial)])]).unwrap(), "counter");
    assert_sound(&rig.ask_async(Beta, [CallAsync(Alpha, steps![Who])]).unwrap(), "base");
    for (name, role) in [(Tide, "guest"), (Gamma, "far")] {
        rig.ask(name, [Who]).iter().for_each(|label| assert_sound(label, role));
    }
    let count = match way {
        0 => rig.ask(River, [Count]),
        1 => rig.ask_async(River, [Count]),
        _ => rig.ask(Beta, [Call(River, steps![Count])]),
    };
    count.unwrap().parse().unwrap()
}
