//! `tenon new`.

mod files;

use crate::output::{self, Usage};
use crate::{agent, cargo};
use anyhow::{Context, Result, bail};
use files::Files;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const MAX_NAME: usize = 64;
/// Cargo or Rust has a use for these.
const RESERVED: [&str; 9] = ["alloc", "build", "core", "deps", "examples", "incremental", "proc-macro", "std", "test"];
/// What marks the manifest of a workspace that has an SDK.
const HAS_SDK: &str = "[workspace.metadata.tenon]";

#[derive(clap::Args)]
pub struct Args {
    /// Its folder. Inside one that `tenon new` made, it joins that workspace and shares its SDK
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// What to start from
    #[arg(long, value_enum, default_value_t = Kind::Tool)]
    kind: Kind,
    /// The plugin's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// A tool for the agent
    Tool,
    /// A tool with a skill, a prompt section and a view in the browser
    Card,
    /// Instructions that the model loads when it needs them
    Skill,
    /// A service for other plugins, with state that survives swaps
    Service,
    /// A gate for tool calls
    Interceptor,
    /// A model adapter
    Provider,
    /// An agent loop in place of the built-in one
    Loop,
    /// A tool in C
    C,
}

impl Kind {
    /// What a user runs next, with the templates' placeholders.
    fn commands(self) -> String {
        let (dev, attempt) = match self {
            Self::Tool => ("dev", r#"tool my_plugin '{"name":"Ada"}'"#),
            Self::Card => ("dev --profile web", r#"tool my_plugin '{"name":"Ada"}'"#),
            Self::Skill => ("dev", r#"tool skill '{"name":"my-plugin"}'"#),
            Self::Service => ("dev", r#"call my-plugin.add '{"amount":2}'"#),
            Self::Interceptor => ("dev", r#"tool skill '{"name":"top-secret"}'"#),
            Self::Provider => ("dev", "call llm.models"),
            Self::Loop => ("dev --profile web", "status"),
            Self::C => ("dev", "tool my_plugin"),
        };
        let test = if self == Self::C { "make test" } else { "cargo test" };
        format!(
            "Build it, and swap it on every save:\n\n    tenon {dev}\n\n\
             Try it from another terminal:\n\n    tenon {attempt}\n\nTest it:\n\n    {test}"
        )
    }
}

pub fn run(Args { folder: given, kind, name }: Args) -> Result<ExitCode> {
    let folder = resolve(&given)?;
    let name = choose_name(name, &folder)?;
    let workspace = folder.ancestors().skip(1).find(|above| kind != Kind::C && has_sdk(above));
    let files = Files::of(kind, &name, workspace.is_none())?.missing_from(&folder)?;
    if workspace.is_some() {
        cargo::add_member(&folder, &name)?;
    }
    files.write(&folder)?;

    let joined = workspace.map(|root| format!(", in the workspace {}", root.display())).unwrap_or_default();
    let (place, commands) = (given.display(), files::fill(&kind.commands(), &name));
    output::note(format_args!("made the plugin `{name}` in {place}{joined}; run these in that folder\n\n{commands}\n"));
    Ok(ExitCode::SUCCESS)
}

/// The folder's real place. It need not exist.
fn resolve(given: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(given).with_context(|| format!("`{}` is no folder's name", given.display()))?;
    let existing = absolute.ancestors().find(|above| above.exists()).unwrap_or(&absolute);
    anyhow::ensure!(existing.is_dir(), "{} is a file; nothing was written", existing.display());
    let real = cargo::real_path(existing)?;
    Ok(absolute.strip_prefix(existing)?.iter().fold(real, |path, part| path.join(part)))
}

fn has_sdk(folder: &Path) -> bool {
    std::fs::read_to_string(folder.join(cargo::MANIFEST)).is_ok_and(|text| text.lines().any(|it| it.trim() == HAS_SDK))
}

/// One spelling serves as the name of a crate, a plugin, a tool and a skill.
fn choose_name(given: Option<String>, folder: &Path) -> Result<String> {
    let written = given.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into());
    let name = written.to_ascii_lowercase().replace(['_', ' ', '.'], "-");
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_valid = name.split('-').all(is_word) && name.starts_with(char::is_alphabetic);
    let problem = if !is_valid || name.len() > MAX_NAME {
        format!("a name is up to {MAX_NAME} ASCII letters and digits, a letter first, with `-` between words")
    } else if agent::linked_plugins().iter().any(|plugin| plugin.name() == name) {
        "it would replace the built-in plugin of that name".into()
    } else if RESERVED.contains(&name.as_str()) || files::is_in_sdk(&name)? {
        "that name is taken by Rust, cargo or the SDK".into()
    } else {
        return Ok(name);
    };
    bail!(Usage(format!("`{written}` cannot be the plugin's name: {problem}; choose one with `--name`")))
}
