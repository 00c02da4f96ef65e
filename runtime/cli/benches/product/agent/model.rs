//! A chat-completions server on loopback that asks for `greet` a number of times, and keeps the times.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Instant;
use tenon_tests::PATIENCE;

pub struct Model {
    pub url: String,
    requests: Receiver<Request>,
}

struct Request {
    arrived: Instant,
    body: Vec<u8>,
    connection: TcpStream,
}

/// One task, in nanoseconds and bytes.
pub struct Run {
    pub first_request: f64,
    /// From each reply to the next request.
    pub steps: Vec<f64>,
    /// The most that was resident until the last request.
    pub peak_memory: f64,
}

impl Model {
    pub fn start() -> Result<Self> {
        let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0")?, mpsc::channel());
        let url = format!("http://{}", listener.local_addr()?);
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let sender = sender.clone();
                thread::spawn(move || receive(&connection, &sender));
            }
        });
        Ok(Self { url, requests })
    }

    pub fn drive(&self, command: &mut Command, steps: u64) -> Result<Run> {
        let mut since = Instant::now();
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
        let (mut gaps, mut peak_memory) = (Vec::new(), 0.0);
        for step in 0..=steps {
            let request = self.requests.recv_timeout(PATIENCE).inspect_err(|_| drop(child.kill()))?;
            gaps.push(request.arrived.duration_since(since).as_nanos() as f64);
            let (delta, finish) = if step < steps {
                let function = json!({"name": "greet", "arguments": json!({"name": format!("Ada{step}")}).to_string()});
                let call = json!({"index": 0, "id": format!("call-{step}"), "type": "function", "function": function});
                (json!({"tool_calls": [call]}), "tool_calls")
            } else {
                let last = format!("Hello, Ada{}!", steps.wrapping_sub(1));
                ensure!(steps == 0 || contains(&request.body, &last), "the tool's result did not reach the model");
                peak_memory = peak_memory_of(child.id())?;
                (json!({"content": "Done."}), "stop")
            };
            let reply = reply(&delta, finish);
            since = Instant::now();
            (&request.connection).write_all(reply.as_bytes())?;
        }
        ensure!(child.wait()?.success(), "the task failed");
        Ok(Run { first_request: gaps.remove(0), steps: gaps, peak_memory })
    }
}

fn contains(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

fn peak_memory_of(process: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).context("memory is read only on Linux")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("the process has ended")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}

fn reply(delta: &serde_json::Value, finish: &str) -> String {
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18});
    let first = json!({"choices": [{"index": 0, "delta": delta}]});
    let last = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage});
    let events = format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n");
    format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}\r\n\r\n{events}", events.len())
}

fn receive(mut connection: &TcpStream, requests: &Sender<Request>) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut reader = BufReader::new(connection);
    loop {
        let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length = |line: String| line.to_lowercase().strip_prefix("content-length: ")?.parse::<usize>().ok();
        let Some(length) = head.filter_map(length).last() else { return Ok(()) };
        let mut body = vec![0; length];
        reader.read_exact(&mut body)?;
        let arrived = Instant::now();
        if contains(&body, "\"tools\"") {
            drop(requests.send(Request { arrived, body, connection: connection.try_clone()? }));
        } else {
            // It asks for a title.
            connection.write_all(reply(&json!({"content": "Greetings"}), "stop").as_bytes())?;
        }
    }
}
