//! What the bytes of a shared library say, and whether they are all there.

mod dynamic;
mod elf;
mod other;
mod sectionless;

use crate::error::{ErrorKind, Fault};
use object::{Architecture, Object, ObjectKind, ObjectSection};
use std::fmt;
use std::ops::Range;
use tenon_abi::embedded;
use tenon_abi::manifest::{self, MAX_LEN};

/// A kind of library file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Linux and most other Unix systems.
    Elf,
    /// Windows.
    Pe,
    /// macOS.
    MachO,
}

/// What a library runs on. Displays as `x86_64-linux`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Platform {
    /// The kind of file.
    pub format: Format,
    /// The CPU, named as in [`std::env::consts::ARCH`].
    pub cpu: String,
    /// The system, named as in [`std::env::consts::OS`].
    pub os: &'static str,
}

impl Platform {
    /// The platform of this process.
    pub fn host() -> Self {
        let format = match () {
            () if cfg!(windows) => Format::Pe,
            () if cfg!(target_vendor = "apple") => Format::MachO,
            () => Format::Elf,
        };
        Self { format, cpu: std::env::consts::ARCH.into(), os: std::env::consts::OS }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.cpu, self.os)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Elf => "ELF",
            Self::Pe => "PE",
            Self::MachO => "Mach-O",
        })
    }
}

/// A release of glibc: major and minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GlibcVersion(pub u32, pub u32);

impl GlibcVersion {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }
}

impl fmt::Display for GlibcVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

pub(crate) struct Facts {
    pub platform: Platform,
    /// The manifest's section, cut off just past the limit.
    pub manifest: Option<Vec<u8>>,
    /// Where in the file the embedded files are.
    pub embedded: Range<usize>,
    pub needed: Vec<String>,
    /// Where in the file its constant data is, if that is known.
    pub constants: Option<Range<usize>>,
    /// Empty unless it is an ELF file.
    pub linking: dynamic::Linking,
    /// What in the file keeps the system from ever unmapping it.
    pub pin: Option<&'static str>,
}

impl Facts {
    /// The facts that all formats give in the same way.
    fn common<'a>(file: &impl Object<'a>, format: Format, os: &'static str) -> Result<Self, Fault> {
        if file.kind() != ObjectKind::Dynamic {
            return Err(Fault::foreign(format!("it is a program or an object file ({format}), not a shared library")));
        }
        let [manifest, embedded] = match format {
            Format::MachO => [manifest::MACH_O_SECTION, embedded::MACH_O_SECTION],
            Format::Elf | Format::Pe => [manifest::SECTION, embedded::SECTION],
        };
        let range_of = |section| {
            let (start, length) = file.section_by_name(section)?.file_range()?;
            Some(start as usize..start.saturating_add(length) as usize)
        };
        let manifest = file.section_by_name(manifest).map(|section| section.data()).transpose()?;
        if manifest.is_none() && is_proc_macro(file) {
            let cause = "it is a procedural macro for the Rust compiler, and no plugin";
            return Err(Fault::new(ErrorKind::ProcMacro, cause, "name a library that was built as a `cdylib`"));
        }
        if manifest.is_some_and(is_zeros) {
            return Err(half_written("its manifest"));
        }
        let needed = file.import_libraries()?.map(|library| library.map(|library| text(library.name())));
        Ok(Self {
            platform: Platform { format, cpu: cpu_name(file.architecture()), os },
            manifest: manifest.map(|bytes| bytes[..bytes.len().min(MAX_LEN + 1)].to_vec()),
            embedded: range_of(embedded).unwrap_or_default(),
            needed: needed.collect::<Result<_, _>>()?,
            constants: range_of(".rodata"),
            linking: dynamic::Linking::default(),
            pin: None,
        })
    }
}

fn is_proc_macro<'a>(file: &impl Object<'a>) -> bool {
    let mut exports = file.exports().into_iter().flatten().flatten();
    exports.any(|export| export.name().into_name().is_some_and(|name| text(name).contains("rustc_proc_macro_decls")))
}

pub(crate) fn examine(bytes: &[u8]) -> Result<Facts, Fault> {
    match bytes {
        [] => Err(Fault::incomplete(ErrorKind::Empty, "it is empty")),
        [0x7f, b'E', b'L', b'F', 1, ..] => elf::examine::<object::elf::FileHeader32<_>>(bytes),
        [0x7f, b'E', b'L', b'F', ..] => elf::examine::<object::elf::FileHeader64<_>>(bytes),
        [b'M', b'Z', ..] => other::examine_pe(bytes),
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] => other::examine_mach_o(bytes),
        [0xca, 0xfe, 0xba, 0xbe, ..] => other::examine_universal(bytes),
        _ if b"\x7fELF".starts_with(bytes) => Err(truncated(bytes, 64)),
        [0x7f, b'E', b'L', rest @ ..] | [0x7f, b'E', rest @ ..] | [0x7f, rest @ ..] | rest
            if is_zeros(&rest[..rest.len().min(BLOCK / 2)]) =>
        {
            Err(half_written("its header"))
        }
        _ => {
            let start = bytes[..bytes.len().min(16)].escape_ascii();
            Err(Fault::foreign(format!("it is no shared library: it starts with \"{start}\"")))
        }
    }
}

impl From<object::Error> for Fault {
    fn from(error: object::Error) -> Self {
        Self::incomplete(ErrorKind::Foreign, format!("it is a damaged library: {error}"))
    }
}

fn cpu_name(architecture: Architecture) -> String {
    match architecture {
        Architecture::I386 => "x86".into(),
        other => format!("{other:?}").to_lowercase(),
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The unit in which a file system leaves holes.
const BLOCK: usize = 4096;

fn is_zeros(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().all(|&byte| byte == 0)
}

fn truncated(bytes: &[u8], expected: u64) -> Fault {
    let cause = format!("it is truncated: it has {} bytes of at least {expected}", bytes.len());
    Fault::incomplete(ErrorKind::Truncated, cause)
}

fn half_written(part: &str) -> Fault {
    Fault::incomplete(ErrorKind::HalfWritten, format!("it is half-written: there are only zeros in place of {part}"))
}

/// The part of the file that a header points to.
fn part(bytes: &[u8], (offset, length): (u64, u64)) -> Result<&[u8], Fault> {
    match offset.saturating_add(length) {
        _ if length == 0 => Ok(&[]),
        end if end > bytes.len() as u64 => Err(truncated(bytes, end)),
        end => Ok(&bytes[offset as usize..end as usize]),
    }
}

/// Refuses a hole in a part that never has long runs of zeros, such as code. Holes in plain data cannot be told.
fn check_dense(bytes: &[u8], range: (u64, u64), name: &str) -> Result<(), Fault> {
    /// A table may end in this many zeros, next to data that is zeros too.
    const SLACK: usize = 256;
    /// An empty table may be one entry of zeros.
    const NULL_ENTRY: usize = 24;
    let dense = part(bytes, range)?;
    let (start, end) = (range.0 as usize, range.0 as usize + dense.len());
    let mut blocks = (start / BLOCK * BLOCK..end).step_by(BLOCK).map(|block| block..bytes.len().min(block + BLOCK));
    let is_hole = |block: Range<usize>| {
        block.end.min(end).saturating_sub(block.start.max(start)) >= SLACK && is_zeros(&bytes[block])
    };
    if dense.len() > NULL_ENTRY && (is_zeros(dense) || blocks.any(is_hole)) {
        return Err(half_written(&format!("some of its section `{name}`")));
    }
    Ok(())
}
