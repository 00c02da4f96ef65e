//! The tools `write` and `edit`.

use crate::diff::{self, Lines};
use crate::{Files, card, text};
use std::path::{Path, PathBuf};
use tenon_harness::fs::Text;
use tenon_harness::prelude::*;
use tenon_harness::sandbox::Escalation;
use tenon_harness::tools::Diff;

const REDACTED: &str = "[redacted]";

/// Create a file and its folders, or replace all of a file that you have read. Its line endings are kept.
#[derive(Deserialize, JsonSchema)]
struct Write {
    /// The file.
    file_path: PathBuf,
    /// Its whole text.
    content: String,
    #[serde(flatten)]
    escalation: Escalation,
}

/// Replace text in a file that you have read.
#[derive(Deserialize, JsonSchema)]
struct Edit {
    /// The file.
    file_path: PathBuf,
    /// The exact text to replace, without line numbers. It must occur once, unless `replace_all` is set.
    old_string: String,
    /// What to put in its place.
    new_string: String,
    /// Replace every occurrence.
    replace_all: Option<bool>,
    #[serde(flatten)]
    escalation: Escalation,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Changed {
    /// What was done.
    summary: String,
    /// Each run of lines that changed, and a few around it.
    diffs: Vec<Diff>,
    /// Nothing if the file has too many lines to compare.
    lines: Option<Lines>,
}

impl Changed {
    fn card(&self, title: String) -> Card {
        match self.lines {
            Some(_) => Card::Diff { title, diffs: self.diffs.clone() },
            None => card("edit", title, Some("The file has too many lines to compare.".into())),
        }
    }
}

pub fn register(tools: &Tools, files: Files) -> Result<()> {
    let for_edit = files.clone();
    let write = Tool::with_call("write", async move |Write { file_path, content, escalation }, call: Call| {
        let rewrite = |old: Option<&str>| match old {
            Some(old) => Ok((text::in_style_of(old, &content), "Replaced".to_owned())),
            None => Ok((content.clone(), "Created".to_owned())),
        };
        change(&files, &call, &file_path, escalation, rewrite).await
    });
    let write = write.call_card(|write| card("edit", title("Write", &write.file_path), None));
    let write = write.result_card(|write, changed| changed.card(title("Write", &write.file_path)));
    let write = write.meta(|_, changed| json!({"lines": changed.lines}));
    tools.register(write.render(|_, changed| changed.summary.clone()))?;

    let edit = Tool::with_call("edit", async move |edit: Edit, call: Call| {
        let replace = |old: Option<&str>| {
            let (old, all) = (old.context("there is no such file")?, edit.replace_all == Some(true));
            let (new, count) = text::replace(old, &edit.old_string, &edit.new_string, all)?;
            Ok((new, if count == 1 { "Edited".into() } else { format!("Replaced {count} occurrences in") }))
        };
        change(&for_edit, &call, &edit.file_path, edit.escalation.clone(), replace).await
    });
    let edit = edit.validate(|Edit { old_string, new_string, .. }| {
        ensure!(!old_string.is_empty(), "`old_string` is empty; to create a file, use `write`");
        ensure!(old_string != new_string, "`old_string` and `new_string` are the same");
        Ok(())
    });
    let edit = edit.call_card(|Edit { file_path, old_string, new_string, .. }| {
        let (diffs, _) = diff::hunks(file_path, Some(old_string), new_string).unwrap_or_default();
        Card::Diff { title: title("Edit", file_path), diffs }
    });
    let edit = edit.result_card(|edit, changed| changed.card(title("Edit", &edit.file_path)));
    let edit = edit.meta(|_, changed| json!({"lines": changed.lines}));
    tools.register(edit.render(|_, changed| changed.summary.clone()))
}

/// `rewrite` gives the new text, and the words that go before the path in the summary.
async fn change(
    files: &Files,
    call: &ToolCall,
    path: &Path,
    escalation: Escalation,
    rewrite: impl FnOnce(Option<&str>) -> Result<(String, String)>,
) -> Result<Changed> {
    let policy = files.sandbox.policy(call.clone(), escalation).await?;
    let old = files.fs.load(policy.clone(), path.into()).await?;
    old.as_ref().map(|old| files.expect_seen(call, path, &old.version)).transpose()?;
    let is_shared = old.as_ref().is_some_and(|old| has_other_names(&old.version.file));
    let (old, over) = old.map(|Text { text, version }| (text, version.content)).unzip();
    let (new, done) = rewrite(old.as_deref()).with_context(|| format!("cannot change {}", path.display()))?;
    // The model was shown a marker in place of each known key, and must not write that back over the key.
    if let (Some(old), Some(credentials)) = (&old, files.credentials.get())
        && new.matches(REDACTED).count() > old.matches(REDACTED).count()
        && credentials.redact(old)?.is_some()
    {
        bail!("{} holds a key that you were shown as {REDACTED}; `edit` the text around it", path.display());
    }
    let (diffs, lines) = diff::hunks(path, old.as_deref(), &new).unzip();
    files.note(call, files.fs.write(policy, path.into(), new, over).await?);
    let note = if is_shared { "\n[it had other hard links, which keep the old text]" } else { "" };
    Ok(Changed { summary: title(&done, path) + note, diffs: diffs.unwrap_or_default(), lines })
}

#[cfg(unix)]
fn has_other_names(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::nlink(&found) > 1)
}

/// The standard library cannot tell here.
#[cfg(not(unix))]
fn has_other_names(_: &Path) -> bool {
    false
}

fn title(verb: &str, path: &Path) -> String {
    format!("{verb} {}", path.display())
}
