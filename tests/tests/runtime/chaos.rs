//! Every kind of change, good and bad, under calls from several threads.
//!
//! `base`, `counter`, `front` and `gate` always have a good build, so no call to them may fail. `guest` comes and goes,
//! and `far` runs in a child process that is made to crash. `TENON_CHAOS_SECONDS=1800` goes on with further seeds.

mod callers;
mod cast;

use crate::support::*;
use callers::Callers;
use cast::{Flaw, ROLES};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};
use tenon_runtime::ChildProgram;
use tenon_tests::{Cargo, Library};

const ROUNDS: usize = 3;
const CHANGES: usize = 12;

struct Driver<'a> {
    rig: &'a Rig,
    rng: Rng,
    builds: usize,
    /// How often each build has applied without being disposed yet.
    running: BTreeMap<String, i32>,
}

impl Driver<'_> {
    fn build(&mut self, role: &str, flaw: Option<Flaw>) -> Puppet {
        self.builds += 1;
        let puppet = cast::build(&mut self.rng, role, self.builds, flaw);
        println!("{} {flaw:?}", puppet.label());
        puppet
    }

    fn configure(&self, patches: &str) {
        let rows = format!("- {{id: far, process: true, optional: true}}\n{patches}\n");
        fs::write(self.rig.path("rows.new"), rows).unwrap();
        fs::rename(self.rig.path("rows.new"), self.rig.path("rows.yml")).unwrap();
    }

    fn change(&mut self) {
        let (rig, role) = (self.rig, self.rng.choice(ROLES).unwrap());
        match self.rng.usize(..20) {
            0..8 => drop(rig.write(&self.build(role, None))),
            8..13 => {
                let flaw = Flaw::pick(&mut self.rng);
                self.write_flawed(role, flaw);
            }
            13 | 14 => self.configure(&format!("- {{id: {role}, config: {{word: w{}}}}}", self.builds)),
            15 => {
                let mistakes = ["- {id: base, config: {wrod: x}}", "- {id: bsae}", "- [", "- {id: gate, config: 7}"];
                let mistake = self.rng.choice(mistakes).unwrap();
                self.configure(mistake);
            }
            16 => drop(fs::remove_file(rig.file("guest"))),
            17 => assert!(rig.ask(Gamma, [Abort]).is_err()),
            18 => drop(rig.ask(Tide, [dispose("itself")])),
            _ => assert_eq!(kind_of(rig.ask(Beta, [Call(Alpha, steps![Panic])])), ErrorKind::Panicked),
        }
        match self.rng.usize(..3) {
            0 => drop(rig.runtime.rescan()),
            1 => std::thread::sleep(Duration::from_millis(self.rng.u64(..60))),
            _ => {}
        }
    }

    fn write_flawed(&mut self, role: &str, flaw: Flaw) {
        let (rig, puppet) = (self.rig, self.build(role, Some(flaw)));
        let (library, staged) = (rig.build(&puppet), rig.path("staged.so"));
        let length = if flaw == Flaw::Truncated { self.rng.usize(..library.bytes().len()) } else { usize::MAX };
        Library::from_bytes(library.bytes().iter().take(length).copied().collect()).drop_into(rig.root(), "staged");
        if flaw == Flaw::Untrusted {
            fs::set_permissions(&staged, fs::Permissions::from_mode(0o666)).unwrap();
        }
        fs::rename(staged, rig.file(role)).unwrap();
    }

    /// Whatever came before, good files lead to the state that they describe.
    fn recover(&mut self) {
        let rig = self.rig;
        rig.open("hang");
        self.configure("");
        let wanted = ROLES.map(|role| self.build(role, None));
        wanted.iter().for_each(|puppet| drop(rig.write(puppet)));
        let labels = wanted.each_ref().map(|puppet| puppet.label().to_owned());
        let serving = || [Alpha, River, Beta, Tide, Gamma].map(|name| rig.ask(name, [Who]).unwrap_or_default());
        let is_wanted = || serving()[..] == labels[..5] && rig.entries() == [format!("gate={}", labels[5])];
        wait_until("the good builds", || is_wanted() && rig.runtime.status().problems.is_empty());
        wait_until("the plain config", || rig.runtime.status().plugins.iter().all(|plugin| plugin.config.is_null()));
        assert_eq!(rig.ask(Alpha, [Word]).unwrap(), "plain");
        // All but `far`.
        wait_until("the old builds to be unmapped", || rig.mapped() == ROLES.len() - 1);
        wait_until("the old builds to be disposed", || {
            self.tally();
            // An edit of the config may have restarted a wanted build.
            self.running.len() == ROLES.len() - 1
                && self.running.iter().all(|(label, instances)| labels.contains(label) && *instances == 1)
        });
        rig.close("hang");
    }

    fn tally(&mut self) {
        for line in self.rig.journal() {
            let (label, note) = line.split_once(' ').unwrap();
            assert!(!note.starts_with("error"), "a provider stopped before its consumer: {line}");
            assert!(note != "untrusted code ran", "{line}");
            *self.running.entry(label.into()).or_default() += i32::from(note == "up") - i32::from(note == "down");
        }
        self.running.retain(|_, instances| *instances != 0);
    }
}

fn run(seed: u64, child: ChildProgram) -> (usize, u64) {
    println!("seed {seed}");
    let (scratch, mut rng) = (Scratch::new(), Rng::with_seed(seed));
    ROLES.iter().for_each(|role| drop(scratch.write(&cast::build(&mut rng, role, 0, None))));
    let rows = scratch.path("rows.yml");
    fs::write(&rows, "- {id: far, process: true, optional: true}").unwrap();
    let deadlines = Deadlines { apply: Duration::from_secs(3), dispose: PATIENCE, drain: Duration::from_secs(1) };
    let rig = scratch.start(|builder| builder.patch_file(rows).child_program(child).deadlines(deadlines));

    let (mut driver, stop) = (Driver { rig: &rig, rng, builds: 0, running: BTreeMap::new() }, AtomicBool::new(false));
    let calls = std::thread::scope(|scope| {
        let callers = Callers::start(scope, &rig, &stop);
        for _ in 0..ROUNDS {
            (0..CHANGES).for_each(|_| driver.change());
            driver.recover();
        }
        callers.finish()
    });
    rig.runtime.clear();
    rig.settle();
    let (held, mapped) = (rig.runtime.status().still_mapped, rig.mapped());
    driver.tally();
    assert_eq!((&driver.running, mapped, rig.entries()), (&BTreeMap::new(), 0, vec![]), "{held:?}");
    (driver.builds, calls)
}

#[test]
fn the_guarantees_hold_throughout() {
    let number = |name| std::env::var(name).map_or(0, |number| number.parse().unwrap());
    let (until, first) = (Instant::now() + Duration::from_secs(number("TENON_CHAOS_SECONDS")), number("TENON_SEED"));
    let child = ChildProgram::at(Cargo::package("tenon-process").program());
    let run = |seed| run(seed, child.clone());
    let runs = Vec::from_iter((first..).take_while(|seed| *seed == first || Instant::now() < until).map(run));
    let (builds, calls): (usize, u64) = (runs.iter().map(|run| run.0).sum(), runs.iter().map(|run| run.1).sum());
    println!("{} seeds, {builds} builds, {calls} rounds of calls", runs.len());
}
