//! The tools `read`, `write`, `edit`, `glob` and `grep`.

mod change;
mod read;
mod search;
mod text;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use tenon_harness::fs::{Fs, Version};
use tenon_harness::prelude::*;
use tenon_harness::sandbox::{Escalation, Policy, Sandbox};
use tenon_harness::session::Deleted;

/// For each conversation, the content that it last read or wrote in each file. Calls that belong to none share one.
type Seen = HashMap<String, HashMap<PathBuf, String>>;

#[tenon_sdk::plugin(name = "tool-fs")]
fn apply(
    ctx: Context,
    tools: Tools,
    fs: Fs,
    sandbox: Sandbox,
    credentials: Optional<Credentials>,
    seen: State<Seen>,
) -> Result<()> {
    let files = Files { fs, sandbox, credentials, seen: seen.clone() };
    read::register(&tools, files.clone())?;
    change::register(&tools, files.clone())?;
    search::register(&tools, files)?;
    ctx.on(move |Deleted(session)| {
        seen.lock().remove(&session);
        Ok(())
    })?;
    Ok(())
}

#[derive(Clone)]
struct Files {
    fs: Fs,
    sandbox: Sandbox,
    credentials: Optional<Credentials>,
    seen: State<Seen>,
}

impl Files {
    async fn policy(&self, call: &ToolCall) -> Result<Policy> {
        self.sandbox.policy(call.clone(), Escalation::default()).await
    }

    fn note(&self, call: &ToolCall, Version { file, content }: Version) {
        self.seen.lock().entry(reader(call).into()).or_default().insert(file, content);
    }

    /// Fails unless the caller knows what it is about to change. A call that belongs to no conversation may come from
    /// another process than its read did, so it needs none.
    fn expect_seen(&self, call: &ToolCall, path: &Path, current: &Version) -> Result<()> {
        let (seen, path) = (self.seen.lock(), path.display());
        match seen.get(reader(call)).and_then(|files| files.get(&current.file)) {
            Some(content) => {
                ensure!(*content == current.content, "{path} has changed since it was read; read it again")
            }
            None => ensure!(call.agent.is_none(), "{path} exists and has not been read; read it first"),
        }
        Ok(())
    }
}

fn reader(call: &ToolCall) -> &str {
    call.agent.as_ref().map_or("", |agent| &agent.session)
}

fn card(kind: &str, title: String, content: Option<String>) -> Card {
    Card::Generic { title, kind: Some(kind.into()), content }
}
