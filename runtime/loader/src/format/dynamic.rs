//! The dynamic table of an ELF file, read as the system's loader reads it: through segments, with no need of sections.

use super::{GlibcVersion, text};
use crate::error::{ErrorKind, Fault};
use object::read::elf::{Dyn, ElfFile, FileHeader, GnuHashTable, HashTable, ProgramHeader, Sym};
use object::{Endianness, Pod, U16, elf, pod};

/// What a library asks of the system's loader. Each `at` is an offset in the file.
#[derive(Default)]
pub(crate) struct Linking {
    pub needed: Vec<Named>,
    /// Folders in which it asks for the needed libraries to be sought.
    pub search_path: Vec<String>,
    /// The entries that say which versions it needs of a library's symbols.
    pub versioned: Vec<Named>,
    /// The entry with the library's own name.
    pub soname_at: Option<usize>,
    /// The address of the table of strings, from which every name's offset counts.
    pub strings_address: u64,
    pub imports: Vec<Import>,
    pub exports: Vec<String>,
    /// The symbols of which glibc keeps only the first definition that a process ever sees.
    pub unique_symbols: Vec<Named>,
    pub glibc: Option<GlibcVersion>,
    pub is_nodelete: bool,
    /// The loader writes into its code.
    pub has_text_relocations: bool,
    /// How many bytes it takes of the small block of thread-local storage that a process reserves at its start.
    pub static_tls: u64,
}

/// An entry that names a library or a symbol.
pub(crate) struct Named {
    pub name: String,
    pub at: usize,
}

/// A symbol that another library has to define.
pub(crate) struct Import {
    pub name: String,
    pub at: usize,
    /// It is not optional, and nothing says which library has it.
    pub is_unattributed: bool,
}

struct Table<'a, Elf: FileHeader> {
    file: &'a ElfFile<'a, Elf>,
    entries: &'a [Elf::Dyn],
}

pub(super) fn read<'a, Elf: FileHeader<Endian = Endianness>>(file: &'a ElfFile<'a, Elf>) -> Result<Linking, Fault> {
    let (endian, bytes) = (file.endian(), file.data());
    let mut segments = file.elf_program_headers().iter();
    let entries = segments.find_map(|segment| segment.dynamic(endian, bytes).transpose()).ok_or_else(damaged)??;
    let end = entries.iter().position(|entry| entry.tag(endian) == elf::DT_NULL).ok_or_else(damaged)?;
    let table = Table { file, entries: &entries[..end] };

    let strings_address = table.value(elf::DT_STRTAB).ok_or_else(damaged)?;
    let mut linking = Linking { strings_address, ..Linking::default() };
    table.read_entries(&mut linking)?;
    table.read_versions(&mut linking)?;
    table.read_symbols(&mut linking)?;
    Ok(linking)
}

fn damaged() -> Fault {
    Fault::incomplete(ErrorKind::Foreign, "it is a damaged library: its dynamic table cannot be read")
}

impl<'a, Elf: FileHeader<Endian = Endianness>> Table<'a, Elf> {
    fn value(&self, tag: elf::DynamicTag) -> Option<u64> {
        let endian = self.file.endian();
        self.entries.iter().find(|entry| entry.tag(endian) == tag).map(|entry| entry.val(endian))
    }

