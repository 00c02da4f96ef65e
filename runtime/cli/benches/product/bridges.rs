//! `tenon mcp` beside the official TypeScript SDK, both serving `greet` to the same plain client; and `run_code`.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::time::Instant;
use tenon_tests::table::{Table, Versus, met, ratio};
use tenon_tests::{Cargo, checkout};

const HELLO: &str = r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}"#;
const GREET: &str = r#"{"name":"greet","arguments":{"name":"Ada"}}"#;
const PEER: &str = "TypeScript SDK";

struct Client {
    child: Child,
    output: BufReader<ChildStdout>,
    requests: u64,
}

impl Client {
    fn start(server: &mut Command) -> Result<Self> {
        let mut child = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Self { child, output, requests: 0 })
    }

    /// Starts a server, and gets as far as its list of tools.
    fn of(server: &mut Command) -> Result<Self> {
        let mut client = Self::start(server)?;
        client.ask("initialize", HELLO, "serverInfo")?;
        client.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n")?;
        client.ask("tools/list", "{}", "The name to greet.").map(|()| client)
    }

    fn send(&mut self, line: &str) -> Result<()> {
        Ok(self.child.stdin.as_mut().context("no pipe")?.write_all(line.as_bytes())?)
    }

    fn ask(&mut self, method: &str, params: &str, expected: &str) -> Result<()> {
        self.requests += 1;
        let id = self.requests;
        self.send(&format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{params}}}\n"))?;
        let mut line = String::new();
        while self.output.read_line(&mut line)? > 0 && !line.contains("\"id\"") {}
        ensure!(line.contains(expected), "{method} gave {line}");
        Ok(())
    }

    fn time(&mut self, table: &Table, calls: u64, params: &str, expected: &str) -> Result<f64> {
        table.time(calls, |calls| (0..calls).try_for_each(|_| self.ask("tools/call", params, expected)))
    }

    fn resident_mib(&self) -> Result<f64> {
        let kib = Command::new("ps").args(["-o", "rss=", "-p", &self.child.id().to_string()]).output()?.stdout;
        Ok(String::from_utf8(kib)?.trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.stdin = None;
        let _ = self.child.wait();
    }
}

struct Figures {
    start: f64,
    call: f64,
    large: [f64; 2],
    mib: f64,
}

/// Memory is taken after one call, before the peer's heap has grown under the load of the benchmark.
fn measure(table: &Table, server: &mut Command) -> Result<Figures> {
    let start = table.median(15, || {
        let began = Instant::now();
        let _client = Client::of(server)?;
        Ok(began.elapsed().as_nanos() as f64)
    })?;
    let mut client = Client::of(server)?;
    client.ask("tools/call", GREET, "Hello, Ada!")?;
    let mib = client.resident_mib()?;
    let call = client.time(table, 2000, GREET, "Hello, Ada!")?;
    let mut large = |mib: u64| {
        let params = GREET.replace("Ada", &"Ada ".repeat(table.scale(mib << 18) as usize));
        client.time(table, 1, &params, "Hello, Ada Ada")
    };
    Ok(Figures { start, call, large: [large(1)?, large(8)?], mib })
}

/// A line to another process and back, and a job to another thread and back, with no work in either.
fn floor(table: &Table) -> Result<f64> {
    let mut echo = Client::start(&mut Command::new("cat"))?;
    let ((ask, asked), (answer, answered)) = (mpsc::channel(), mpsc::channel());
    std::thread::spawn(move || asked.iter().try_for_each(|()| answer.send(())));
    table.time(2000, |calls| {
        (0..calls).try_for_each(|_| {
            ask.send(())?;
            answered.recv()?;
            echo.ask("tools/call", GREET, "Ada")
        })
    })
}

pub fn run(table: &mut Table) -> Result<()> {
    let home = tempfile::tempdir()?;
    let plugins = home.path().join("plugins");
    fs::create_dir(&plugins)?;
    let profile = if table.quick { "" } else { "--profile small" };
    Cargo::package("greet-tool").with(profile).library().drop_into(plugins, "greet-tool");
    let mut tenon = Command::new(crate::tenon());
    tenon.arg("mcp").env("TENON_HOME", home.path()).current_dir(home.path());

    let peers = checkout().join("runtime/cli/tests/bridges/peers");
    let has_peer = table.peers && peers.join("node_modules").exists();
    let own = measure(table, &mut tenon)?;
    let peer = has_peer.then(|| measure(table, Command::new("node").arg(peers.join("greet.js")))).transpose()?;
    let versus = |figure: fn(&Figures) -> f64, target| Versus {
        name: PEER,
        nanoseconds: peer.as_ref().map(figure),
        target,
    };
    table.row("`tenon mcp`: start to the list of tools", own.start, &[versus(|it| it.start, Some(1.0 / 15.0))]);
    let floor = Versus::new("pipes, and a thread for the body", floor(table)?);
    table.row("`tenon mcp`: a call", own.call, &[floor, versus(|it| it.call, Some(1.0 / 3.0))]);
    table.row("The same with 1 MiB each way", own.large[0], &[versus(|it| it.large[0], None)]);
    table.row("The same with 8 MiB", own.large[1], &[versus(|it| it.large[1], None)]);
    let [beside, target] = peer.map_or_else(Default::default, |peer| {
        let share = own.mib / peer.mib;
        [format!("{PEER} {:.1} MiB ({})", peer.mib, ratio(share)), format!("1/5: {}", met(share <= 0.2))]
    });
    table.text("`tenon mcp`: resident memory", &format!("{:.1} MiB", own.mib), &beside, &target);

    let patch = json!([{"id": "tools", "config": {"mode": "both"}}, {"insert": [{"name": "code-mode"}]}]);
    fs::write(home.path().join("cordis.patch.yml"), patch.to_string())?;
    let empty = json!({"name": "run_code", "arguments": {"code": ""}}).to_string();
    let time = Client::of(&mut tenon)?.time(table, 100, &empty, "returned nothing")?;
    table.row("An empty `run_code`, over MCP", time, &[Versus::new("limit", 5e6).at_most(1.0)]);
    Ok(())
}
