//! `tenon web` from its start to its first page, beside dsh; and what the page costs in Chromium.

use crate::{dsh, tenon};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tenon_tests::table::{self, Table, Versus, duration, met, ratio};
use tenon_tests::{PATIENCE, checkout};

const TOKEN: &str = "a-token-for-the-benchmark";
/// A thirtieth of what dsh's page loads.
const MAX_SCRIPT_BYTES: f64 = 150_000.0;

pub fn run(table: &mut Table) -> Result<()> {
    let (scratch, model) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?);
    let (patch, server) = (scratch.path().join("token.yml"), format!("http://{}", model.local_addr()?));
    std::fs::write(&patch, "- { id: web-server, config: { tokenEnv: WEB_TOKEN } }")?;
    let (mut own, mut peer) = (Vec::new(), Vec::new());
    for _ in 0..table.scale(7) {
        let mut command = Command::new(tenon());
        command.env("TENON_HOME", scratch.path().join("home")).env("WEB_TOKEN", TOKEN).current_dir(&scratch);
        own.push(serve(command.args(["web", "--patch"]).arg(&patch))?);
        if let Some(mut command) = dsh::command(table, &scratch.path().join("dsh"), &server) {
            peer.push(serve(command.current_dir(&scratch).arg("web"))?);
        }
    }
    let median = |runs: &[[f64; 2]], figure: usize| {
        (!runs.is_empty()).then(|| table::median(runs.iter().map(|run| run[figure]).collect()))
    };
    let versus = Versus { name: "dsh", nanoseconds: median(&peer, 0), target: Some(1.0 / 40.0) };
    table.row("Web: start → first page", median(&own, 0).context("no run")?, &[versus]);
    let (own, peer) = (median(&own, 1).context("no run")?, median(&peer, 1));
    let beside = peer.map(|peer| format!("dsh {peer:.1} MiB ({})", ratio(own / peer))).unwrap_or_default();
    let verdict = peer.map(|peer| format!("1/8: {}", met(own * 8.0 <= peer))).unwrap_or_default();
    table.text("Web: idle memory", &format!("{own:.1} MiB"), &beside, &verdict);
    in_browser(table)
}

struct Host(Child);

impl Drop for Host {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// The nanoseconds until it has sent its page, and the mebibytes that it then holds.
fn serve(command: &mut Command) -> Result<[f64; 2]> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    command.args(["--no-open", "--port", &port.to_string()]).stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    let mut host = Host(command.spawn()?);
    while !has_page(port).unwrap_or(false) {
        ensure!(host.0.try_wait()?.is_none() && start.elapsed() < PATIENCE, "{command:?} served no page");
        std::thread::sleep(Duration::from_micros(500));
    }
    let nanoseconds = start.elapsed().as_nanos() as f64;
    std::thread::sleep(Duration::from_millis(300));
    let status = std::fs::read_to_string(format!("/proc/{}/status", host.0.id()))?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("the process has ended")?;
    Ok([nanoseconds, resident.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0])
}

fn has_page(port: u16) -> Result<bool> {
    let (mut socket, mut answer) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    let head = format!("host: 127.0.0.1:{port}\r\nauthorization: Bearer {TOKEN}\r\nconnection: close");
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(format!("GET / HTTP/1.1\r\n{head}\r\n\r\n").as_bytes())?;
    socket.read_to_string(&mut answer)?;
    Ok(answer.starts_with("HTTP/1.1 200") && answer.contains("</html>"))
}

fn in_browser(table: &Table) -> Result<()> {
    let folder = checkout().join("runtime/cli/tests/web/browser");
    if !folder.join("node_modules/playwright-core").exists() {
        table.text("Web: the page", "not measured", "run `source .ci/install.d/web.sh`", "");
        return Ok(());
    }
    let (steps, mut node) = (table.scale(2000).to_string(), Command::new("node"));
    node.args(["measure.js", &steps]).current_dir(folder).env("TENON_BIN", std::path::absolute(tenon())?);
    let output = node.stderr(Stdio::inherit()).output()?;
    let figures: Value = serde_json::from_slice(&output.stdout).context("measure.js failed")?;
    let figure = |name: &str| figures[name].as_f64().unwrap_or(f64::NAN);
    for (work, bytes) in [("on first load", figure("firstBytes")), ("with a conversation open", figure("chatBytes"))] {
        let verdict = format!("150 kB: {}", met(bytes <= MAX_SCRIPT_BYTES));
        table.text(&format!("Web: JavaScript {work}"), &format!("{:.0} kB", bytes / 1e3), "", &verdict);
    }
    let time = |name| duration(figure(name) * 1e6);
    let verdict = format!("1 s: {}", met(figure("openMs") < 1e3));
    table.text(&format!("Web: reload a conversation of {steps} steps"), &time("openMs"), "", &verdict);
    let slow = format!("95th percentile {}; slowest {}", time("slowFrameMs"), time("slowestFrameMs"));
    table.text("Web: a frame while it scrolls", &time("frameMs"), &slow, "");
    Ok(())
}
