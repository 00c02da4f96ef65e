//! `tenon tool`.

use crate::boot::{self, Launch, Tree, TreeOptions};
use crate::commands::call::json_arguments;
use crate::control::{HostOptions, Request};
use crate::home::Home;
use crate::output::{self, Usage};
use crate::stop::Stop;
use anyhow::{Context, Result, bail};
use futures_lite::future;
use serde_json::json;
use std::process::ExitCode;
use tenon_harness::message::RequestedCall;
use tenon_harness::tools::{ToolResult, ToolSpec};

/// No front end runs, and no read can have come before.
const FOR_ONE_CALL: &str = "\
- { id: headless, optional: true, disabled: true }
- { id: mcp-server, optional: true, disabled: true }
- { id: tool-fs, optional: true, config: { changeUnread: true } }";

#[derive(clap::Args)]
pub struct Args {
    /// The tool. Without one, the tools are listed
    name: Option<String>,
    /// Its arguments, such as '{"name":"Ada"}', or `-` to read them from stdin
    #[arg(value_name = "JSON")]
    args: Option<String>,
    /// Print the whole result as JSON: the text, the value, the meta and the card
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    host: HostOptions,
    #[command(flatten)]
    tree: TreeOptions,
}

pub fn run(Args { name, args, json, host, tree }: Args) -> Result<ExitCode> {
    if tree.dump_config {
        return boot::dump(Tree::open(&tree)?.builder(Launch::default()));
    }
    let (method, args) = match &name {
        Some(name) => {
            let call = RequestedCall { id: "call".into(), name: name.clone(), arguments: json_arguments(args)? };
            ("execute", json!({"calls": [call]}).to_string())
        }
        None => ("discover", "{}".into()),
    };
    // A running host knows nothing of options that describe another tree.
    let running = match (tree == TreeOptions::default(), host.is_named()) {
        (true, _) => host.find(&Home::find()?)?,
        (false, true) => bail!(Usage("--host cannot be combined with options that describe a new host".into())),
        (false, false) => None,
    };
    let answer = match running {
        Some(host) => host.ask_once(&Request::Call { service: "tools".into(), method: method.into(), args })?,
        None => match in_new_host(&tree, method, &args)? {
            Ok(answer) => answer,
            Err(signal) => return Ok(signal),
        },
    };
    if name.is_some() { show_result(&answer, json) } else { show_list(&answer, json) }
}

/// The answer, or the exit code for the signal that came first.
fn in_new_host(options: &TreeOptions, method: &str, args: &str) -> Result<Result<String, ExitCode>> {
    let (tree, stop) = (Tree::open(options)?, Stop::on_signals()?);
    let builder = tree.builder(Launch { args: Vec::new(), stop: stop.clone() });
    let host = tree.start(builder.patch("tenon tool", FOR_ONE_CALL).strict())?;
    let (notify, stopped) = tokio::sync::oneshot::channel::<()>();
    stop.on_request(move || drop(notify));
    let call = async { Ok(Ok(host.runtime.call_json("tools", method, args, |_| true).await?.context("no result")?)) };
    tenon_sdk::block_on(future::or(call, async {
        let _ = stopped.await;
        Ok(Err(stop.wait().into()))
    }))
}

fn show_result(answer: &str, json: bool) -> Result<ExitCode> {
    let [result]: [ToolResult; 1] = serde_json::from_str(answer)?;
    match &result.error {
        _ if json => output::print(serde_json::to_string(&result)?)?,
        Some(code) => bail!("{code}: {}", result.text.trim_start_matches("Error: ")),
        None => output::print(&result.text)?,
    }
    Ok(u8::from(result.error.is_some()).into())
}

fn show_list(answer: &str, json: bool) -> Result<ExitCode> {
    let tools: Vec<ToolSpec> = serde_json::from_str(answer)?;
    let row = |tool: ToolSpec| [tool.name, tool.description.lines().next().unwrap_or_default().into()];
    let lines = if json { vec![answer.to_owned()] } else { output::table(&Vec::from_iter(tools.into_iter().map(row))) };
    lines.into_iter().try_for_each(output::print).map(|()| ExitCode::SUCCESS)
}
