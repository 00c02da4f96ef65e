//! PE and Mach-O files.

use super::{Facts, Format, check_dense, cpu_name, half_written, is_zeros, part, truncated};
use crate::error::Fault;
use object::read::macho::{FatArch, MachOFatFile32};
use object::{File, Object, ObjectSection, ObjectSegment, SectionKind};

/// No library of either format is shorter.
const MIN_LEN: u64 = 1024;

pub(super) fn examine_pe(bytes: &[u8]) -> Result<Facts, Fault> {
    let file = parse_complete(bytes)?;
    for section in file.sections().filter(|section| matches!(section.name(), Ok(".reloc" | ".pdata"))) {
        check_dense(bytes, section.file_range().unwrap_or_default(), section.name()?)?;
    }
    Facts::common(&file, Format::Pe, "windows")
}

pub(super) fn examine_mach_o(bytes: &[u8]) -> Result<Facts, Fault> {
    let file = parse_complete(bytes)?;
    for segment in file.segments().filter(|segment| segment.name() == Ok(Some("__LINKEDIT"))) {
        if is_zeros(segment.data()?) {
            return Err(half_written("its linking tables"));
        }
    }
    let mut facts = Facts::common(&file, Format::MachO, "macos")?;
    facts.pin = file.section_by_name("__thread_vars").map(|_| "macOS keeps a library that has thread-local variables");
    Ok(facts)
}

/// Of a file for several CPUs, examines the part for this one, or else the first.
pub(super) fn examine_universal(bytes: &[u8]) -> Result<Facts, Fault> {
    let foreign = || Fault::foreign("it is no shared library");
    let parts = MachOFatFile32::parse(bytes).map_err(|_| foreign())?.arches();
    let native = parts.iter().find(|part| cpu_name(part.architecture()) == std::env::consts::ARCH);
    let range = native.or(parts.first()).ok_or_else(foreign)?.file_range();
    let (facts, offset) = (examine_mach_o(part(bytes, range)?)?, range.0 as usize);
    Ok(Facts {
        embedded: facts.embedded.start.saturating_add(offset)..facts.embedded.end.saturating_add(offset),
        ..facts
    })
}

fn parse_complete(bytes: &[u8]) -> Result<File<'_>, Fault> {
    let file = File::parse(bytes).map_err(|error| match bytes.len().checked_sub(MIN_LEN as usize) {
        None => truncated(bytes, MIN_LEN),
        Some(tail) if is_zeros(&bytes[tail..]) => half_written("its end"),
        Some(_) => error.into(),
    })?;
    for segment in file.segments() {
        part(bytes, segment.file_range())?;
    }
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
        check_dense(bytes, section.file_range().unwrap_or_default(), section.name().unwrap_or("code"))?;
    }
    Ok(file)
}
