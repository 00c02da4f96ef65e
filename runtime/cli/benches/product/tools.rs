//! The shell and the file tools in a running host, under the default sandbox, beside `rg` and bare bubblewrap.

use crate::tenon;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;
use tenon_tests::table::{Table, Versus, median, met};
use tenon_tests::wait_until;

const MAX_MEMORY: u64 = 50 << 20;

pub fn run(table: &mut Table) -> Result<()> {
    if !cfg!(target_os = "linux") {
        return Ok(());
    }
    let scratch = tempfile::tempdir()?;
    let work = scratch.path().join("work");
    write_tree(&work, table.scale(50_000))?;
    let host = Host::start(scratch.path())?;
    for (title, tool, arguments, ripgrep) in [
        ("`grep` for a rare word", "grep", json!({"pattern": "needle"}), &["--hidden", "-n", "needle"][..]),
        ("`grep` for a regex", "grep", json!({"pattern": r"\w+le_\d+\("}), &["--hidden", "-n", r"\w+le_\d+\("]),
        ("`glob` for 1 in 100", "glob", json!({"pattern": "*.md"}), &["--files", "-uu", "-g", "*.md"]),
        (
            "`glob` for nearly all",
            "glob",
            json!({"pattern": "*.rs"}),
            &["--files", "-uu", "-g", "*.rs", "--sortr=modified"],
        ),
    ] {
        let mut peer = Command::new("rg");
        let (own, nanoseconds) = host.beside(table, (tool, arguments), 2, peer.args(ripgrep).current_dir(&work))?;
        table.row(&format!("{title}, 50,000 files"), own, &[Versus { name: "`rg`", nanoseconds, target: Some(1.3) }]);
    }

    let mut bare = Command::new("bwrap");
    bare.args("--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind".split(' '))
        .args([&work, &work]);
    if bare.args(["bash", "-c", "true"]).output().is_ok_and(|output| output.status.success()) {
        let (own, nanoseconds) = host.beside(table, ("bash", json!({"command": "true"})), 20, &mut bare)?;
        table.row("A sandboxed `true`", own, &[Versus { name: "bare `bwrap`", nanoseconds, target: Some(2.0) }]);
        large_workspace(table)?;
        let flood = json!({"command": format!("yes | head -c {}", table.scale(1 << 30)), "timeoutMs": 600_000});
        Host::start(scratch.path())?.memory(table, "A command that prints 1 GiB", ("bash", flood))?;
    }
    // Only its head is read, so the rest can be a hole.
    let mut huge = File::create(work.join("huge.log"))?;
    huge.write_all("one line of a very long log\n".repeat(100_000).as_bytes())?;
    huge.set_len(1 << 30)?;
    Host::start(scratch.path())?.memory(table, "The head of a 1 GiB file", ("read", json!({"file_path": "huge.log"})))
}

/// The sandbox has to know where a workspace has keys and repositories.
fn large_workspace(table: &mut Table) -> Result<()> {
    let (empty, large) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fs::create_dir(empty.path().join("work"))?;
    for number in 0..table.scale(100_000) {
        let folder = large.path().join(format!("work/package{}/module{}", number / 1000, number / 10));
        fs::create_dir_all(&folder)?;
        File::create(folder.join(format!("file{number}.rs")))?;
    }
    fs::write(large.path().join("work/package0/.env"), "")?;
    let (empty, large) = (Host::start(empty.path())?, Host::start(large.path())?);
    let (call, mut floor) = (("bash", json!({"command": "true"})), Vec::new());
    let own = table.median(5, || {
        floor.push(empty.time(&call, 20)?);
        large.time(&call, 20)
    })?;
    let versus = Versus { name: "an empty workspace", nanoseconds: Some(median(floor)), target: Some(2.0) };
    table.row("A sandboxed `true` among 100,000 files", own, &[versus]);
    Ok(())
}

/// Files of about 4 KB, 50 to a folder.
fn write_tree(root: &Path, files: u64) -> Result<()> {
    fs::create_dir_all(root.join(".git"))?;
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..files {
        let folder = root.join(format!("crate{}/module{}", number / 1000, number / 50));
        let line = |_| format!("    let value_{} = compute({}, \"text\");\n", random.u16(..), random.u32(..));
        let text = String::from_iter((0..80).map(line)) + if number % 500 == 0 { "needle_1();\n" } else { "" };
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("file{number}.{}", if number % 100 == 0 { "md" } else { "rs" })), text)?;
    }
    Ok(())
}

struct Host {
    root: PathBuf,
    process: Child,
}

fn command(root: &Path) -> Command {
    let mut command = Command::new(tenon());
    command.env("TENON_HOME", root.join("home")).env("HOME", root).current_dir(root.join("work"));
    command
}

impl Host {
    fn start(root: &Path) -> Result<Self> {
        let host = Self { root: root.into(), process: command(root).arg("run").stderr(Stdio::null()).spawn()? };
        wait_until("the host", || host.time(&("job_list", json!({})), 1).is_ok());
        Ok(host)
    }

    /// The nanoseconds of one call, of `times` that one `tenon call` makes in turn.
    fn time(&self, (tool, arguments): &(&str, Value), times: usize) -> Result<f64> {
        let call = |name: &str, arguments: String| json!({"id": "call", "name": name, "arguments": arguments});
        // A call that fails to parse runs alone, and so keeps its neighbours from overlapping.
        let pair = [call(tool, arguments.to_string()), call(tool, "{".into())];
        let calls = json!({"calls": Vec::from_iter(pair.iter().cycle().take(2 * times))}).to_string();
        let mut client = command(&self.root);
        client.args(["call", "--host", &self.process.id().to_string(), "tools.execute", &calls]);
        let (start, output) = (Instant::now(), client.output()?);
        let elapsed = start.elapsed();
        for result in serde_json::from_slice::<Vec<Value>>(&output.stdout)?.iter().step_by(2) {
            let text = result["text"].as_str().unwrap_or_default();
            ensure!(result["error"].is_null() && !text.contains("(no matches)") && !text.contains("[exit"), "{text}");
        }
        Ok(elapsed.as_nanos() as f64 / times as f64)
    }

    /// The medians of a call and of a program, if that is installed. They take turns, so that load meets both alike.
    fn beside(
        &self,
        table: &Table,
        call: (&str, Value),
        times: usize,
        peer: &mut Command,
    ) -> Result<(f64, Option<f64>)> {
        let mut theirs = Vec::new();
        peer.stdin(Stdio::null()).stdout(Stdio::null());
        let own = table.median(5, || {
            let start = Instant::now();
            if (0..times).all(|_| peer.status().is_ok_and(|status| status.success())) {
                theirs.push(start.elapsed().as_nanos() as f64 / times as f64);
            }
            self.time(&call, times)
        })?;
        Ok((own, (!theirs.is_empty()).then(|| median(theirs))))
    }

    fn memory(self, table: &Table, title: &str, call: (&str, Value)) -> Result<()> {
        let time = tenon_tests::table::duration(self.time(&call, 1)?);
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
        let peak: u64 = peak.map(|kibibytes: u64| kibibytes << 10).context("no peak of memory")?;
        let own = format!("{:.1} MiB, {time}", peak as f64 / f64::from(1 << 20));
        table.text(
            &format!("{title}: the host's peak memory"),
            &own,
            "",
            &format!("50 MiB: {}", met(peak <= MAX_MEMORY)),
        );
        Ok(())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
