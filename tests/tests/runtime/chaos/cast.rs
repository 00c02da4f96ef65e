//! The plugins, and what can be wrong with a build.

use crate::support::*;
use fastrand::Rng;

pub const ROLES: [&str; 6] = ["base", "counter", "front", "guest", "far", "gate"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    Fails,
    Panics,
    Hangs,
    WaitsForEver,
    OtherAbi,
    Truncated,
    Untrusted,
}

impl Flaw {
    pub fn pick(rng: &mut Rng) -> Self {
        let quick = [Self::Fails, Self::Panics, Self::WaitsForEver, Self::OtherAbi, Self::Truncated, Self::Untrusted];
        if rng.usize(..16) == 0 { Self::Hangs } else { rng.choice(quick).unwrap() }
    }
}

/// The numbers of flawed builds start with a 9, and those of the others with a 1.
pub fn is_sound(label: &str) -> bool {
    label.trim_start_matches(char::is_alphabetic).starts_with('1')
}

pub fn build(rng: &mut Rng, role: &str, number: usize, flaw: Option<Flaw>) -> Puppet {
    let bare = puppet(&format!("{role}{}{number}", if flaw.is_some() { 9 } else { 1 }));
    // A crash would leave its notes unbalanced.
    let bare = if role == "far" { bare } else { bare.does([undo("down"), note("up")]) };
    let busy = [Interval(5, steps![Who]), Spawn(steps![Sleep(20)]), child("child", steps![Timeout(10, steps![Who])])];
    let sound = match role {
        "base" => bare.provides(Alpha),
        "counter" => bare.keeps(Keeps::Count).provides(River).does([listen(Serial, steps![Who])]),
        "front" => bare.injects(Alpha).injects(River).provides(Beta).does([Defer(steps![Report(steps![who(Alpha)])])]),
        "guest" => {
            bare.injects(River).may_provide(Tide).does([Effect("all".into(), steps![Provide(Tide)]), named("itself")])
        }
        "far" => bare.provides(Gamma),
        _ => bare.gate().does([add("gate")]),
    };
    let sound = busy.into_iter().filter(|_| rng.bool()).fold(sound, |puppet, step| puppet.does([step]));
    let sound = if rng.usize(..4) == 0 { sound.exclusive() } else { sound };
    match flaw {
        None => sound,
        Some(Flaw::Fails | Flaw::Truncated) => sound.does([Fail]),
        Some(Flaw::Panics) => sound.does([Panic]),
        Some(Flaw::Hangs) => sound.does([block("hang"), Fail]),
        Some(Flaw::WaitsForEver) => sound.declaring("inject=nothing"),
        Some(Flaw::OtherAbi) => sound.declaring("abi=9"),
        Some(Flaw::Untrusted) => sound.does([note("untrusted code ran")]),
    }
}
