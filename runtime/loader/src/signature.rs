//! Signatures in the minisign format: `FILE.minisig` lies beside `FILE`.

use crate::file::open_without_blocking;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

pub(crate) const SIGNATURE_EXTENSION: &str = "minisig";
/// The longest file that is read as a key or a signature.
pub const MAX_SIGNATURE_LEN: u64 = 16 * 1024;

/// Where the signature of `file` is.
pub fn signature_path(file: &Path) -> PathBuf {
    let mut path = file.as_os_str().to_owned();
    path.push(format!(".{SIGNATURE_EXTENSION}"));
    path.into()
}

/// The number by which a signature names its key. Its owner chooses it, so it proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyId(u64);

impl KeyId {
    /// Keys and signatures both start with two bytes for the algorithm, and then this.
    fn in_line(base64: &str) -> Option<Self> {
        Some(Self(u64::from_le_bytes(BASE64_STANDARD.decode(base64).ok()?.get(2..10)?.try_into().ok()?)))
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016X}", self.0)
    }
}

/// A public key, and what the user calls it. Displays as `NAME (key ID)`.
#[derive(Clone, Debug)]
pub struct PublicKey {
    /// What the user calls it.
    pub name: String,
    id: KeyId,
    base64: String,
    key: minisign_verify::PublicKey,
}

impl PublicKey {
    /// Takes the text of a public key's file, or just its line of Base64.
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
        let line = lines.find(|line| !line.starts_with("untrusted comment:")).unwrap_or_default();
        match (minisign_verify::PublicKey::from_base64(line), KeyId::in_line(line), lines.next()) {
            (Ok(key), Some(id), None) => Ok(Self { name: name.into(), id, base64: line.into(), key }),
            _ => Err("it is no minisign public key, which is one line of 56 characters that starts with `RW`".into()),
        }
    }

    /// Reads a key's file. The file's name, without its extension, is the key's.
    pub fn read(path: &Path) -> Result<Self, String> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let key = read_text(path).map_err(|error| error.to_string()).and_then(|text| Self::parse(&name, &text));
        key.map_err(|cause| format!("{}: {cause}", path.display()))
    }

    /// The `.pub` files in `folder`, sorted. A folder that does not exist has none.
    pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, String> {
        let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut files: Vec<PathBuf> = match listed {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.is_symlink() => Vec::new(),
            listed => listed.map_err(|error| format!("{}: {error}", folder.display()))?,
        };
        files.retain(|file| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pub")));
        files.sort();
        Ok(files)
    }

    /// Its id.
    pub fn id(&self) -> KeyId {
        self.id
    }

    /// The key itself, as one line.
    pub fn base64(&self) -> &str {
        &self.base64
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (key {})", self.name, self.id)
    }
}

/// A signature that has been read and not yet verified.
pub struct Signature {
    key_id: KeyId,
    signature: minisign_verify::Signature,
    text: String,
}

impl Signature {
    /// Reads the signature that lies beside `file`.
    pub fn of(file: &Path) -> Result<Self, SignatureError> {
        let path = signature_path(file);
        let text = read_text(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => SignatureError::Missing(path.clone()),
            _ => SignatureError::Unreadable(path.clone(), error.to_string()),
        })?;
        match (minisign_verify::Signature::decode(&text), text.lines().nth(1).and_then(KeyId::in_line)) {
            (Ok(signature), Some(key_id)) => Ok(Self { key_id, signature, text }),
            _ => Err(SignatureError::Unreadable(path, "it is no minisign signature".into())),
        }
    }

    /// What its file holds.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The key that it claims to be from.
    pub fn key_id(&self) -> KeyId {
        self.key_id
    }

    /// The comment that was signed together with the file.
    pub fn comment(&self) -> &str {
        self.signature.trusted_comment()
    }

    /// The one of `keys` that has signed `bytes`.
    pub fn verify<'k>(&self, bytes: &[u8], keys: &'k [PublicKey]) -> Result<&'k PublicKey, SignatureError> {
        let claimed = || keys.iter().filter(|key| key.id == self.key_id);
        let first = claimed().next().ok_or(SignatureError::UnknownKey(self.key_id))?;
        // Signatures of the whole file and not of its hash, which minisign made before 0.10, are as sound.
        let signer = claimed().find(|key| key.key.verify(bytes, &self.signature, true).is_ok());
        signer.ok_or_else(|| SignatureError::Mismatch(first.to_string()))
    }
}

/// Why a file does not count as signed. Displays as `CAUSE; FIX`, calling the file "it".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SignatureError {
    /// There is no signature at this path.
    Missing(PathBuf),
    /// What is at this path is no signature, for this reason.
    Unreadable(PathBuf, String),
    /// Its key is not among the trusted ones.
    UnknownKey(KeyId),
    /// The trusted key that it names did not sign these bytes.
    Mismatch(String),
}

impl fmt::Display for SignatureError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const AGAIN: &str = "get the file and its signature from its maker again";
        match self {
            Self::Missing(path) => write!(f, "it is not signed; put its maker's signature at {}", path.display()),
            Self::Unreadable(path, cause) => write!(f, "{} cannot be read: {cause}; {AGAIN}", path.display()),
            Self::UnknownKey(id) => {
                write!(f, "it is signed with key {id}, which is not trusted; if you trust its maker, add their key")
            }
            Self::Mismatch(key) => write!(f, "its signature by {key} does not match its bytes; {AGAIN}"),
        }
    }
}

impl std::error::Error for SignatureError {}

fn read_text(path: &Path) -> io::Result<String> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_SIGNATURE_LEN {
        return Err(io::Error::other(format!("it is no regular file of at most {MAX_SIGNATURE_LEN} bytes")));
    }
    io::read_to_string(open_without_blocking(path)?.take(MAX_SIGNATURE_LEN))
}
