//! Secrets by name. A config names a secret and never holds it.
//!
//! ```
//! use tenon_harness::credentials::Secret;
//! use tenon_harness::prelude::*;
//!
//! fn key(credentials: &Credentials) -> Result<Secret> {
//!     match credentials.resolve("MAPS_API_KEY")? {
//!         Some(key) => Ok(key),
//!         None => bail!("there is no key. {}", credentials.describe("MAPS_API_KEY")?.advice),
//!     }
//! }
//! ```

use tenon_sdk::prelude::*;

/// Finds and stores secrets.
#[tenon_sdk::service(name = "credentials", rebindable)]
pub trait CredentialsService {
    /// The secret, unless it is absent or empty. Ask at each use, since it can change.
    fn resolve(&self, name: &str) -> Result<Option<Secret>>;
    /// Where it comes from, without its value.
    fn describe(&self, name: &str) -> Result<Origin>;
    /// Stores it.
    fn set(&self, name: &str, value: Secret) -> Result<()>;
    /// Removes what was stored.
    fn unset(&self, name: &str) -> Result<()>;
    /// `text` without the known secrets, if it has any.
    fn redact(&self, text: &str) -> Option<String>;
}

/// A value that does not print.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Secret(String);

impl Secret {
    /// Wraps a value.
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    /// The value.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("[redacted]")
    }
}

/// Where a secret comes from.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// `environment` or a file's path; nothing if it is absent.
    pub source: Option<String>,
    /// Whether storing another would take effect.
    pub writable: bool,
    /// How to set it, for an error message.
    pub advice: String,
}
