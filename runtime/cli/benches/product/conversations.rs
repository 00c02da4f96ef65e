//! Conversations at a usual size and at ten times that. No time should grow faster than its work.

#[path = "../../tests/agent/server.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod server;

use anyhow::{Result, ensure};
use server::{Server, event};
use std::fs;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Instant;
use tenon_harness::prelude::*;
use tenon_tests::table::{Table, Versus, median};

/// Does so much work, and gives the nanoseconds that count.
type Work = fn(&Home, u64) -> Result<f64>;

pub fn run(table: &mut Table) -> Result<()> {
    let rows: [(&str, u64, Work); 8] = [
        ("`--list` of 5,000 conversations", 5000, list),
        ("Resume a 100 MiB log, for one turn", 100 << 20, |home, bytes| reopen(home, bytes, "--resume")),
        ("Fork a 100 MiB log, for one turn", 100 << 20, |home, bytes| reopen(home, bytes, "--fork")),
        ("A reply of 100,000 chunks", 100_000, chunks),
        ("100 conversations at once, of 20 steps each", 100, at_once),
        ("A step with 1,000 skills", 1000, skills),
        ("A step with 1,000 tools", 1000, tools),
        ("A step after 10,000 messages", 10_000, history),
    ];
    for (name, size, work) in rows {
        let time = |size: u64| table.median(3, || work(&Home::new()?, table.scale(size)));
        table.row(name, time(size)?, &[Versus::new("a tenth of the size", time(size / 10)?)]);
    }
    Ok(())
}

struct Home {
    folder: tempfile::TempDir,
    model: Server,
}

fn nanoseconds(since: Instant) -> f64 {
    since.elapsed().as_nanos() as f64
}

fn finish(child: Child) -> Result<Vec<u8>> {
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "the task failed");
    Ok(output.stdout)
}

