//! An author's waits: the first build of the default scaffold, and from a save to the new code.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use tenon_tests::table::{Table, Versus, duration, met};

const SAVES: u64 = 21;
const FIRST_BUILD_SECONDS: f64 = 45.0;

fn stdout(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work().map(|()| began.elapsed().as_nanos() as f64)
}

pub fn run(table: &mut Table) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    let command = |program: &Path, arguments: &str| {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(root).env("TENON_HOME", root.join("home")).env_remove("TENON_LOG");
        if table.quick {
            command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join(".."));
        } else {
            command.envs(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, root.join("target"))));
        }
        command
    };
    let tenon = |arguments| command(&crate::tenon(), arguments);
    let cargo = |arguments| stdout(&mut command("cargo".as_ref(), arguments)).map(drop);
    stdout(&mut tenon("new . --name timed"))?;
    cargo("tree")?;

    let first = timed(|| cargo("build"))?;
    let target = format!("{FIRST_BUILD_SECONDS} s: {}", met(first <= FIRST_BUILD_SECONDS * 1e9));
    table.text("First build of the default scaffold", &duration(first), "", &target);

    let (source, mut saves) = (fs::read_to_string(root.join("src/lib.rs"))?, 0);
    let mut save = || {
        saves += 1;
        fs::write(root.join("src/lib.rs"), source.replace("Hello", &format!("Save {saves}"))).map(|()| saves)
    };
    let alone = table.median(SAVES, || timed(|| save().map_err(Into::into).and_then(|_| cargo("build"))))?;

    let mut dev = tenon("dev").stderr(Stdio::piped()).spawn()?;
    let mut log = BufReader::new(dev.stderr.take().context("it is piped")?).lines().map_while(Result::ok);
    let mut wait_for = |text| log.find(|line| line.contains(text)).map(drop).context("`tenon dev` ended");
    let swapped = wait_for("follows the sources").and_then(|()| {
        table.median(SAVES, || {
            let mut number = 0;
            let time = timed(|| {
                number = save()?;
                wait_for("swapped timed")
            })?;
            let answer = stdout(&mut tenon(r#"tool timed {"name":"Ada"}"#))?;
            ensure!(answer == format!("Save {number}, Ada!\n"), "the old code answered: {answer}");
            Ok(time)
        })
    });
    let _ = (dev.kill(), dev.wait());
    table.row("Source saved → the new code serves", swapped?, &[Versus::new("cargo alone", alone).at_most(1.15)]);
    Ok(())
}
