//! `tenon inspect`.

use crate::home::Home;
use crate::output;
use crate::ship::trust;
use anyhow::Result;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::ExitCode;
use tenon_loader::{LibraryFile, Signature, SignatureError};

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
        let rows = Vec::from_iter(facts.iter().flat_map(|(key, value)| rows(key, value)));
        output::print(output::table(&rows).join("\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn facts(file: &LibraryFile) -> Vec<(&'static str, Value)> {
    let (manifest, embedded) = (file.manifest(), file.embedded());
    let schema = embedded.config_schema.map(|text| serde_json::from_str(text).unwrap_or_else(|_| json!(text)));
    let defect = file.check_loadable().and_then(|()| file.check_reloadable()).err();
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
        ("helpers", Value::from_iter(file.helpers().iter().map(|helper| helper.path().display().to_string()))),
        ("swap", swap(file)),
        ("unload", unload(file)),
        ("defect", json!(defect.as_ref().map(|error| &error.cause))),
        ("remedy", json!(defect.as_ref().map(|error| &error.fix))),
        ("glibc", json!(file.glibc().map(|version| version.to_string()))),
        ("signature", signature(file)),
        ("assets", Value::from_iter(embedded.assets.iter().map(|(name, bytes)| (*name, bytes.len())))),
        ("patch", json!(embedded.patch)),
        ("config", json!(schema)),
    ]
}

/// How one build takes the place of another, as far as the file shows.
fn swap(file: &LibraryFile) -> Value {
    let declared = file.manifest().exclusive.then(|| "it is declared `exclusive`".to_owned());
    let (how, why) = match declared.or_else(|| file.stops_first()) {
        Some(reason) => ("stops first", reason),
        None if file.manifest().state => (
            "pauses",
            "it hands over state. It stops first if it has disposers, or is seen to hold a port or a lock".into(),
        ),
        None => ("overlaps", "the file shows nothing against it. It stops first once it holds a port or a lock".into()),
    };
    json!({"how": how, "why": why})
}

/// What becomes of an old build.
fn unload(file: &LibraryFile) -> Value {
    let (how, why) = match file.stays_mapped() {
        Some(reason) => ("stays mapped", reason),
        None => (
            "is unmapped",
            "the file shows nothing against it. It stays while it has a thread, and after it installs a signal handler or \
             opens another library"
                .into(),
        ),
    };
    json!({"how": how, "why": why})
}

/// `signer` and `comment` are there only if a trusted key has signed these bytes.
fn signature(file: &LibraryFile) -> Value {
    let signature = match Signature::of(file.path()) {
        Ok(signature) => signature,
        Err(SignatureError::Missing(_)) => return Value::Null,
        Err(error) => return json!({"problem": error.to_string()}),
    };
    let (key, keys) = (signature.key_id().to_string(), Home::find().and_then(|home| trust::keys(&home)));
    match keys.and_then(|keys| Ok(signature.verify(file.bytes(), &keys)?.name.clone())) {
        Ok(signer) => json!({"key": key, "signer": signer, "comment": signature.comment()}),
        Err(error) => json!({"key": key, "problem": error.to_string()}),
    }
}

/// One fact as rows of the table. A stranger's file does not get to send control codes to the terminal.
fn rows(key: &str, value: &Value) -> Vec<[String; 2]> {
    let text = |key: &str| value[key].as_str().unwrap_or_default();
    let words = match (key, value) {
        ("signature", Value::Null) => "none".into(),
        ("signature", _) if value["signer"].is_null() => format!("NOT VERIFIED: {}", text("problem")),
        ("signature", _) => format!("by {} (key {})\n{}", text("signer"), text("key"), text("comment")),
        ("swap" | "unload", _) => format!("{}: {}", text("how"), text("why")),
        ("assets", Value::Object(sizes)) => {
            sizes.iter().map(|(name, size)| format!("{name} ({size} bytes)\n")).collect()
        }
        ("config", Value::Object(_)) => format!("{value:#}"),
        _ => in_words(value).unwrap_or_default(),
    };
    let labels = std::iter::once(key).chain(std::iter::repeat(""));
    labels.zip(words.lines()).map(|(label, line)| [label.into(), line.replace(char::is_control, " ")]).collect()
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