impl Home {
    fn new() -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir()?, model: Server::start() })
    }

    fn file(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.path().join("home").join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(path)
    }

    fn start(&self, args: &[&str]) -> Result<Child> {
        let mut command = Command::new(crate::tenon());
        command.env("TENON_HOME", self.folder.path().join("home")).env("HOME", self.folder.path());
        command.env("DEEPSEEK_BASE_URL", &self.model.url).env("DEEPSEEK_API_KEY", "unused");
        command.current_dir(self.folder.path()).args(["--profile", "headless"]).args(args);
        Ok(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?)
    }

    /// Stores a conversation. A compacted one has a summary for every 100 messages.
    fn store(&self, id: &str, messages: u64, text: &str, is_compacted: bool) -> Result<()> {
        let mut log = BufWriter::new(fs::File::create(self.file(&format!("sessions/{id}/log.jsonl"))?)?);
        writeln!(log, "{}", json!({"version": 1, "id": id, "createdAt": 0, "cwd": self.folder.path()}))?;
        let data = json!({"message": Message::user(text)}).to_string();
        for seq in 0..messages {
            let replaces = (is_compacted && seq > 0 && seq % 100 == 0).then(|| [seq - 100, seq - 1]);
            writeln!(
                log,
                r#"{{"type":"user/message","seq":{seq},"time":0,"data":{data},"replaces":{}}}"#,
                json!(replaces)
            )?;
        }
        Ok(log.flush()?)
    }

    /// The median time from a reply that calls a tool to the next request. It ends the turn.
    fn step(&self, tool: &str) -> f64 {
        let (mut request, mut times) = (self.model.next_unchecked(), Vec::new());
        for _ in 0..21 {
            let since = Instant::now();
            request.call(&[(tool, r#"{"todos":[]}"#)]);
            request = self.model.next_unchecked();
            times.push(nanoseconds(since));
        }
        request.say("ok");
        median(times)
    }

    fn step_of(&self, args: &[&str]) -> Result<f64> {
        let child = self.start(args)?;
        let time = self.step("todo_write");
        finish(child).map(|_| time)
    }
}

fn list(home: &Home, count: u64) -> Result<f64> {
    for id in 0..count {
        home.store(&id.to_string(), 10, "Hello", false)?;
        fs::write(home.file(&format!("sessions/{id}/prompt"))?, "Hello")?;
    }
    let since = Instant::now();
    let listed = finish(home.start(&["--list"])?)?;
    ensure!(listed.iter().filter(|byte| **byte == b'\n').count() as u64 == count, "some were not listed");
    Ok(nanoseconds(since))
}

fn reopen(home: &Home, bytes: u64, flag: &str) -> Result<f64> {
    home.store("long", bytes / 1024, &"word ".repeat(176), true)?;
    fs::File::open(home.file("sessions/long/log.jsonl")?)?.sync_all()?;
    let (since, child) = (Instant::now(), home.start(&[flag, "long", "go"])?);
    home.model.next_unchecked().say("ok");
    finish(child).map(|_| nanoseconds(since))
}

fn chunks(home: &Home, count: u64) -> Result<f64> {
    let reply = event(json!({"content": "word "}), None).repeat(count as usize) + &event(json!({}), Some("stop"));
    let child = home.start(&["go"])?;
    let (request, since) = (home.model.next_unchecked(), Instant::now());
    request.ok(&reply);
    ensure!(finish(child)?.len() as u64 == 5 * count, "the answer is not whole");
    Ok(nanoseconds(since))
}

fn at_once(home: &Home, count: u64) -> Result<f64> {
    let patch = "[{id: tools, config: {maxParallelToolCalls: 100}}, {id: subagent, config: {maxRunning: 100}}]";
    fs::write(home.file("cordis.patch.yml")?, patch)?;
    let child = home.start(&["go"])?;
    let (request, since) = (home.model.next_unchecked(), Instant::now());
    request.call(&vec![("subagent", r#"{"description":"d","prompt":"p"}"#); count as usize]);
    for steps_left in (0..20).rev() {
        // All have to ask before any is answered.
        for request in Vec::from_iter((0..count).map(|_| home.model.next_unchecked())) {
            drop(if steps_left > 0 { request.call(&[("todo_write", r#"{"todos":[]}"#)]) } else { request.say("ok") });
        }
    }
    home.model.next_unchecked().say("ok");
    finish(child).map(|_| nanoseconds(since))
}

fn skills(home: &Home, count: u64) -> Result<f64> {
    for number in 0..count {
        let skill =
            format!("---\nname: skill-{number}\ndescription: Use it for the task of number {number}.\n---\nDo it.");
        fs::write(home.file(&format!("skills/skill-{number}/SKILL.md"))?, skill)?;
    }
    home.step_of(&["go"])
}

fn history(home: &Home, messages: u64) -> Result<f64> {
    home.store("long", messages, "A few words", false)?;
    home.step_of(&["--resume", "long", "go"])
}

/// In a host of its own, since no library has that many.
fn tools(home: &Home, count: u64) -> Result<f64> {
    /// Do the work of one of very many tools.
    #[derive(Deserialize, JsonSchema)]
    struct Arguments {
        /// What to do.
        todos: Vec<String>,
    }
    let patch = json!([
        {"id": "session", "config": {"dir": home.file("sessions")?}},
        {"id": "llm-deepseek", "config": {"baseUrl": home.model.url, "apiKeyEnv": "NO_KEY_IS_NEEDED", "requireKey": false}},
    ]);
    let plugins = [
        tenon_builtins::agent::PLUGIN,
        tenon_builtins::agent_loop::PLUGIN,
        tenon_builtins::credentials_local::PLUGIN,
        tenon_builtins::llm::PLUGIN,
        tenon_builtins::llm_deepseek::PLUGIN,
        tenon_builtins::session::PLUGIN,
        tenon_builtins::system_prompt::PLUGIN,
        tenon_builtins::tools::PLUGIN,
    ];
    let builder = plugins.into_iter().fold(tenon_runtime::Runtime::builder(), tenon_runtime::Builder::plugin);
    let runtime = builder.patch("bench", &patch.to_string()).start()?;
    let (tools, agents) = (runtime.get::<Tools>()?, runtime.get::<Agents>()?);
    for number in 0..count {
        tools.register(Tool::new(&format!("tool{number}"), async |args: Arguments| Ok(args.todos.len())))?;
    }
    let session = runtime.get::<Sessions>()?.create(None, None)?.id;
    agents.followup(&session, "go")?;
    let time = home.step("tool0");
    tenon_runtime::block_on(agents.when_idle(&session)).map(|_| time)
}
