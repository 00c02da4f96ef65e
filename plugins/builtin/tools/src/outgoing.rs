//! What happens to a result last, before the model or the log sees it.

use serde::de::DeserializeOwned;
use std::io::Write;
use std::path::{Path, PathBuf};
use tenon_harness::paths;
use tenon_harness::prelude::*;

/// Takes the known secrets out of every text in `data`.
pub fn redact<T: Serialize + DeserializeOwned>(credentials: &Credentials, data: T) -> Result<T> {
    fn walk(credentials: &Credentials, value: &mut Value, changed: &mut bool) -> Result<()> {
        match value {
            Value::String(text) => {
                if let Some(clean) = credentials.redact(text)? {
                    (*text, *changed) = (clean, true);
                }
                Ok(())
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| walk(credentials, item, changed)),
            Value::Object(fields) => fields.values_mut().try_for_each(|field| walk(credentials, field, changed)),
            _ => Ok(()),
        }
    }
    let (mut tree, mut changed) = (serde_json::to_value(&data)?, false);
    walk(credentials, &mut tree, &mut changed)?;
    Ok(if changed { serde_json::from_value(tree)? } else { data })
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