    /// The bytes from the address that `tag` gives to the end of their segment.
    fn part(&self, tag: elf::DynamicTag) -> Option<&'a [u8]> {
        let (endian, address) = (self.file.endian(), self.value(tag)?);
        let mut loaded = self.file.elf_program_headers().iter().filter(|it| it.p_type(endian) == elf::PT_LOAD);
        loaded.find_map(|segment| {
            let start = address.checked_sub(segment.p_vaddr(endian).into())?;
            segment.data(endian, self.file.data()).ok()?.get(start as usize..).filter(|rest| !rest.is_empty())
        })
    }

    fn strings(&self) -> Result<impl Fn(u64) -> Result<String, Fault>, Fault> {
        let strings = self.part(elf::DT_STRTAB).ok_or_else(damaged)?;
        Ok(move |offset: u64| {
            let rest = strings.get(offset as usize..).ok_or_else(damaged)?;
            let string = std::ffi::CStr::from_bytes_until_nul(rest).map_err(|_| damaged())?;
            Ok(text(string.to_bytes()))
        })
    }

    fn offset_of<T>(&self, item: &T) -> usize {
        std::ptr::from_ref(item).addr() - self.file.data().as_ptr().addr()
    }

    fn read_entries(&self, linking: &mut Linking) -> Result<(), Fault> {
        let (endian, string) = (self.file.endian(), self.strings()?);
        for entry in self.entries {
            let (value, at) = (entry.val(endian), self.offset_of(entry));
            match entry.tag(endian) {
                elf::DT_NEEDED => linking.needed.push(Named { name: string(value)?, at }),
                elf::DT_SONAME => linking.soname_at = Some(at),
                elf::DT_RPATH | elf::DT_RUNPATH => {
                    linking.search_path.extend(string(value)?.split(':').map(Into::into))
                }
                elf::DT_TEXTREL => linking.has_text_relocations = true,
                elf::DT_FLAGS_1 if value & elf::DF_1_PIE.0 != 0 => {
                    return Err(Fault::foreign("it is a program (ELF), not a shared library"));
                }
                elf::DT_FLAGS_1 => linking.is_nodelete = value & elf::DF_1_NODELETE.0 != 0,
                elf::DT_FLAGS => {
                    linking.has_text_relocations |= value & elf::DF_TEXTREL.0 != 0;
                    let own = self.file.elf_program_headers().iter().find(|it| it.p_type(endian) == elf::PT_TLS);
                    if let Some(storage) = own.filter(|_| value & elf::DF_STATIC_TLS.0 != 0) {
                        linking.static_tls = storage.p_memsz(endian).into();
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_versions(&self, linking: &mut Linking) -> Result<(), Fault> {
        let Some(part) = self.part(elf::DT_VERNEED) else { return Ok(()) };
        let (endian, string) = (self.file.endian(), self.strings()?);
        for (library, rest) in chain(part, |it: &elf::Verneed<Endianness>| it.vn_next.get(endian))? {
            let name = string(library.vn_file.get(endian).into())?;
            linking.versioned.push(Named { name, at: self.offset_of(library) });
            let first = rest.get(library.vn_aux.get(endian) as usize..).ok_or_else(damaged)?;
            for (version, _) in chain(first, |it: &elf::Vernaux<Endianness>| it.vna_next.get(endian))? {
                let name = string(version.vna_name.get(endian).into())?;
                linking.glibc = linking.glibc.max(parse_glibc_version(&name));
            }
        }
        Ok(())
    }

    fn read_symbols(&self, linking: &mut Linking) -> Result<(), Fault> {
        let (endian, string, count) = (self.file.endian(), self.strings()?, self.count_symbols().ok_or_else(damaged)?);
        let symbols = self.part(elf::DT_SYMTAB).and_then(|part| pod::slice_from_bytes::<Elf::Sym>(part, count).ok());
        let versions =
            self.part(elf::DT_VERSYM).and_then(|it| pod::slice_from_bytes::<U16<Endianness>>(it, count).ok());
        let has_version = |index: usize| versions.is_some_and(|(versions, _)| versions[index].get(endian) > 1);
        for (index, symbol) in symbols.ok_or_else(damaged)?.0.iter().enumerate().filter(|(_, it)| !it.is_local()) {
            let (name, at) = (string(symbol.st_name(endian).into())?, self.offset_of(symbol));
            if symbol.is_undefined(endian) {
                linking.imports.push(Import { name, at, is_unattributed: !symbol.is_weak() && !has_version(index) });
                continue;
            }
            if symbol.st_bind() == elf::STB_GNU_UNIQUE {
                linking.unique_symbols.push(Named { name: name.clone(), at });
            }
            linking.exports.push(name);
        }
        Ok(())
    }

    /// The dynamic table does not say how many symbols there are; their section and the hash tables do.
    fn count_symbols(&self) -> Option<usize> {
        let (endian, in_section) = (self.file.endian(), self.file.elf_dynamic_symbol_table().len());
        if in_section > 0 {
            return Some(in_section);
        }
        if let Some(part) = self.part(elf::DT_HASH) {
            return Some(HashTable::<Elf>::parse(endian, part).ok()?.symbol_table_length() as usize);
        }
        let table = GnuHashTable::<Elf>::parse(endian, self.part(elf::DT_GNU_HASH)?).ok()?;
        Some(table.symbol_table_length(endian).unwrap_or(table.symbol_base()) as usize)
    }
}

/// Follows a list in which each item gives the distance to the next, or 0. Each comes with the bytes from its start on.
fn chain<T: Pod>(mut rest: &[u8], distance: impl Fn(&T) -> u32) -> Result<Vec<(&T, &[u8])>, Fault> {
    /// Real lists are far shorter, and one inside another must not take for ever.
    const MAX_ITEMS: usize = 1024;
    let mut items = Vec::new();
    while items.len() < MAX_ITEMS {
        let (item, _) = pod::from_bytes::<T>(rest).map_err(|_| damaged())?;
        items.push((item, rest));
        match distance(item) {
            0 => return Ok(items),
            distance => rest = rest.get(distance as usize..).ok_or_else(damaged)?,
        }
    }
    Err(damaged())
}

fn parse_glibc_version(name: &str) -> Option<GlibcVersion> {
    if name == "GLIBC_ABI_DT_RELR" {
        return Some(GlibcVersion(2, 36));
    }
    GlibcVersion::parse(name.strip_prefix("GLIBC_")?)
}
