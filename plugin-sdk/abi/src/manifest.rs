//! What a library says about itself before any of its code runs.
//!
//! The manifest is UTF-8 text in the section [`SECTION`]: the line [`MAGIC`], then one `key=value` a line. A reader
//! skips NUL bytes (padding) and keys that it does not know, so the format can grow. A later feature that must not be skipped
//! is named by `needs`, which is refused if it is unknown; there are none yet.

use std::fmt;

/// The manifest's section in ELF and PE files.
pub const SECTION: &str = ".tenon";
/// The manifest's section in the `__DATA` segment of Mach-O files.
pub const MACH_O_SECTION: &str = "__tenon";
/// The first line of every manifest.
pub const MAGIC: &str = "tenon-plugin";
/// The longest manifest, in bytes.
pub const MAX_LEN: usize = 64 * 1024;
/// The entry point of a library whose manifest names none.
pub const DEFAULT_ENTRY: &str = "tenon_plugin";

/// A parsed manifest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// `abi`: the [`VERSION`](crate::VERSION) that the plugin was built for.
    pub abi: u32,
    /// `name`: the plugin's name, and its row's id by default.
    pub name: String,
    /// `version`: a semantic version.
    pub version: String,
    /// `target`: the CPU and system, such as `x86_64-linux`. For people; a loader trusts the file's header.
    pub target: String,
    /// `panic=abort`: a panic would end the whole process.
    pub panic_aborts: bool,
    /// `entry`: the symbol of the [`Entry`](crate::Entry) function.
    pub entry: String,
    /// `inject`, repeated: the services that must be active for `apply` to run.
    pub inject: Vec<String>,
    /// `provide`, repeated: the services that it may provide.
    pub provides: Vec<String>,
    /// `intercept`, repeated: the waterfalls that it may listen to, and that fail while it is not active.
    pub intercepts: Vec<String>,
    /// `required=true`: a host does not boot without it.
    pub required: bool,
    /// `exclusive=true`: it must stop before its successor starts.
    pub exclusive: bool,
    /// `state=true`: it hands state to its successor.
    pub state: bool,
}

/// Why some bytes are no manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManifestError(String);

impl fmt::Display for ManifestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its manifest {}", self.0)
    }
}

impl std::error::Error for ManifestError {}

impl Manifest {
    /// Reads the contents of a manifest section. The caller checks `abi` and `panic_aborts`.
    pub fn parse(section: &[u8]) -> Result<Self, ManifestError> {
        Self::read(section).map_err(ManifestError)
    }

    fn read(section: &[u8]) -> Result<Self, String> {
        if section.len() > MAX_LEN {
            return Err(format!("is longer than {MAX_LEN} bytes"));
        }
        let text = str::from_utf8(section).map_err(|error| format!("is not UTF-8: {error}"))?;
        let mut lines = text.split(['\n', '\0']).filter(|line| !line.is_empty());
        if lines.next() != Some(MAGIC) {
            return Err(format!("does not start with `{MAGIC}`"));
        }
        let mut manifest = Self { version: "0.0.0".into(), entry: DEFAULT_ENTRY.into(), ..Self::default() };
        for line in lines {
            if line == MAGIC {
                return Err("describes several plugins; mark all but one as `child`".into());
            }
            let (key, value) = line.split_once('=').ok_or_else(|| format!("has a line without `=`: {line:?}"))?;
            manifest.set(key, value).map_err(|expected| format!("has `{key}` = {value:?}; expected {expected}"))?;
        }
        match (manifest.abi, manifest.name.as_str()) {
            (0, _) => Err("has no `abi`".into()),
            (_, "") => Err("has no `name`".into()),
            _ => Ok(manifest),
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
        let name = || is_name(value).then(|| value.to_owned()).ok_or(NAME_RULE);
        let flag = || value.parse::<bool>().map_err(|_| "`true` or `false`");
        match key {
            "abi" => self.abi = value.parse().map_err(|_| "a number")?,
            "name" => self.name = name()?,
            "version" => self.version = value.into(),
            "target" => self.target = value.into(),
            "panic" => self.panic_aborts = value == "abort",
            "entry" => self.entry = value.into(),
            "inject" => insert(&mut self.inject, name()?),
            "provide" => insert(&mut self.provides, name()?),
            "intercept" => insert(&mut self.intercepts, name()?),
            "required" => self.required = flag()?,
            "exclusive" => self.exclusive = flag()?,
            "state" => self.state = flag()?,
            "needs" => return Err("a feature that this host has; upgrade the host"),
            _ => {}
        }
        Ok(())
    }
}

fn insert(names: &mut Vec<String>, name: String) {
    if !names.contains(&name) {
        names.push(name);
    }
}

/// What [`is_name`] accepts, for error messages.
pub const NAME_RULE: &str = "1 to 128 letters, digits, `-`, `_`, `/` or `@`";

/// Whether `text` can name a plugin, service, event or registry.
pub fn is_name(text: &str) -> bool {
    (1..=128).contains(&text.len()) && text.chars().all(|c| c.is_alphanumeric() || "-_/@".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skips_padding_and_unknown_keys() {
        let manifest = Manifest::parse(b"tenon-plugin\nabi=1\nname=a\nlater=x\ninject=b\ninject=b\n\0\0").unwrap();
        assert_eq!((manifest.name.as_str(), manifest.inject), ("a", vec!["b".to_owned()]));
    }

    #[test]
    fn names_what_is_wrong() {
        for (text, cause) in [
            ("", "does not start"),
            ("tenon-plugin\nname=a", "no `abi`"),
            ("tenon-plugin\nabi=1", "no `name`"),
            ("tenon-plugin\nabi=1\nname=a b", "letters, digits"),
            ("tenon-plugin\nabi=1\nname=a\nstate=yes", "`true` or `false`"),
            ("tenon-plugin\nabi=1\nname=a\nneeds=later", "upgrade the host"),
            ("tenon-plugin\nabi=1\nname=a\n\0tenon-plugin\n", "several plugins"),
        ] {
            let error = Manifest::parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
