//! The server binds thinking to the model, prompt, tools and messages before it, and refuses it behind any others.
//! So its signature is stored with a digest of those, and it is left out after a swap of a tool or a compaction.

use tenon_adapter::json::quoted;

/// FNV-1a, which is the same in every build.
#[derive(Clone, Copy)]
pub struct Digest(pub u64);

impl Default for Digest {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Digest {
    pub fn with(self, text: &str) -> Self {
        Self(text.bytes().fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)))
    }

    /// What is logged as the signature of a block of this type.
    pub fn seal(self, kind: &str, signature: &str) -> String {
        format!("{:016x}:{kind}:{signature}", self.0)
    }

    /// The block to send back, if it was made behind the same bytes.
    pub fn unseal(self, thinking: &str, seal: &str) -> Option<String> {
        let (kind, signature) = seal.strip_prefix(&format!("{:016x}:", self.0))?.split_once(':')?;
        let signature = quoted(signature);
        Some(match kind {
            "redacted_thinking" => format!(r#"{{"type":"redacted_thinking","data":{signature}}}"#),
            _ => format!(r#"{{"type":"thinking","thinking":{},"signature":{signature}}}"#, quoted(thinking)),
        })
    }
}
