//! What a provider sends in order to get it back travels in a [`Chunk::Signature`](tenon_harness::llm::Chunk), and so
//! into the log. It is sealed with a digest of what it is valid for, so that it never goes anywhere else.
//!
//! ```
//! use tenon_adapter::seal::Digest;
//!
//! let (maker, other) = (Digest::default().with("model-1"), Digest::default().with("model-2"));
//! let seal = maker.seal("thought", "c2ln");
//! assert_eq!((maker.open(&seal), other.open(&seal)), (Some(("thought", "c2ln")), None));
//! ```

use tenon_harness::llm::ModelSettings;

/// FNV-1a, which is the same in every build.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(pub u64);

impl Default for Digest {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Digest {
    /// For what is valid in any request to the same model of the same provider.
    pub fn of_model(settings: &ModelSettings) -> Self {
        Self::default().with(&settings.provider).with("/").with(&settings.model)
    }

    /// The digest of the text so far, and then `text`.
    pub fn with(self, text: &str) -> Self {
        Self(text.bytes().fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)))
    }

    /// What is logged for `data`. `kind` must have no colon.
    pub fn seal(self, kind: &str, data: &str) -> String {
        format!("{:016x}:{kind}:{data}", self.0)
    }

    /// The kind and the data, if `seal` was made with this digest.
    pub fn open(self, seal: &str) -> Option<(&str, &str)> {
        seal.strip_prefix(&format!("{:016x}:", self.0))?.split_once(':')
    }
}
