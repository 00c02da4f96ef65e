//! A path as text, also one that is not UTF-8: there each stray byte is a NUL, which no path has, and two hex digits.

use serde::{Deserialize, Deserializer, Serializer};
use std::path::{Path, PathBuf};

pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02x}")));
    }
    serializer.serialize_str(&text)
}

#[cfg(unix)]
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    use serde::de::Error;
    use std::os::unix::ffi::OsStringExt;

    let text = String::deserialize(deserializer)?;
    let mut parts = text.split('\0');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let (digits, rest) = part.split_at_checked(2).ok_or_else(|| D::Error::custom("a path has a NUL"))?;
        bytes.push(u8::from_str_radix(digits, 16).map_err(D::Error::custom)?);
        bytes.extend(rest.as_bytes());
    }
    Ok(std::ffi::OsString::from_vec(bytes).into())
}

#[cfg(not(unix))]
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    PathBuf::deserialize(deserializer)
}
