//! Stored conversations outlast kills, full disks, damage and new builds.

use crate::host::Host;
use crate::server::Request;
use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;
use tenon_tests::{wait_for, wait_until};

/// These two never change: they stand for what users have on their disks.
const LOG: &str = include_str!("stored/1/log.jsonl");
const CREDENTIALS: &str = include_str!("stored/1/credentials.yaml");

#[test]
fn version_1_of_each_format_opens() {
    for log in [LOG.into(), format!("\u{feff}{}", LOG.replace('\n', "\r\n"))] {
        let sandbox = Sandbox::plain(&[]);
        sandbox.write("home/sessions/old/log.jsonl", log);
        fs::set_permissions(sandbox.write("home/.credentials.yaml", CREDENTIALS), PermissionsExt::from_mode(0o600))
            .unwrap();
        let run = Running::of(sandbox.headless(&["--resume", "old", "again"]).env_remove("DEEPSEEK_API_KEY"));
        let request = sandbox.model.next().say("ok");
        run.succeeds();
        assert_contains(&request.head, "Bearer sk-stored-in-version-1");
        assert_eq!(request.json()["model"], "stored-model");
        let parts = ["Summary", "北京", "", "Hello, Ada!", "check its effects", "safe to repeat", "again"];
        assert_eq!(request.texts().len(), 1 + parts.len());
        request.texts()[1..].iter().zip(parts).for_each(|(text, part)| assert_contains(text, part));
    }
}

#[test]
fn a_damaged_log_is_repaired_or_left_as_it_is() {
    let (host, mut opened) = (Host::new(), 0);
    let root = host.sessions.describe(host.id()).unwrap().folder.parent().unwrap().to_owned();
    for seed in 0..400 {
        let (mut random, mut bytes, id) = (fastrand::Rng::with_seed(seed), LOG.as_bytes().to_vec(), seed.to_string());
        for _ in 0..random.usize(..3) {
            let digits = Vec::from_iter((0..bytes.len()).filter(|at| bytes[*at].is_ascii_digit()));
            let at = random.usize(..bytes.len());
            match random.u8(..4) {
                0 => bytes[at] = random.u8(..),
                1 => drop(bytes.drain(at..bytes.len().min(at + random.usize(..200)))),
                _ => bytes[digits[random.usize(..digits.len())]] = random.u8(b'0'..=b'9'),
            }
        }
        bytes.truncate(random.usize(..bytes.len() * 2));
        let path = root.join(&id).join("log.jsonl");
        fs::create_dir(root.join(&id)).and_then(|()| fs::write(&path, &bytes)).unwrap();
        let (outcome, after) = (host.sessions.sync(&id), fs::read(&path).unwrap());
        if let Err(error) = outcome {
            assert!(after == bytes && !format!("{error:#}").contains("panicked"), "seed {seed}: {error:#}");
            continue;
        }
        opened += 1;
        let whole = bytes.iter().rposition(|byte| *byte == b'\n').unwrap();
        assert!(after.starts_with(&bytes[..=whole]) && after.ends_with(b"\n"), "seed {seed}");
        // A copy is read afresh from the disk.
        let copy = host.sessions.fork(&id, None, None).unwrap().id;
        assert_eq!(host.sessions.sync(&copy).unwrap(), host.sessions.sync(&id).unwrap(), "seed {seed}");
        assert_eq!(host.history(&copy), host.history(&id), "seed {seed}");
    }
    assert!((100..350).contains(&opened), "{opened} opened");
}

/// Answers until the process ends or `enough`, and gives the last request.
fn serve(sandbox: &Sandbox, run: &mut Running, mut enough: impl FnMut(&Running) -> bool) -> Option<Request> {
    let (mut last, mut steps) = (None, 0);
    wait_until("the run", || {
        if let Some(request) = sandbox.model.poll() {
            steps += 1;
            let long = json!({"name": "x".repeat(700 * steps)}).to_string();
            last = Some(if steps < 4 { request.call(&[("skill", &long), ("skill", "{}")]) } else { request.say("ok") });
        }
        enough(run) || run.child.try_wait().unwrap().is_some()
    });
    last
}

