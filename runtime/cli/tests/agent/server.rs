//! A loopback HTTP server that a test answers by hand. It fails the test at a request that a provider would refuse.

#[path = "strict/mod.rs"]
pub mod strict;

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use tenon_tests::PATIENCE;

pub struct Server {
    pub url: String,
    requests: Receiver<Request>,
}

pub struct Request {
    pub head: String,
    pub body: String,
    pub stream: TcpStream,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, (sender, requests)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
        std::thread::spawn(move || {
            listener.incoming().flatten().filter_map(read).try_for_each(|it| sender.send(it).ok())
        });
        Self { url, requests }
    }

    #[track_caller]
    pub fn next(&self) -> Request {
        self.next_unchecked().checked()
    }

    /// For benchmarks: checking a long request takes longer than making it.
    #[track_caller]
    pub fn next_unchecked(&self) -> Request {
        self.requests.recv_timeout(PATIENCE).expect("a request")
    }

    /// The request that is waiting, if one is.
    #[track_caller]
    pub fn poll(&self) -> Option<Request> {
        Some(self.requests.try_recv().ok()?.checked())
    }

    pub fn is_unvisited(&self) -> bool {
        self.poll().is_none()
    }
}

fn read(stream: TcpStream) -> Option<Request> {
    read_message(&stream).map(|(head, body)| Request { head, body, stream })
}

/// A request's head and body.
pub fn read_message(stream: impl Read) -> Option<(String, String)> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = Vec::from_iter(lines).join("\n");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    let body = std::io::read_to_string(reader.take(length)).ok()?;
    (!head.is_empty() && body.len() as u64 == length).then_some((head, body))
}

pub fn event(delta: Value, finish: Option<&str>) -> String {
    format!("data: {}\n\n", json!({"choices": [{"delta": delta, "finish_reason": finish}]}))
}

impl Request {
    #[track_caller]
    fn checked(self) -> Self {
        if let Err(refusal) = strict::check(&self.head, &self.body) {
            panic!("the provider would refuse this request: {refusal}\n{}", self.body);
        }
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn texts(&self) -> Vec<String> {
        let messages = self.json()["messages"].as_array().unwrap().clone();
        messages.iter().map(|message| message["content"].as_str().unwrap().into()).collect()
    }

    pub fn last_text(&self) -> String {
        self.texts().pop().unwrap()
    }

    pub fn tools(&self) -> Vec<String> {
        let tools = self.json()["tools"].as_array().cloned().unwrap_or_default();
        tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect()
    }

    /// Starts a reply, which ends when this is dropped. `status` may be followed by header lines.
    pub fn begin(mut self, status: &str, body: &str) -> Self {
        let _ = write!(self.stream, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}");
        self
    }

    pub fn ok(self, body: &str) -> Self {
        let reply = self.begin("200 OK", body);
        let _ = reply.stream.shutdown(std::net::Shutdown::Write);
        reply
    }

    pub fn say(self, text: &str) -> Self {
        self.ok(&(event(json!({"content": text}), Some("stop")) + "data: [DONE]\n\n"))
    }

    /// Asks for calls, each a name and the text of its arguments.
    pub fn call(self, calls: &[(&str, &str)]) -> Self {
        let call = |(index, (name, arguments))| json!({"index": index, "id": format!("c{index}"), "function": {"name": name, "arguments": arguments}});
        let calls = Vec::from_iter(calls.iter().copied().enumerate().map(call));
        self.ok(&(event(json!({"tool_calls": calls}), Some("tool_calls")) + "data: [DONE]\n\n"))
    }
}
