//! Random adds, swaps, failures and removals leave what a fresh start on the accepted builds would.

use crate::support::*;
use fastrand::Rng;
use std::collections::BTreeMap;

/// Each plugin, the service that it may provide, and whether it hands over a count.
const PLUGINS: [(&str, Name, Keeps); 5] = [
    ("a", Alpha, Keeps::Nothing),
    ("b", River, Keeps::Count),
    ("c", Beta, Keeps::Count),
    ("d", Tide, Keeps::Nothing),
    ("e", Gamma, Keeps::Nothing),
];
const CHANGES: usize = 25;

#[derive(Clone)]
struct Build {
    puppet: Puppet,
    injects: Vec<Name>,
}

/// Its number is its version, by which status tells it from the others.
fn random_build(rng: &mut Rng, index: usize, number: usize) -> Build {
    let (name, service, keeps) = PLUGINS[index];
    let mut one_in = |n| rng.usize(..n) == 0;
    let mut puppet =
        puppet(&format!("{name}{number}")).declaring(&format!("version=0.0.{number}")).keeps(keeps).noting();
    // Mostly on earlier plugins, and now and then in a cycle.
    let others =
        PLUGINS.iter().enumerate().filter(|(other, _)| *other != index && one_in(if *other < index { 3 } else { 16 }));
    let injects = Vec::from_iter(others.map(|(_, plugin)| plugin.1));
    puppet = injects.iter().fold(puppet, |puppet, name| puppet.injects(*name).does([who(*name)]));
    puppet = puppet.does([
        add(name),
        listen(Bail, steps![note("heard")]),
        child("child", steps![add(&format!("{name}/child"))]),
    ]);
    let traits: [(usize, &dyn Fn(Puppet) -> Puppet); 4] = [
        (3, &Puppet::gate),
        (4, &Puppet::exclusive),
        (8, &|puppet| puppet.does([Fail])),
        (20, &|puppet| puppet.declaring("abi=9")),
    ];
    if !one_in(10) {
        puppet = puppet.provides(service);
    }
    let puppet = traits.into_iter().fold(puppet, |puppet, (n, add)| if one_in(n) { add(puppet) } else { puppet });
    Build { puppet, injects }
}

struct World {
    rig: Rig,
    builds: Vec<Build>,
    on_disk: BTreeMap<&'static str, usize>,
    counts: BTreeMap<&'static str, u64>,
    /// How often each build has applied without being disposed yet.
    running: BTreeMap<String, i32>,
}

impl World {
    /// Changes one file, or now and then several at once.
    fn change(&mut self, rng: &mut Rng) {
        let how_many = [1, 1, 1, 2, 3][rng.usize(..5)];
        for index in rng.choose_multiple(0..PLUGINS.len(), how_many) {
            let name = PLUGINS[index].0;
            if self.on_disk.contains_key(name) && rng.usize(..6) == 0 {
                println!("remove {name}");
                std::fs::remove_file(self.rig.file(name)).unwrap();
                self.on_disk.remove(name);
                self.counts.remove(name);
            } else {
                let build = random_build(rng, index, self.builds.len());
                println!("write {:?}", build.puppet);
                self.rig.write(&build.puppet);
                self.on_disk.insert(name, self.builds.len());
                self.builds.push(build);
            }
        }
        self.rig.runtime.rescan().iter().for_each(|event| println!("{event}"));
        self.rig.settle();
    }

    /// The number of the build that each row has.
    fn rows(rig: &Rig) -> BTreeMap<String, usize> {
        let rows = rig.runtime.status().plugins.into_iter().filter(|plugin| !plugin.child);
        rows.map(|plugin| (plugin.id.clone(), plugin.version["0.0.".len()..].parse().unwrap())).collect()
    }

    /// All that can be seen of a runtime from outside, but for counts.
    fn observe(&self, rig: &Rig) -> Vec<String> {
        let rows = Self::rows(rig);
        let calls = PLUGINS.iter().map(|(name, service, _)| {
            let injects = rows.get(*name).into_iter().flat_map(|number| &self.builds[*number].injects);
            rig.ask(*service, Steps(injects.map(|name| who(*name)).chain([Who]).collect()))
        });
        let outcomes = calls.chain([rig.dispatch(Waterfall), rig.dispatch(Bail)]);
        let outcomes = Vec::from_iter(
            outcomes.map(|outcome| format!("{:?}", outcome.map_err(|error| CallError::kind_of(&error)))),
        );
        let fibers = rig
            .runtime
            .status()
            .plugins
            .into_iter()
            .map(|plugin| format!("{} {} {} {:?}", plugin.id, plugin.version, plugin.state, plugin.effects));
        let heard = rig.journal().into_iter().filter(|line| line.ends_with("heard"));
        fibers.chain(outcomes).chain(rig.entries()).chain(heard).collect()
    }

    fn fresh_start<'a>(&self, numbers: impl Iterator<Item = &'a usize>) -> Rig {
        Rig::new(numbers.map(|number| self.builds[*number].puppet.clone()))
    }

    fn check(&mut self) {
        let rows = Self::rows(&self.rig);
        assert!(rows.keys().eq(self.on_disk.keys()));
        self.check_that_only_active_builds_are_applied(&rows);
        self.check_counts();
        assert_eq!(self.observe(&self.rig), self.observe(&self.fresh_start(rows.values())));
        assert!(self.rig.mapped() <= rows.len());
        if !rows.values().eq(self.on_disk.values()) {
            assert!(!self.rig.runtime.status().warnings.is_empty(), "status does not say that a file is not running");
            let states = self.fresh_start(self.on_disk.values()).states();
            assert!(states.iter().any(|state| !state.ends_with("ACTIVE")), "files that work together were refused");
        }
    }

    fn check_that_only_active_builds_are_applied(&mut self, rows: &BTreeMap<String, usize>) {
        for line in self.rig.journal() {
            let (label, note) = line.split_once(' ').unwrap();
            *self.running.entry(label.into()).or_default() += if note == "up" { 1 } else { -1 };
        }
        self.running.retain(|_, instances| *instances != 0);
        let active = rows.iter().filter(|(id, _)| self.rig.state(id) == Active);
        assert_eq!(self.running, active.map(|(id, number)| (format!("{id}{number}"), 1)).collect());
    }

    fn check_counts(&mut self) {
        for (name, service, _) in PLUGINS.iter().filter(|plugin| plugin.2 == Keeps::Count) {
            if let Ok(count) = self.rig.ask(*service, [Count]) {
                let expected = self.counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
                assert_eq!(count, expected.to_string(), "the count of {name}");
            }
        }
    }
}

/// `TENON_SEEDS=500` tries more.
#[test]
fn the_settled_state_is_that_of_a_fresh_start() {
    for mut rng in tenon_tests::seeds() {
        let (builds, on_disk, counts, running) = Default::default();
        let mut world = World { rig: Rig::new([]), builds, on_disk, counts, running };
        for _ in 0..CHANGES {
            world.change(&mut rng);
            world.check();
        }
    }
}
