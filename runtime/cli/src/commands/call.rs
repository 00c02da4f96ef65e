//! `tenon call`.

use crate::control::{HostOptions, MAX_MESSAGE, Request};
use crate::output::{self, Usage};
use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use std::io::{self, Read};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// What to call, such as greeter.greet
    #[arg(value_name = "SERVICE.METHOD", value_parser = parse_target)]
    target: (String, String),
    /// The arguments by name, such as '{"name":"Ada"}', or `-` to read them from stdin
    #[arg(value_name = "JSON")]
    args: Option<String>,
    #[command(flatten)]
    host: HostOptions,
}

fn parse_target(target: &str) -> Result<(String, String), &'static str> {
    let parts = target.split_once('.').filter(|(service, method)| !service.is_empty() && !method.is_empty());
    parts.map(|(service, method)| (service.into(), method.into())).ok_or("expected a service, a dot and a method")
}

pub fn run(Args { target: (service, method), args, host }: Args) -> Result<ExitCode> {
    let request = Request::Call { service, method, args: json_arguments(args)? };
    host.require()?.ask(&request, output::print)?.into_iter().try_for_each(output::print)?;
    Ok(ExitCode::SUCCESS)
}

/// The JSON object that a command's argument stands for.
pub fn json_arguments(given: Option<String>) -> Result<String> {
    let json = match given {
        None => "{}".to_owned(),
        Some(dash) if dash == "-" => {
            let text = io::read_to_string(io::stdin().take(MAX_MESSAGE as u64)).context("cannot read stdin")?;
            ensure!(text.len() < MAX_MESSAGE, "the arguments may be {} MiB at most", MAX_MESSAGE >> 20);
            text.trim_start_matches('\u{feff}').to_owned()
        }
        Some(json) => json,
    };
    let cause = match serde_json::from_str::<IgnoredAny>(&json) {
        Ok(_) if json.trim_start().starts_with('{') => return Ok(json),
        Ok(_) => "they go by name".to_owned(),
        Err(error) => error.to_string(),
    };
    bail!(Usage(format!("the arguments must be a JSON object, such as '{{\"name\":\"Ada\"}}': {cause}")))
}
