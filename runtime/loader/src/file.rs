//! A plugin's file, read once and understood without running it.

use crate::error::{ErrorKind, Fault, LoadError};
use crate::format::{self, Facts, Format, GlibcVersion, Platform};
use crate::helper::{self, Helper};
use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tenon_abi::embedded::Embedded;
use tenon_abi::manifest::Manifest;

/// The longest library that is read: 2 GiB.
pub const MAX_FILE_LEN: u64 = 2 << 30;

/// Whether `path` ends in `.so`, `.dll` or `.dylib`, in any letter case, or is [versioned](is_versioned_name). The
/// `._NAME` in which a Mac's archive keeps a file's attributes is no library.
pub fn is_library_name(path: &Path) -> bool {
    let is_attributes = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
    let is_known = |found: &OsStr| ["so", "dll", "dylib"].iter().any(|known| found.eq_ignore_ascii_case(known));
    !is_attributes && (path.extension().is_some_and(is_known) || is_versioned_name(path))
}

/// Whether `path` ends in `.so` and numbers, as `libx.so.1.2` does.
pub fn is_versioned_name(path: &Path) -> bool {
    let is_number = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let mut parts = name.rsplit(|byte| *byte == b'.');
    parts.next().is_some_and(is_number)
        && parts.find(|part| !is_number(part)).is_some_and(|part| part.eq_ignore_ascii_case(b"so"))
        && parts.next().is_some()
}

/// The BLAKE3 hash of a file. Displays as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BuildHash(blake3::Hash);

impl BuildHash {
    /// Hashes `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes))
    }

    /// The first 8 hex digits: the build's name for people.
    pub fn short(&self) -> String {
        self.0.to_hex()[..8].to_owned()
    }
}

impl fmt::Display for BuildHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for BuildHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

/// A whole shared library in memory, plugin or not.
pub(crate) struct Image {
    pub bytes: Vec<u8>,
    hash: OnceLock<BuildHash>,
    pub facts: Facts,
}

impl Image {
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        Self::of(path, read_bytes(path).map_err(|fault| fault.of(path))?)
    }

    pub fn of(path: &Path, bytes: Vec<u8>) -> Result<Self, LoadError> {
        let facts = format::examine(&bytes).map_err(|fault| fault.of(path))?;
        Ok(Self { hash: OnceLock::new(), bytes, facts })
    }

    pub fn hash(&self) -> BuildHash {
        *self.hash.get_or_init(|| BuildHash::of(&self.bytes))
    }

    /// Whether `text` is among its constants.
    pub fn has_constant(&self, text: &str) -> bool {
        let constants = self.facts.constants.clone().and_then(|range| self.bytes.get(range));
        memchr::memmem::find(constants.unwrap_or(&self.bytes), text.as_bytes()).is_some()
    }

    pub fn check_platform(&self) -> Result<(), Fault> {
        let (platform, host) = (&self.facts.platform, Platform::host());
        if *platform == host {
            return Ok(());
        }
        let cause = format!("it was built for {platform}, and this is {host}");
        Err(Fault::new(ErrorKind::WrongPlatform, cause, format!("get a build for {host}")))
    }

    fn embedded(&self) -> Result<Embedded<'_>, Fault> {
        let section = self.bytes.get(self.facts.embedded.clone()).ok_or("their section lies outside the file");
        section.and_then(Embedded::parse).map_err(|cause| {
            let cause = format!("its embedded files cannot be read: {cause}");
            Fault::new(ErrorKind::BadManifest, cause, "copy the file again, rebuild it, or upgrade the host")
        })
    }
}

/// A plugin's bytes and what they say. Later changes to the file do not affect it.
///
/// It holds the whole file in memory; [`Mapped`](crate::Mapped) does not need it.
pub struct LibraryFile {
    path: PathBuf,
    manifest: Manifest,
    helpers: Vec<Helper>,
    pub(crate) image: Image,
}

