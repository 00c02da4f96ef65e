//! `tenon inspect`.

use crate::output;
use anyhow::Result;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::ExitCode;
use tenon_loader::LibraryFile;

#[derive(clap::Args)]
pub struct Args {
    /// A plugin's library, for any system
    file: PathBuf,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let facts = facts(&LibraryFile::read(&args.file)?);
    if args.json {
        output::print(Value::from_iter(facts))?;
    } else {
        let rows = Vec::from_iter(facts.iter().filter_map(|(key, value)| Some([(*key).to_owned(), in_words(value)?])));
        output::print(output::table(&rows).join("\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn facts(file: &LibraryFile) -> Vec<(&'static str, Value)> {
    let manifest = file.manifest();
    vec![
        ("name", json!(manifest.name)),
        ("version", json!(manifest.version)),
        ("build", json!(file.hash().short())),
        ("abi", json!(manifest.abi)),
        ("target", json!(manifest.target)),
        ("panic", json!(if manifest.panic_aborts { "abort" } else { "unwind" })),
        ("inject", json!(manifest.inject)),
        ("provides", json!(manifest.provides)),
        ("intercepts", json!(manifest.intercepts)),
        ("required", json!(manifest.required)),
        ("exclusive", json!(manifest.exclusive)),
        ("state", json!(manifest.state)),
        ("libraries", json!(file.needed())),
        ("defect", json!(file.check_loadable().err().map(|error| error.cause))),
    ]
}

/// `None` for what is not worth a line.
fn in_words(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) => Some(Vec::from_iter(items.iter().filter_map(in_words)).join(", ")),
        other => Some(other.to_string()),
    }
}
