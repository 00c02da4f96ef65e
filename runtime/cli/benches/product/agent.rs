//! One headless task against a loopback model, beside dsh and the floor; and the commands that end at once.

pub mod floor;
mod model;

use crate::{dsh, tenon};
use anyhow::{Result, ensure};
use model::{Model, Run};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use tenon_tests::table::{Table, Versus, median, met, ratio};
use tenon_tests::{Cargo, wait_until};

pub fn run(table: &mut Table) -> Result<()> {
    let (scratch, model) = (tempfile::tempdir()?, Model::start()?);
    let [home, dsh_home, work] = ["home", "dsh", "work"].map(|name| scratch.path().join(name));
    [&home.join("plugins"), &work].into_iter().try_for_each(std::fs::create_dir_all)?;
    let profile = if table.quick { "" } else { "--profile small" };
    Cargo::package("greet-tool").with(profile).library().drop_into(home.join("plugins"), "greet");
    let patch = scratch.path().join("greet.yml");
    std::fs::write(&patch, format!("- insert: [{{id: greet, name: {:?}}}]", dsh::folder().join("greet-tool.js")))?;

    let ours = || {
        let mut command = Command::new(tenon());
        command.env("TENON_HOME", &home).env("HOME", scratch.path()).current_dir(&work);
        command.env("DEEPSEEK_BASE_URL", &model.url).env("DEEPSEEK_API_KEY", "unused");
        command
    };
    let theirs = || dsh::command(table, &dsh_home, &model.url);
    let mut tasks = [Some(ours()), theirs(), Some(Command::new(std::env::current_exe()?))];
    let [own, peer, floor] = tasks.each_mut().map(Option::as_mut);
    own.map(|own| own.args(["--profile", "headless", "go"]));
    peer.map(|peer| peer.current_dir(&work).args(["--profile", "headless", "--patch"]).arg(&patch).arg("go"));
    floor.map(|floor| floor.arg(floor::FLAG).env("DEEPSEEK_BASE_URL", &model.url));
    // They take turns, so that a change in the machine's load meets all alike.
    let mut measure = |rounds, steps| -> Result<Runs> {
        let mut runs = Runs::default();
        for _ in 0..table.scale(rounds) {
            for (task, runs) in tasks.iter_mut().zip(&mut runs.0) {
                runs.extend(task.as_mut().map(|task| model.drive(task, table.scale(steps))).transpose()?);
            }
        }
        Ok(runs)
    };

    let short = measure(9, 1)?;
    short.time(table, "Start → first model request", 50.0, |run| run.first_request);
    short.memory(table, "Peak memory of one short task", 8.0);
    measure(5, 200)?.time(table, "A tool step, over 200 steps", 12.0, |run| median(run.steps.clone()));
    let long = measure(3, 1000)?;
    long.time(table, "A step near step 1,000", 25.0, |run| median(run.steps.iter().rev().take(20).copied().collect()));
    long.memory(table, "Peak memory over 1,000 steps", 20.0);
    table.row("One of a step's two syncs", sync_time(table, &work)?, &[]);

    let dump = ["--profile", "headless", "--dump-config"];
    let nanoseconds = theirs().map(|mut peer| whole(table, peer.args(dump))).transpose()?;
    let peer = Versus { name: "dsh", nanoseconds, target: Some(1.0 / 40.0) };
    table.row("`--dump-config`", whole(table, ours().args(dump))?, &[peer]);
    commands(table, ours)?;
    table.text("The size of `tenon`", &mebibytes(tenon().metadata()?.len() as f64), "", "");
    Ok(())
}

fn commands(table: &Table, tenon: impl Fn() -> Command) -> Result<()> {
    let greet = ["tool", "greet", r#"{"name":"Ada"}"#];
    let floor = || whole(table, tenon().arg("--version")).map(|time| [Versus::new("`--version`", time)]);
    table.row("`tenon tool` with no host", whole(table, tenon().args(greet))?, &floor()?);
    let mut host = tenon().arg("run").stderr(Stdio::null()).spawn()?;
    wait_until("the host", || tenon().arg("status").output().is_ok_and(|output| output.status.success()));
    let rows = [&greet[..], &["call", "agents.running"], &["status"]].into_iter().try_for_each(|words| {
        table.row(&format!("`tenon {}` with a host", words[0]), whole(table, tenon().args(words))?, &floor()?);
        Ok(())
    });
    host.kill().and_then(|()| host.wait())?;
    rows
}

/// From its start to its end.
fn whole(table: &Table, command: &mut Command) -> Result<f64> {
    table.median(21, || {
        let start = Instant::now();
        ensure!(command.output()?.status.success(), "{command:?} failed");
        Ok(start.elapsed().as_nanos() as f64)
    })
}

fn sync_time(table: &Table, folder: &Path) -> Result<f64> {
    let mut file = tempfile::tempfile_in(folder)?;
    let mut append = |_| std::io::Write::write_all(&mut file, &[b'x'; 300]).and_then(|()| file.sync_data());
    table.time(20, |times| Ok((0..times).try_for_each(&mut append)?))
}

/// Those of Tenon, dsh and the floor.
#[derive(Default)]
struct Runs([Vec<Run>; 3]);

impl Runs {
    fn medians(&self, figure: impl Fn(&Run) -> f64) -> (f64, Option<f64>, f64) {
        let of = |runs: &[Run]| median(runs.iter().map(&figure).collect());
        let [own, peer, floor] = &self.0;
        (of(own), (!peer.is_empty()).then(|| of(peer)), of(floor))
    }

    fn time(&self, table: &Table, work: &str, factor: f64, figure: impl Fn(&Run) -> f64) {
        let (own, nanoseconds, floor) = self.medians(figure);
        let peer = Versus { name: "dsh", nanoseconds, target: Some(1.0 / factor) };
        table.row(work, own, &[Versus::new("the floor", floor), peer]);
    }

    fn memory(&self, table: &Table, work: &str, factor: f64) {
        let (own, peer, floor) = self.medians(|run| run.peak_memory);
        let beside = peer.map(|peer| format!("; dsh {} ({})", mebibytes(peer), ratio(own / peer))).unwrap_or_default();
        let verdict = peer.map(|peer| format!("1/{factor}: {}", met(own * factor <= peer))).unwrap_or_default();
        table.text(work, &mebibytes(own), &format!("the floor {}{beside}", mebibytes(floor)), &verdict);
    }
}

fn mebibytes(bytes: f64) -> String {
    format!("{:.1} MiB", bytes / f64::from(1 << 20))
}
