//! Changes to the private copy of a 64-bit ELF library. They are made after its bytes have been verified.

use crate::file::Image;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{NativeEndian, U32, U64, elf, pod};
use std::mem::offset_of;

type Header = elf::FileHeader64<NativeEndian>;
type Segment = elf::ProgramHeader64<NativeEndian>;
type Symbol = elf::Sym64<NativeEndian>;

/// No system has larger pages.
const PAGE: u64 = 64 << 10;

/// Bytes to write at an offset of the file, which may be past its end.
pub(super) struct Patch {
    pub at: usize,
    pub bytes: Vec<u8>,
}

impl Patch {
    fn new(at: usize, bytes: impl Into<Vec<u8>>) -> Self {
        Self { at, bytes: bytes.into() }
    }
}

/// GCC marks C++'s inline variables and the statics of inline functions and templates as unique. Every later build
/// would then use those of the first, which would never be unmapped. As weak symbols they belong to their own build.
/// One that `is_shared` with a library of the system has to stay one object.
pub(super) fn weaken_unique_symbols(image: &Image, is_shared: impl Fn(&str) -> bool) -> impl Iterator<Item = Patch> {
    let own = image.facts.linking.unique_symbols.iter().filter(move |symbol| !is_shared(&symbol.name));
    own.map(|symbol| {
        let at = symbol.at + offset_of!(Symbol, st_info);
        let kind = elf::SymbolInfo(image.bytes[at]).st_type();
        Patch::new(at, [elf::SymbolInfo::new(elf::STB_WEAK, kind).0])
    })
}

/// Turns an import into a local symbol at a fixed address, so that even the library's initialisers call that.
pub(super) fn redirect_import(symbol_at: usize, address: usize) -> Patch {
    let info = elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_FUNC).0;
    let fields = [&[info, 0][..], &elf::SHN_ABS.0.to_ne_bytes(), &address.to_ne_bytes()];
    Patch::new(symbol_at + offset_of!(Symbol, st_info), fields.concat())
}

/// The system finds a needed library by its name, among all that are mapped. So each need of a helper is changed into
/// the path that `path_of` gives, and a helper calls itself by `own_path`. None if the file is damaged.
///
/// The paths go into a new segment at the end of the file, behind a longer copy of the table of segments.
pub(super) fn rename_libraries<'a>(
    image: &Image,
    own_path: Option<&'a [u8]>,
    path_of: impl Fn(&str) -> Option<&'a [u8]>,
) -> Option<Vec<Patch>> {
    const VALUE: usize = offset_of!(elf::Dyn64<NativeEndian>, d_val);
    const FILE: usize = offset_of!(elf::Verneed<NativeEndian>, vn_file);
    let linking = &image.facts.linking;
    let needs = linking.needed.iter().filter_map(|it| Some((it.at + VALUE, path_of(&it.name)?)));
    let entries = Vec::from_iter(needs.chain(linking.soname_at.map(|at| at + VALUE).zip(own_path)));
    if entries.is_empty() {
        return Some(Vec::new());
    }

    let header = Header::parse(&*image.bytes).ok()?;
    let mut segments = header.program_headers(NativeEndian, &*image.bytes).ok()?.to_vec();
    let end_of = |it: &Segment| it.p_vaddr(NativeEndian).saturating_add(it.p_memsz(NativeEndian));
    // In the last page of another segment, glibc would take the table from there, where zeroed data overwrites it.
    let offset = (image.bytes.len() as u64).next_multiple_of(PAGE);
    let address = segments.iter().map(end_of).max()?.checked_next_multiple_of(PAGE)?;
    // It would name the old table. Without it, the system finds the new one in the segment that holds it.
    segments.retain(|segment| segment.p_type(NativeEndian) != elf::PT_PHDR);
    let table_len = (segments.len() + 1) * size_of::<Segment>();

    let (mut paths, mut patches) = (Vec::new(), Vec::new());
    let mut add_path = |path: &[u8]| {
        let start = address.checked_add((table_len + paths.len()) as u64)?;
        paths.extend(path.iter().chain(&[0]));
        u32::try_from(start.checked_sub(linking.strings_address)?).ok()
    };
    for (at, path) in entries {
        patches.push(Patch::new(at, u64::from(add_path(path)?).to_ne_bytes()));
    }
    for (at, path) in linking.versioned.iter().filter_map(|it| Some((it.at + FILE, path_of(&it.name)?))) {
        patches.push(Patch::new(at, add_path(path)?.to_ne_bytes()));
    }

    segments.push(read_only_segment(offset, address, (table_len + paths.len()) as u64));
    patches.push(Patch::new(offset_of!(Header, e_phoff), offset.to_ne_bytes()));
    patches.push(Patch::new(offset_of!(Header, e_phnum), u16::try_from(segments.len()).ok()?.to_ne_bytes()));
    patches.push(Patch::new(offset as usize, [pod::bytes_of_slice(&segments), &paths].concat()));
    Some(patches)
}

fn read_only_segment(offset: u64, address: u64, length: u64) -> Segment {
    let word = |value: u64| U64::new(NativeEndian, value);
    Segment {
        p_type: U32::new(NativeEndian, elf::PT_LOAD),
        p_flags: U32::new(NativeEndian, elf::PF_R),
        p_offset: word(offset),
        p_vaddr: word(address),
        p_paddr: word(address),
        p_filesz: word(length),
        p_memsz: word(length),
        p_align: word(PAGE),
    }
}
