//! The least that an agent can do: tokio, reqwest, each message encoded once, and two syncs a step.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::io::Write;

pub const FLAG: &str = "--floor";

pub fn run() -> Result<()> {
    let (url, mut log) = (std::env::var("DEEPSEEK_BASE_URL")?, tempfile::tempfile()?);
    let mut body = String::from(r#"{"tools":[],"messages":[{"role":"user","content":"go"}"#);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let client = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build()?;
    loop {
        let events = runtime.block_on(async { client.post(&url).body(format!("{body}]}}")).send().await?.text().await })?;
        let first = events.lines().find_map(|line| line.strip_prefix("data: ")).context("the reply is empty")?;
        let delta = serde_json::from_str::<Value>(first)?["choices"][0]["delta"].take();
        let Some(arguments) = delta["tool_calls"][0]["function"]["arguments"].as_str() else { return Ok(()) };
        let name = serde_json::from_str::<Value>(arguments)?["name"].take();
        let result = json!({"role": "tool", "content": format!("Hello, {}!", name.as_str().unwrap_or_default())});
        for message in [delta, result].map(|message| format!(",{message}")) {
            log.write_all(message.as_bytes()).and_then(|()| log.sync_data())?;
            body += &message;
        }
    }
}