/// The records that a run with `--json` has printed whole.
fn acknowledged(run: &Running) -> Vec<Value> {
    run.stdout().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// Resumes the conversation: it has all of `records`, the model sees each prompt once, and each call has a result.
fn expect_whole(sandbox: &Sandbox, records: &[Value]) -> Vec<String> {
    while sandbox.model.poll().is_some() {}
    let mut run = sandbox.start(&["--resume", "last", "the end"]);
    let request = wait_for("the last request", || {
        assert!(run.child.try_wait().unwrap().is_none(), "{}", run.stderr());
        Some(sandbox.model.poll()?.say("ok")).filter(|request| request.last_text() == "the end")
    });
    run.succeeds();
    let (logged, texts) = (sandbox.records(), request.texts());
    for record in records {
        let kept = &logged[record["seq"].as_u64().unwrap() as usize];
        assert!(["type", "time", "data"].iter().all(|key| kept[key] == record[key]), "{record} became {kept}");
    }
    for input in sandbox.logged("inbox/added") {
        let prompt = &input["message"]["content"][0]["text"];
        assert_eq!(texts.iter().filter(|text| prompt == *text).count(), 1, "{prompt}");
    }
    let messages = request.json()["messages"].as_array().unwrap().clone();
    for (at, message) in messages.iter().enumerate() {
        let mut calls = message["tool_calls"].as_array().into_iter().flatten().zip(at + 1..);
        assert!(calls.all(|(call, at)| call["id"] == messages[at]["tool_call_id"]));
    }
    assert_eq!(sandbox.logged("turn/start").len(), sandbox.logged("turn/end").len());
    texts
}

fn begun() -> Sandbox {
    let sandbox = Sandbox::plain(&[]);
    let run = sandbox.start(&["the start"]);
    sandbox.model.next().say("ok");
    run.succeeds();
    sandbox
}

/// `TENON_KILLS` sets how many.
#[test]
fn kills_at_random_points_lose_nothing_that_was_acknowledged() {
    let kills: u64 = std::env::var("TENON_KILLS").map_or(12, |count| count.parse().unwrap());
    for batch in Vec::from_iter(0..kills).chunks(6) {
        let (sandbox, mut records) = (begun(), Vec::new());
        for &seed in batch {
            let mut random = fastrand::Rng::with_seed(seed);
            let lines = if random.bool() { random.usize(1..4) } else { random.usize(..28) };
            let mut run = sandbox.start(&["--json", "--resume", "last", &format!("prompt {seed}")]);
            serve(&sandbox, &mut run, |run| run.stdout().lines().count() >= lines);
            std::thread::sleep(Duration::from_micros(random.u64(..1500)));
            run.child.kill().unwrap();
            assert!(run.child.wait().unwrap().code().is_none_or(|code| code == 0), "seed {seed}: {}", run.stderr());
            records.extend(acknowledged(&run));
        }
        expect_whole(&sandbox, &records);
    }
}

#[test]
fn a_disk_that_fills_at_any_point_loses_nothing() {
    for blocks in (1..6).chain((6..24).step_by(3)) {
        let sandbox = begun();
        let limit = fs::metadata(sandbox.log()).unwrap().len() / 512 + blocks;
        // With the signal ignored, writes past the limit fail as they do on a full disk.
        let script = format!("trap '' XFSZ; ulimit -f {limit}; exec \"$@\"");
        let task = ["-c", &script, "sh", TENON, "--profile", "headless", "--resume", "last", &"p".repeat(600)];
        let mut run = Running::of(sandbox.program("sh").args(task));
        let sent = serve(&sandbox, &mut run, |_| false).map(|request| request.texts());
        if !run.child.wait().unwrap().success() {
            run.fails(1, "log.jsonl: File too large");
        }
        assert!(expect_whole(&sandbox, &[]).starts_with(&sent.unwrap_or_default()), "with {blocks} blocks");
    }
}

/// The syncs are those before a request, before a tool's body, before the next request, and at the end.
#[cfg(target_os = "linux")]
#[test]
fn a_failed_sync_stops_the_work_that_waited_for_it() {
    let folder = tempfile::tempdir().unwrap();
    let (shim, source) =
        (folder.path().join("shim.so"), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent/failing_sync.c"));
    assert!(
        std::process::Command::new("cc")
            .args(["-shared", "-fPIC", source, "-o"])
            .arg(&shim)
            .status()
            .unwrap()
            .success()
    );
    // The first is that of the log as it was found.
    for (failing, requests, bodies) in [(2, 0, 0), (3, 1, 0), (4, 1, 1), (5, 2, 1)] {
        let sandbox = begun();
        sandbox.patch("- { id: tool-todo, disabled: false }");
        let mut command = sandbox.headless(&["--resume", "last", "go"]);
        let run = Running::of(command.env("LD_PRELOAD", &shim).env("FAILING_SYNC", failing.to_string()));
        (requests > 0).then(|| sandbox.model.next().call(&[("todo_write", r#"{"todos":[]}"#)]));
        (requests > 1).then(|| sandbox.model.next().say("ok"));
        assert_contains(&run.fails(1, "cannot sync"), "log.jsonl: Input/output error");
        assert!(sandbox.model.is_unvisited() && sandbox.logged("todo/list").len() == bodies, "at sync {failing}");
        expect_whole(&sandbox, &[]);
    }
}