impl LibraryFile {
    /// Reads an ELF, PE or Mach-O plugin for any platform, and the helper libraries that lie beside it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = path.as_ref();
        let image = Image::read(path)?;
        let manifest = parse_manifest(&image.facts).map_err(|fault| fault.of(path))?;
        image.embedded().map_err(|fault| fault.of(path))?;
        Ok(Self { path: path.to_owned(), manifest, helpers: helper::find_all(path, &image.facts), image })
    }

    /// The plugin that another process has read at `path`. No file is opened.
    pub fn from_bytes(path: PathBuf, bytes: Vec<u8>, helpers: Vec<Helper>) -> Result<Self, LoadError> {
        let image = Image::of(&path, bytes)?;
        let manifest = parse_manifest(&image.facts).map_err(|fault| fault.of(&path))?;
        Ok(Self { path, manifest, helpers, image })
    }

    /// Refuses a plugin that this process cannot run safely. [`Loader::map`](crate::Loader::map) checks this too.
    pub fn check_loadable(&self) -> Result<(), LoadError> {
        let (manifest, exports) = (&self.manifest, &self.image.facts.linking.exports);
        let fault = if let Err(fault) = self.image.check_platform() {
            fault
        } else if manifest.abi != tenon_abi::VERSION {
            let cause = format!("it was built for ABI {}, and this host has ABI {}", manifest.abi, tenon_abi::VERSION);
            let newer = manifest.abi > tenon_abi::VERSION;
            Fault::new(ErrorKind::WrongAbi, cause, if newer { "upgrade the host" } else { "rebuild with a newer SDK" })
        } else if manifest.panic_aborts {
            let cause = "it was built with `panic = \"abort\"`, so a panic in it would end the whole host";
            Fault::new(ErrorKind::PanicAborts, cause, "remove that setting from its Cargo profile and rebuild")
        } else if self.platform().format == Format::Elf && !exports.contains(&manifest.entry) {
            self.no_entry()
        } else {
            return Ok(());
        };
        Err(fault.of(&self.path))
    }

    pub(crate) fn no_entry(&self) -> Fault {
        let cause = format!("it does not export its entry point `{}`", self.manifest.entry);
        Fault::new(ErrorKind::NoEntry, cause, "define that function with default visibility and rebuild")
    }

    /// The path that was read.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that it lies in. For a link, that is its target's.
    pub fn folder(&self) -> PathBuf {
        let target = self.path.is_symlink().then(|| fs::canonicalize(&self.path).ok()).flatten();
        let file = target.or_else(|| std::path::absolute(&self.path).ok()).unwrap_or_default();
        file.parent().unwrap_or(&file).to_owned()
    }

    /// The very bytes that get mapped. Check a signature against these.
    pub fn bytes(&self) -> &[u8] {
        &self.image.bytes
    }

    /// What tells this build from others: the hash of [`bytes`](Self::bytes), and of its helpers' if it has any.
    pub fn hash(&self) -> BuildHash {
        if self.helpers.is_empty() {
            return self.image.hash();
        }
        let images = [&self.image].into_iter().chain(self.helpers.iter().flat_map(|helper| &helper.image));
        BuildHash::of(Vec::from_iter(images.map(|image| *image.hash().0.as_bytes())).as_flattened())
    }

    /// The hash of [`bytes`](Self::bytes) alone.
    pub fn own_hash(&self) -> BuildHash {
        self.image.hash()
    }

    /// What the plugin says about itself.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The patch, config schema and assets that it carries.
    pub fn embedded(&self) -> Embedded<'_> {
        self.image.embedded().unwrap_or_default()
    }

    /// What its header says that it runs on.
    pub fn platform(&self) -> &Platform {
        &self.image.facts.platform
    }

    /// The shared libraries that it names.
    pub fn needed(&self) -> &[String] {
        &self.image.facts.needed
    }

    /// The oldest glibc that has all the symbol versions that it uses.
    pub fn glibc(&self) -> Option<GlibcVersion> {
        self.image.facts.linking.glibc
    }

    /// The libraries that it needs, directly or not, and that were found beside it. Each comes after those it needs.
    pub fn helpers(&self) -> &[Helper] {
        &self.helpers
    }

    /// The helper that a library of this build means by `needed`.
    pub(crate) fn helper_for(&self, needed: &str) -> Option<&Helper> {
        let name = needed.rsplit('/').next().unwrap_or(needed);
        self.helpers.iter().find(|helper| helper.name == name)
    }
}

impl fmt::Debug for LibraryFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LibraryFile").field("path", &self.path).field("hash", &self.hash()).finish_non_exhaustive()
    }
}

fn parse_manifest(facts: &Facts) -> Result<Manifest, Fault> {
    let section = facts.manifest.as_deref().ok_or_else(|| {
        let fix = "mark its `apply` function with `#[tenon_sdk::plugin]`, or remove the file";
        Fault::new(ErrorKind::NotPlugin, "it is a shared library but no plugin: it has no manifest", fix)
    })?;
    Manifest::parse(section)
        .map_err(|error| Fault::new(ErrorKind::BadManifest, error.to_string(), "correct that and rebuild"))
}

/// Opens for reading, without waiting for a writer should the path have become a pipe.
pub(crate) fn open_without_blocking(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | libc::O_NOCTTY);
    options.read(true).open(path)
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, Fault> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Fault::new(ErrorKind::Missing, "it does not exist", "check the path"),
        io::ErrorKind::PermissionDenied => {
            Fault::new(ErrorKind::Unreadable, format!("it cannot be read: {error}"), "give this user read access")
        }
        _ => Fault::new(ErrorKind::Unreadable, format!("it cannot be read: {error}"), "correct that and try again"),
    };
    let length_of = |metadata: fs::Metadata| match metadata.len() {
        _ if !metadata.is_file() => {
            Err(Fault::new(ErrorKind::Unreadable, "it is no regular file", "name the library's file itself"))
        }
        length if length > MAX_FILE_LEN => {
            let cause = format!("it has {length} bytes, and the limit is {} GiB", MAX_FILE_LEN >> 30);
            Err(Fault::new(ErrorKind::TooLarge, cause, "strip its debug information"))
        }
        length => Ok(length),
    };
    // Merely opening a device or a pipe has effects, so look before, and again at what was opened.
    length_of(fs::metadata(path).map_err(unreadable)?)?;
    let file = open_without_blocking(path).map_err(unreadable)?;
    let length = length_of(file.metadata().map_err(unreadable)?)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize).map_err(|error| unreadable(error.into()))?;
    file.take(length).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}
