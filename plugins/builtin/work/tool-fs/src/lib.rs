//! The tools `read`, `write`, `edit`, `glob` and `grep`.

mod change;
mod diff;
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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Whether a call that belongs to no conversation may change a file that has not been read. It is for a host that
    /// lasts for one call.
    change_unread: bool,
}

#[tenon_sdk::plugin(name = "tool-fs")]
fn apply(
    ctx: Context,
    tools: Tools,
    fs: Fs,
    sandbox: Sandbox,
    credentials: Optional<Credentials>,
    seen: State<Seen>,
    Config(Settings { change_unread }): Config<Settings>,
) -> Result<()> {
    let files = Files { fs, sandbox, credentials, seen: seen.clone(), change_unread };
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
    change_unread: bool,
}

impl Files {
    async fn policy(&self, call: &ToolCall) -> Result<Policy> {
        self.sandbox.policy(call.clone(), Escalation::default()).await
    }

    fn note(&self, call: &ToolCall, Version { file, content }: Version) {
        self.seen.lock().entry(reader(call).into()).or_default().insert(file, content);
    }

    /// Fails unless the caller knows what it is about to change.
    fn expect_seen(&self, call: &ToolCall, path: &Path, current: &Version) -> Result<()> {
        let (seen, path) = (self.seen.lock(), path.display());
        match seen.get(reader(call)).and_then(|files| files.get(&current.file)) {
            Some(content) => {
                ensure!(*content == current.content, "{path} has changed since it was read; read it again")
            }
            None => ensure!(
                self.change_unread && call.agent.is_none(),
                "{path} exists and has not been read; read it first"
            ),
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
