//! A running `tenon web`, and requests to it.

use crate::support::{Running, Sandbox, TENON};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{Method, redirect};
use serde_json::Value;
use std::io::{BufRead, BufReader, Lines};
use std::process::Command;
use tenon_tests::{PATIENCE, wait_for};

pub struct Site {
    pub host: Running,
    pub origin: String,
    pub token: String,
    client: Client,
}

pub fn command(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.program(TENON);
    command.arg("web").args(args);
    command
}

impl Site {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::of(&mut command(sandbox, &["--port", "0", "--no-open"]))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut host = Running::of(command);
        let address = wait_for("the address", || {
            assert!(host.child.try_wait().unwrap().is_none(), "it has ended");
            host.stdout().strip_suffix('\n').map(String::from)
        });
        let (origin, token) = address.split_once("/?token=").unwrap();
        let client = Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(PATIENCE);
        Self { host, origin: origin.into(), token: token.into(), client: client.build().unwrap() }
    }

    /// With no credentials.
    pub fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.origin))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.bare(Method::GET, path).bearer_auth(&self.token)
    }

    pub fn post(&self, path: &str, body: impl Into<Vec<u8>>) -> Response {
        self.bare(Method::POST, path).bearer_auth(&self.token).body(body.into()).send().unwrap()
    }

    /// Does one of the chat's actions, and gives the conversation that it names.
    #[track_caller]
    pub fn act(&self, action: &str, body: Value) -> String {
        let answer = json(self.post(&format!("/api/chat/{action}"), body.to_string()));
        answer["session"].as_str().unwrap_or_default().into()
    }

    pub fn updates(&self, query: &str) -> Updates {
        Updates(BufReader::new(self.get(&format!("/api/chat/events?{query}")).send().unwrap()).lines())
    }
}

#[track_caller]
pub fn json(response: Response) -> Value {
    let (status, text) = (response.status(), response.text().unwrap());
    assert!(status.is_success(), "{status}: {text}");
    serde_json::from_str(&text).unwrap()
}

pub fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

pub struct Updates(Lines<BufReader<Response>>);

impl Iterator for Updates {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.0.find_map(|line| Some(serde_json::from_str(line.unwrap().strip_prefix("data: ")?).unwrap()))
    }
}

impl Updates {
    /// What the first update that has something at the JSON pointer has there.
    pub fn until(&mut self, pointer: &str) -> Value {
        self.find_map(|update| update.pointer(pointer).filter(|found| !found.is_null()).cloned()).expect(pointer)
    }
}
