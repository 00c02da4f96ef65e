//! Reading JSON that comes from outside. As a tree, dense text takes up to a hundred times its size.

use serde::de::{DeserializeOwned, Error as _};
use serde_json::{Error, Result};

/// The most values in one text. Keys count too.
pub const MAX_VALUES: usize = 1_000_000;
/// The most objects among them.
pub const MAX_OBJECTS: usize = 100_000;

/// Parses `text`, unless it is past the limits.
pub fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    check_size(text)?;
    serde_json::from_slice(text)
}

/// Refuses text that is past the limits, without allocating. It does not check the syntax.
pub fn check_size(text: &[u8]) -> Result<()> {
    if text.len() <= MAX_OBJECTS {
        return Ok(());
    }
    let (mut values, mut objects) = (0, 0);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => skip_string(&mut bytes),
            // One of these comes before each value but the outermost.
            b'[' | b',' | b':' => values += 1,
            b'{' => {
                values += 1;
                objects += 1;
            }
            _ => continue,
        }
        if values > MAX_VALUES || objects > MAX_OBJECTS {
            let limits = format!("{MAX_VALUES} values at most, and {MAX_OBJECTS} objects among them");
            return Err(Error::custom(format!("the JSON is too large: it may have {limits}")));
        }
    }
    Ok(())
}

fn skip_string(bytes: &mut std::slice::Iter<'_, u8>) {
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => return,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
}
