//! What happens to a result last, before the model or the log sees it.

use serde::de::DeserializeOwned;
use std::io::Write;
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;

/// Takes the known secrets out of every text in a result.
pub fn redact(credentials: &Credentials, result: ToolResult) -> Result<ToolResult> {
    let ToolResult { mut text, mut value, error, mut meta, card, context, concludes_turn } = result;
    redact_text(credentials, &mut text)?;
    meta.iter_mut().chain([&mut value]).try_for_each(|tree| redact_tree(credentials, tree))?;
    let card = card.map(|card| redacted(credentials, card)).transpose()?;
    let context = context.into_iter().map(|message| redacted(credentials, message)).collect::<Result<_>>()?;
    Ok(ToolResult { text, value, error, meta, card, context, concludes_turn })
}

fn redacted<T: Serialize + DeserializeOwned>(credentials: &Credentials, data: T) -> Result<T> {
    let mut tree = serde_json::to_value(data)?;
    redact_tree(credentials, &mut tree)?;
    Ok(serde_json::from_value(tree)?)
}

fn redact_tree(credentials: &Credentials, tree: &mut Value) -> Result<()> {
    match tree {
        Value::String(text) => redact_text(credentials, text),
        Value::Array(items) => items.iter_mut().try_for_each(|item| redact_tree(credentials, item)),
        Value::Object(fields) => std::mem::take(fields).into_iter().try_for_each(|(mut key, mut field)| {
            redact_text(credentials, &mut key)?;
            redact_tree(credentials, &mut field)?;
            fields.insert(key, field);
            Ok(())
        }),
        _ => Ok(()),
    }
}

fn redact_text(credentials: &Credentials, text: &mut String) -> Result<()> {
    credentials.redact(text).map(|clean| clean.into_iter().for_each(|clean| *text = clean))
}

/// Saves `text` in a private file in `folder`, and gives its start and end with the file's path.
pub fn spill(text: &str, limit: usize, folder: Result<PathBuf>) -> String {
    let head = (0..=limit / 2).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let tail = (text.len() - limit / 4..).find(|at| text.is_char_boundary(*at)).unwrap_or(text.len());
    let rest = match folder.and_then(|folder| save(text, &folder.join("spill"))) {
        Ok(path) => format!("the whole text is in {}", path.display()),
        Err(error) => format!("the whole text could not be saved: {error:#}"),
    };
    format!("{}\n[… {} bytes left out; {rest} …]\n{}", &text[..head], tail - head, &text[tail..])
}

fn save(text: &str, folder: &Path) -> Result<PathBuf> {
    paths::create_private_folder(folder)?;
    let mut file = tempfile::Builder::new().prefix("result-").suffix(".txt").tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    Ok(file.keep()?.1)
}
