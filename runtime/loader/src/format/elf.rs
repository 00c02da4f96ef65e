//! ELF files. glibc trusts them, and crashes on one that is incomplete.

use super::{Facts, Format, check_dense, dynamic, half_written, is_zeros, part, sectionless, text};
use crate::error::Fault;
use object::Endianness;
use object::elf;
use object::read::elf::{ElfFile, FileHeader, ProgramHeader, SectionHeader};

pub(super) fn examine<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Facts, Fault> {
    check_complete::<Elf>(bytes)?;
    let file = ElfFile::<Elf>::parse(bytes)?;
    let os = match file.elf_header().e_ident().os_abi {
        elf::ELFOSABI_FREEBSD => "freebsd",
        elf::ELFOSABI_NONE if cfg!(all(unix, not(target_vendor = "apple"))) => std::env::consts::OS,
        elf::ELFOSABI_NONE | elf::ELFOSABI_GNU => "linux",
        _ => "unix",
    };
    let mut facts = Facts::common(&file, Format::Elf, os)?;
    facts.linking = dynamic::read(&file)?;
    facts.needed = facts.linking.needed.iter().map(|needed| needed.name.clone()).collect();
    facts.pin = facts.linking.is_nodelete.then_some("it was linked with `-z nodelete` (NODELETE)");
    if file.elf_section_table().is_empty() {
        facts.manifest = sectionless::find_manifest(bytes, &facts.linking.exports)?;
        if facts.manifest.is_some() {
            facts.embedded = sectionless::find_embedded(bytes)?;
        }
    }
    Ok(facts)
}

fn check_complete<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<(), Fault> {
    let header_bytes = part(bytes, (0, size_of::<Elf>() as u64))?;
    // The header's last field is 0 only in a file without sections, and its segments follow at once.
    if is_zeros(&bytes[header_bytes.len() - 2..bytes.len().min(header_bytes.len() + 8)]) {
        return Err(half_written("its header"));
    }
    let header = Elf::parse(bytes)?;
    let endian = header.endian()?;
    let table =
        |offset: Elf::Word, count: u64, entry_size: usize| part(bytes, (offset.into(), count * entry_size as u64));
    let entry_size = size_of::<Elf::SectionHeader>();
    let section_table = table(header.e_shoff(endian), header.e_shnum(endian).into(), entry_size)?;
    table(header.e_phoff(endian), header.e_phnum(endian).into(), size_of::<Elf::ProgramHeader>())?;
    if section_table.chunks(entry_size).skip(1).any(is_zeros) {
        return Err(half_written("its section table"));
    }
    for segment in header.program_headers(endian, bytes)? {
        part(bytes, segment.file_range(endian))?;
    }
    let headers = header.section_headers(endian, bytes)?;
    if let Some(names) = header.section_strings_index(endian, bytes).ok().and_then(|index| headers.get(index.0)) {
        let names = part(bytes, names.file_range(endian).unwrap_or_default())?;
        if names.len() < 2 || names.windows(8).any(is_zeros) {
            return Err(half_written("its section names"));
        }
    }
    let sections = header.sections(endian, bytes)?;
    for section in sections.iter() {
        let Some(range) = section.file_range(endian) else { continue };
        let (contents, name) = (part(bytes, range)?, text(sections.section_name(endian, section)?));
        let flags = section.sh_flags(endian).0;
        let dense = match section.sh_type(endian) {
            elf::SHT_DYNAMIC if is_zeros(contents) => return Err(half_written("its dynamic table")),
            elf::SHT_REL | elf::SHT_RELA | elf::SHT_DYNSYM | elf::SHT_STRTAB | elf::SHT_GNU_HASH => true,
            _ => flags & elf::SHF_EXECINSTR.0 != 0 || name.starts_with(".eh_frame") || name == ".gcc_except_table",
        };
        if dense && flags & elf::SHF_ALLOC.0 != 0 {
            check_dense(bytes, range, &name)?;
        }
    }
    Ok(())
}
